package inference

import (
	"errors"
	"fmt"
	"iter"

	"github.com/tuneinsight/lattigo/v5/core/rlwe"
	"github.com/tuneinsight/lattigo/v5/schemes/ckks"

	"github.com/argos/argos/fhe/internal/keyupload"
	"github.com/argos/argos/fhe/internal/lattigocodec"
	"github.com/argos/argos/fhe/internal/program"
	"github.com/argos/argos/internal/data/apps"
	"github.com/argos/argos/internal/lattice"
	"github.com/argos/argos/transcript"
)

// A Query is the client's half of one exchange.
type Query struct {
	*Shape
	secret   *lattigocodec.Secret
	rows     int
	features func(row int) []float64
}

// NewQuery takes from 1 to [Shape.MaxRows] rows. It asks for their features, which must lie
// in [-1, 1], a batch at a time.
func (s *Shape) NewQuery(key lattice.Seed, rows int, features func(row int) []float64) *Query {
	return &Query{Shape: s, secret: s.set.codec.NewSecret(key), rows: rows, features: features}
}

// KeyMessages returns the upload of the evaluation keys, which depends on the key's seed alone.
func (q *Query) KeyMessages() ([][]byte, error) {
	if len(q.layers) == 0 {
		return nil, nil
	}
	return keyupload.Generate(q.secret, q.Keys())
}

// Messages encrypts the rows. keys names the upload, and is zero if there is none. The
// coins are secret, and must never serve other rows.
func (q *Query) Messages(keys transcript.Digest, coins lattice.Seed) iter.Seq[program.Message] {
	return func(yield func(program.Message) bool) {
		stream := lattice.NewStream(coins, "inference/query")
		padded := q.Pad(q.rows)
		input := append(apps.AppendRows(nil, padded), keys[:]...)
		input = q.appendEncrypted(input, make([]int64, q.set.n()), replyLevel, stream) // the public key

		for done := 0; done < padded; input = nil {
			var reply int
			for _, rows := range q.NextCall(padded - done) {
				input = q.appendEncrypted(input, q.pack(done, rows), q.level, stream)
				reply += q.replySize(rows)
				done += rows
			}
			if !yield(program.Message{Input: input, Reply: reply, Last: done == padded}) {
				return
			}
		}
	}
}

// pack returns the polynomial of a batch. Rows of padding repeat the last one, and so take as long.
func (q *Query) pack(first, rows int) []int64 {
	features := make([][]float64, rows)
	for r := range features {
		features[r] = q.features(min(first+r, q.rows-1))
	}
	return q.packing.pack(features)
}

func (q *Query) appendEncrypted(dst []byte, coefficients []int64, level int, coins *lattice.Stream) []byte {
	plain := ckks.NewPlaintext(q.set.params, level)
	for i, limb := range plain.Value.Coeffs {
		transform(q.set.rings[i], limb, coefficients)
	}
	return q.secret.AppendFresh(dst, plain, coins)
}

// Decrypt returns each row's outputs from the replies, joined, which must have been verified.
// Pass them through [Shape.Release] before anyone sees them.
func (q *Query) Decrypt(replies []byte) ([][]float64, error) {
	var outputs [][]float64
	for padded := q.Pad(q.rows); len(outputs) < padded; {
		rows := min(padded-len(outputs), q.packing.capacity())
		positions := q.packing.positions(rows)
		results := make([][]int64, q.packing.results())
		for i := range results {
			var err error
			if results[i], replies, err = q.decryptResult(replies, positions); err != nil {
				return nil, fmt.Errorf("the reply: %w", err)
			}
		}
		outputs = append(outputs, q.packing.unpack(results, rows)...)
	}
	if len(replies) > 0 {
		return nil, errors.New("bytes follow the reply")
	}
	return outputs[:q.rows], nil
}

// decryptResult returns the coefficients of one result at the given positions.
func (q *Query) decryptResult(src []byte, positions []int) (values []int64, rest []byte, err error) {
	ring := q.set.rings[0]
	maskOnly := ckks.NewCiphertext(q.set.params, 1, 0)
	if rest, err = ring.Decode(maskOnly.Value[1].Coeffs[0], src); err != nil {
		return nil, nil, err
	}
	body := make([]uint64, len(positions))
	if rest, err = lattice.Unpack(body, rest, ring.Bits(), ring.Q()); err != nil {
		return nil, nil, err
	}

	masked := q.secret.Decrypt(maskOnly).Value.Coeffs[0]
	ring.INTT(masked, masked)
	values = make([]int64, len(positions))
	for i, at := range positions {
		values[i] = ring.Centered(ring.UnsignedRemainder(body[i] + masked[at]))
	}
	return values, rest, nil
}

// A Request is the start of an exchange's first call.
type Request struct {
	Rows   int
	Keys   transcript.Digest
	Public PublicKey
}

// A PublicKey is the client's encryption of zero, from which the enclave makes others.
type PublicKey struct{ zero *rlwe.Ciphertext }

// ParseRequest returns the request, and the batches that follow it.
func (s *Shape) ParseRequest(input []byte) (r Request, batches []byte, err error) {
	rows, rest, ok := apps.CutRows(input)
	if !ok || len(rest) < len(r.Keys) {
		return Request{}, nil, errors.New("the message is neither a query of a model nor an upload of keys")
	}
	if rows < 1 || rows > int64(s.MaxRows()) {
		return Request{}, nil, fmt.Errorf("the query has %d rows, and this model takes 1 to %d", rows, s.MaxRows())
	}
	r.Rows = int(rows)
	rest = rest[copy(r.Keys[:], rest):]

	named, needed := r.Keys != transcript.Digest{}, len(s.layers) > 0
	if named != needed {
		return Request{}, nil, errors.New("a query must name evaluation keys if its model needs them, and only then")
	}
	if r.Public.zero, batches, err = s.readFresh(rest, replyLevel); err != nil {
		return Request{}, nil, fmt.Errorf("the public key: %w", err)
	}
	return r, batches, nil
}

func (s *Shape) readFresh(src []byte, level int) (*rlwe.Ciphertext, []byte, error) {
	params := s.set.params
	meta := rlwe.PlaintextMetaData{
		Scale:         params.DefaultScale(),
		LogDimensions: params.LogMaxDimensions(),
		IsBatched:     true,
	}
	return s.set.codec.ReadFresh(src, level, meta)
}
