package server

import (
	"bytes"
	"slices"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/psi/internal/oprf"
	"github.com/argos/argos/psi/internal/protocol"
)

// members is what a version keeps of its set in order to take a delta, in the dataset's order.
type members struct {
	hashes [][32]byte
	tokens []protocol.Token
	labels []string // nil without labels
}

func (m *members) label(i int) string {
	if m.labels == nil {
		return ""
	}
	return m.labels[i]
}

// apply returns the members after a delta's changes, and leaves m as it is.
func (m *members) apply(changes []dataset.Change, next *collector) *members {
	done := 0
	for _, change := range changes {
		record := change.New
		if record == nil {
			record = change.Old
		}
		at, present := slices.BinarySearchFunc(m.hashes, record.Hash, compareHashes)
		next.keep(m, done, at)
		done = at
		if present {
			done++
		}
		if change.New != nil {
			next.add(change.New)
		}
	}
	next.keep(m, done, len(m.hashes))
	return next.finish()
}

func compareHashes(a, b [32]byte) int { return bytes.Compare(a[:], b[:]) }

// batchSize is how many items wait for the OPRF. It keeps all cores busy, and lets the bytes read so
// far show the progress of a load.
const batchSize = 8192

// A collector makes members from records that come in order.
type collector struct {
	members
	key *oprf.Key

	waiting []int // members that have no token yet
	inputs  []protocol.Input
}

func newCollector(key *oprf.Key, layout protocol.Layout) *collector {
	c := &collector{key: key}
	c.hashes = make([][32]byte, 0, layout.Items)
	c.tokens = make([]protocol.Token, 0, layout.Items)
	if layout.Labelled() {
		c.labels = make([]string, 0, layout.Items)
	}
	return c
}

func (c *collector) add(r *dataset.Record) {
	c.waiting = append(c.waiting, len(c.hashes))
	c.inputs = append(c.inputs, dataset.KeyHash(r.Key))

	c.hashes = append(c.hashes, r.Hash)
	c.tokens = append(c.tokens, protocol.Token{})
	if c.labels != nil {
		c.labels = append(c.labels, string(r.Value))
	}
	if len(c.waiting) == batchSize {
		c.evaluate()
	}
}

// keep copies a range of members, with the tokens that they have.
func (c *collector) keep(old *members, from, to int) {
	c.hashes = append(c.hashes, old.hashes[from:to]...)
	c.tokens = append(c.tokens, old.tokens[from:to]...)
	if c.labels != nil {
		c.labels = append(c.labels, old.labels[from:to]...)
	}
}

// evaluate gives the waiting members their tokens.
func (c *collector) evaluate() {
	inputs := make([][]byte, len(c.inputs))
	for i := range inputs {
		inputs[i] = c.inputs[i][:]
	}
	c.key.Evaluate(inputs, func(i int, output *oprf.Output) {
		c.tokens[c.waiting[i]] = protocol.NewToken(output)
	})
	c.waiting = c.waiting[:0]
	c.inputs = c.inputs[:0]
}

func (c *collector) finish() *members {
	c.evaluate()
	return new(c.members)
}
