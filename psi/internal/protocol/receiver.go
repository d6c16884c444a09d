package protocol

import (
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/argos/argos/internal/lattice"
	"github.com/argos/argos/psi/internal/cuckoo"
	"github.com/argos/argos/psi/internal/oprf"
)

// An Input stands for an item in the OPRF: the dataset.KeyHash of its normal form. Its fixed size
// keeps an item's length out of the client's timing.
type Input = [32]byte

// ErrUnplaced reports an item for which cuckoo hashing found no bin, and which was not looked up.
var ErrUnplaced = errors.New("an item found no bin, so its answer is unknown")

// A Receiver is the client's side of one exchange. Until Open, nothing that it does can fail, and
// its work depends only on the layout and the padded size.
type Receiver struct {
	layout  Layout
	items   int
	blinded *oprf.Blinded
	key     *secretKey

	tokens []Token
	homes  []int // of each token, in its run of cuckoo.Capacity tokens
	// malformed is the fault of the OPRF reply, kept quiet until the exchange is verified.
	malformed error
}

// NewReceiver starts an exchange for at most MaxItems distinct inputs, and returns its first message.
// All of its randomness comes from the secret seed, which must serve for no other exchange.
func NewReceiver(l Layout, inputs []Input, seed lattice.Seed) (r *Receiver, request []byte) {
	random := lattice.NewStream(seed, "argos/psi/blind/1")
	padded := make([][]byte, Padded(len(inputs)))
	filler := make([]byte, len(padded)*len(Input{}))
	_, _ = random.Read(filler) // never fails
	for i := range padded {
		padded[i] = filler[i*len(Input{}):][:len(Input{})]
	}
	for i := range inputs {
		copy(padded[i], inputs[i][:])
	}

	r = &Receiver{layout: l, items: len(inputs), key: newSecretKey(seed)}
	r.blinded, request = oprf.Blind(padded, random)
	return r, request
}

// Queries takes the unverified reply to the first message, and yields each of the other messages
// with whether it is the last.
func (r *Receiver) Queries(unverified []byte) iter.Seq2[[]byte, bool] {
	var outputs []oprf.Output
	outputs, r.malformed = r.blinded.Finalize(unverified)
	r.tokens = make([]Token, len(outputs))
	for i := range outputs {
		r.tokens[i] = NewToken(&outputs[i])
	}

	return func(yield func([]byte, bool) bool) {
		left := Queries(len(r.tokens))
		for run := range slices.Chunk(r.tokens, cuckoo.Capacity) {
			homes := place(run)
			r.homes = append(r.homes, homes...)
			points := make([]uint64, cuckoo.Nowhere+1)
			for i, home := range homes {
				points[home] = uint64(run[i].Point)
			}
			for table := range min(cuckoo.Tables, left) {
				left--
				query := r.key.encryptPowers(r.layout, points[table*N:][:N])
				if !yield(query, left == 0) {
					return
				}
			}
		}
	}
}

// place returns the home of each token of a run, as [cuckoo.Place] does.
func place(run []Token) []int {
	if len(run) == 1 {
		return []int{int(run[0].Bins[0])}
	}
	candidates := make([][cuckoo.Tables]uint16, len(run))
	for i := range run {
		candidates[i] = run[i].Bins
	}
	return cuckoo.Place(candidates)
}

// Open decrypts the replies to the queries, and returns the label of each input that is in the set,
// by its index. Call it only once the whole exchange is verified. Any error but ErrUnplaced means
// that the enclave broke the protocol.
func (r *Receiver) Open(verified [][]byte) (map[int][]byte, error) {
	if r.malformed != nil {
		return nil, r.malformed
	}
	if want := Queries(len(r.tokens)); len(verified) != want {
		return nil, fmt.Errorf("%d replies to %d queries", len(verified), want)
	}
	if slices.Contains(r.homes[:r.items], cuckoo.Nowhere) {
		return nil, ErrUnplaced
	}

	labels := map[int][]byte{}
	for query, reply := range verified {
		if err := r.openReply(reply, r.askedIn(query), labels); err != nil {
			return nil, err
		}
	}
	return labels, nil
}

// askedIn returns the items that a query looked for, without the padding.
func (r *Receiver) askedIn(query int) (items []int) {
	run, table := query/cuckoo.Tables, query%cuckoo.Tables
	first := run * cuckoo.Capacity
	for item := first; item < min(first+cuckoo.Capacity, r.items); item++ {
		if r.homes[item]/N == table {
			items = append(items, item)
		}
	}
	return items
}

// openReply adds to labels those of the asked items that one reply holds.
func (r *Receiver) openReply(reply []byte, asked []int, labels map[int][]byte) error {
	l := r.layout
	groups := len(reply) / (l.Planes * AnswerSize)
	if groups < l.Groups || groups > l.MaxGroups() || len(reply) != l.ReplySize(groups) {
		return fmt.Errorf("a reply of %d bytes does not fit the layout", len(reply))
	}

	values := l.Values(Nonce(reply))
	answers := reply[len(Nonce{}):]
	ring, _ := Rings()
	planes := ring.NewPolys(l.Planes)
	scratch := ring.NewPoly()
	candidate := make([]uint64, l.Planes)
	for range groups {
		for _, slots := range planes {
			r.key.decrypt(slots, scratch, answers[:AnswerSize])
			answers = answers[AnswerSize:]
		}
		for _, item := range asked {
			for plane, slots := range planes {
				candidate[plane] = slots[r.homes[item]%N]
			}
			if label, ok := values.Recognize(&r.tokens[item], candidate); ok {
				labels[item] = label
			}
		}
	}
	return nil
}
