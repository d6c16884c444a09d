// Package request turns a client's questions into the inputs of its calls, and verified outputs into
// values. It does no I/O.
package request

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"slices"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/lattice"
	"github.com/argos/argos/pir/internal/layout"
	"github.com/argos/argos/pir/internal/scheme"
	"github.com/argos/argos/transcript"
)

// Limits of one request. Replies are held until all are verified.
const (
	MaxQuestions  = 16384
	maxReplyBytes = 1 << 30
)

// A Source is the public shape of one version of a dataset.
type Source struct {
	Header  dataset.Header
	layouts []layout.Layout // of each shard
}

// NewSource checks that the statements are those of every shard of one dataset, in order, and that
// their layouts suit its header.
func NewSource(statements []transcript.Statement) (*Source, error) {
	if len(statements) == 0 {
		return nil, errors.New("there are no statements")
	}
	s := &Source{layouts: make([]layout.Layout, len(statements))}
	for i, statement := range statements {
		if int(statement.Shard) != i || int(statement.Shards) != len(statements) || statement.Commitment() != statements[0].Commitment() {
			return nil, errors.New("the shards do not make up one dataset")
		}
		var err error
		if s.Header, s.layouts[i], err = layout.Parse(statement); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// A Request is one attempt to have some questions answered. It is safe for concurrent use.
type Request struct {
	*Source
	// Questions are normalised keys, or indexes in eight big-endian bytes.
	Questions [][]byte

	key, nonce lattice.Seed
	secret     *scheme.Secret
	random     lattice.Seed
	lookups    int // the questions and their padding
}

// Request prepares questions under a client's key. The nonce must be fresh.
func (s *Source) Request(questions [][]byte, key, nonce lattice.Seed) (*Request, error) {
	if len(questions) == 0 || len(questions) > MaxQuestions {
		return nil, fmt.Errorf("one request makes 1 to %d lookups, not %d", MaxQuestions, len(questions))
	}
	r := &Request{Source: s, Questions: questions, key: key, nonce: nonce, lookups: padded(len(questions))}
	var each int64
	for _, l := range s.layouts {
		each += int64(l.Tables * l.Shape().ReplySize())
	}
	if most := maxReplyBytes / each &^ (layout.MaxLookups - 1); int64(r.lookups) > max(most, layout.MaxLookups) {
		return nil, fmt.Errorf("the replies to %d lookups in this dataset would take over 1 GiB: ask for at most %d at a time", len(questions), max(most, layout.MaxLookups))
	}
	// Drawing all randomness from the whole request ties the inputs to these very questions, even
	// where others would fetch the same bins.
	r.secret, r.random = scheme.NewSecret(key), sha256.Sum256(r.Marshal())
	return r, nil
}

// padded rounds a count up to 1, 2, 4 or a multiple of 8.
func padded(n int) int {
	if n < layout.MaxLookups {
		return 1 << bits.Len(uint(n-1))
	}
	return (n + layout.MaxLookups - 1) / layout.MaxLookups * layout.MaxLookups
}

// A saved request is this label, the key, the nonce, and each question after its length.
const savedLabel = "argos/pir/request/1"

// Marshal returns everything that is private about the request.
func (r *Request) Marshal() []byte {
	data := slices.Concat([]byte(savedLabel), r.key[:], r.nonce[:])
	for _, q := range r.Questions {
		data = dataset.AppendCell(data, q)
	}
	return data
}

// ParseRequest undoes [Request.Marshal].
func (s *Source) ParseRequest(data []byte) (*Request, error) {
	malformed := errors.New("the saved request is malformed")
	seeds, ok := bytes.CutPrefix(data, []byte(savedLabel))
	if !ok || len(seeds) < 2*lattice.SeedSize {
		return nil, malformed
	}
	var questions [][]byte
	for rest := seeds[2*lattice.SeedSize:]; len(rest) > 0; {
		var q []byte
		if q, rest, ok = dataset.CutCell(rest); !ok || len(questions) == MaxQuestions || s.Header.Kind == dataset.Indexed && len(q) != 8 {
			return nil, malformed
		}
		questions = append(questions, q)
	}
	return s.Request(questions, lattice.Seed(seeds), lattice.Seed(seeds[lattice.SeedSize:]))
}

// KeysInput returns the call that uploads the client's evaluation keys.
func (r *Request) KeysInput() []byte {
	return append([]byte{layout.CallKeys}, r.secret.PublicKeys()...)
}

// Calls returns the number of calls to each shard.
func (r *Request) Calls() int { return (r.lookups + layout.MaxLookups - 1) / layout.MaxLookups }

func (r *Request) lookupsPerCall() int { return min(r.lookups, layout.MaxLookups) }

// Input returns one call to one shard. Padding repeats the questions, and a shard that cannot hold
// the answer is asked all the same, so the work does not depend on what is asked.
func (r *Request) Input(keys transcript.Digest, shard, call int) []byte {
	l := r.layouts[shard]
	random := lattice.NewStream(r.random, fmt.Sprintf("pir/shard %d/call %d", shard, call))
	input := slices.Grow(layout.StartLookups(keys), r.lookupsPerCall()*l.Tables*scheme.QuerySize)
	for i := range r.lookupsPerCall() {
		question := r.Questions[(call*layout.MaxLookups+i)%len(r.Questions)]
		for table := range l.Tables {
			input = r.secret.AppendQuery(input, l.Shape(), r.bin(question, shard, table), random)
		}
	}
	return input
}

func (r *Request) bin(question []byte, shard, table int) int {
	l := r.layouts[shard]
	if r.Header.Kind == dataset.Keyed {
		return l.Candidate(layout.NewFingerprint(dataset.KeyHash(question)), table)
	}
	bin, _ := l.Locate(r.offset(binary.BigEndian.Uint64(question), shard), int(r.Header.MaxValue))
	return bin
}

// offset returns an index's place in a shard, or some other place if it has none there.
func (r *Request) offset(index uint64, shard int) uint64 {
	first, end := r.Header.Span(uint32(shard), uint32(len(r.layouts)))
	return (index - first) % max(end-first, 1)
}

// CheckSize checks the length of outputs from one shard. It uses nothing secret.
func (r *Request) CheckSize(shard int, outputs ...[]byte) error {
	l := r.layouts[shard]
	size := r.lookupsPerCall() * l.Tables * l.Shape().ReplySize()
	if slices.ContainsFunc(outputs, func(o []byte) bool { return len(o) != size }) {
		return errors.New("the replies do not have the size that the layout gives them")
	}
	return nil
}

// Decrypt returns the value of each question, or nil where the dataset has none. outputs has each
// shard's calls, and all of them must have been verified.
func (r *Request) Decrypt(outputs [][][]byte) ([][]byte, error) {
	for shard := range r.layouts {
		if len(outputs[shard]) != r.Calls() {
			return nil, fmt.Errorf("%d replies to %d calls", len(outputs[shard]), r.Calls())
		}
		if err := r.CheckSize(shard, outputs[shard]...); err != nil {
			return nil, err
		}
	}
	values := make([][]byte, len(r.Questions))
	for i, question := range r.Questions {
		content := func(shard uint32, table int) []byte {
			l := r.layouts[shard]
			size := l.Shape().ReplySize()
			reply := outputs[shard][i/layout.MaxLookups][(i%layout.MaxLookups*l.Tables+table)*size:][:size]
			return layout.Unmask(r.secret.Decrypt(reply))
		}
		shards := uint32(len(r.layouts))
		if r.Header.Kind == dataset.Keyed {
			shard := r.Header.ShardOfKey(question, shards)
			values[i] = find(question, content(shard, 0), content(shard, 1))
			continue
		}
		index, size := binary.BigEndian.Uint64(question), int(r.Header.MaxValue)
		shard := r.Header.ShardOfIndex(index, shards)
		_, start := r.layouts[shard].Locate(r.offset(index, int(shard)), size)
		if record := content(shard, 0)[start:][:size]; index < r.Header.Records {
			values[i] = bytes.Clone(record)
		}
	}
	return values, nil
}

// find returns a key's value from its bins. An empty value is not nil.
func find(key []byte, bins ...[]byte) (found []byte) {
	for _, content := range bins {
		for k, value, rest, ok := layout.CutEntry(content); ok; k, value, rest, ok = layout.CutEntry(rest) {
			if bytes.Equal(k, key) {
				found = append([]byte{}, value...)
			}
		}
	}
	return found
}
