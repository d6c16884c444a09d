// Package plan turns a compiled circuit into a program. [New] schedules the levels, bounds
// the noise, and picks the cheapest built-in parameters under which every result is
// sure to decrypt. The choice depends on the graph and the padded number of rows alone.
package plan

import (
	"errors"
	"fmt"
	"math/big"

	"github.com/argos/argos/fhe/internal/compile"
	"github.com/argos/argos/fhe/internal/graph"
	"github.com/argos/argos/fhe/internal/program"
	"github.com/argos/argos/fhe/internal/scheme"
)

// ErrNoFit is wrapped by errors about a circuit that no parameter set can hold.
var ErrNoFit = errors.New("the circuit fits no built-in parameter set")

// ErrTooWide is a reason for [ErrNoFit]: the plaintext moduli cannot hold an exact result.
var ErrTooWide = errors.New("its results are too wide")

var errNoise = errors.New("its noise would grow too large; use smaller constants or fewer products in a row")

// A Plan is a program, with what the client needs to feed it and read its outputs.
type Plan struct {
	Program  *program.Program
	Encoded  []byte
	Cost     *program.Cost
	Chunks   int
	Slots    int // rows in a ciphertext
	Depth    int // the longest chain of products of ciphertexts
	Sources  []Source
	Openings []Opening
}

// A Source says what the client encrypts as one input. Without a table it is a column.
// With one it is a vector, made from one query and repeated over the slots.
type Source struct {
	Nodes []*graph.Node
	Mask  float64 // if there are no nodes: the value in each row that is not padding
	depth int     // of a mask
}

// An Opening says how to read one output.
type Opening struct {
	// BGV: multiply each lane by its correction. Noise bounds the decrypted coefficients.
	Corrections []uint64
	Noise       float64
	// CKKS: divide by Scale. Each row is then within Error, and a sum has Padding on top.
	Scale   float64
	Error   float64
	Padding float64
}

// smallWeights are the thresholds to try for [schedule.small].
var smallWeights = []*big.Rat{graph.Int(16), graph.Int(1 << 12), nil}

// maxSpare bounds the primes that are tried beyond those of the depth. Each makes room for
// more noise, or wider lanes.
const maxSpare = 2

// New plans a circuit for that many rows.
func New(circuit *compile.Compiled, rows int, table program.Table) (*Plan, error) {
	thresholds := smallWeights
	if circuit.Graph.Approximate {
		thresholds = smallWeights[:1]
	}

	var s search
	for _, set := range scheme.Sets {
		for i, small := range thresholds {
			base := newCandidate(circuit, set, rows, table, small)
			for spare := range maxSpare + 1 {
				c := *base
				c.primes += spare
				if err := c.fit(circuit, table); err != nil {
					s.reject(err, i == 0 && spare == 0)
					continue
				}
				s.accept(&c)
			}
		}
	}
	if s.best == nil {
		return nil, fmt.Errorf("%w: %w", ErrNoFit, s.reason)
	}
	return s.best.plan()
}

// A search keeps the cheapest candidate that fits, and the reason to give if none does.
type search struct {
	best   *candidate
	reason error
}

// accept keeps the earlier of two candidates with the same price.
func (s *search) accept(c *candidate) {
	if s.best == nil || c.price() < s.best.price() {
		s.best = c
	}
}

// reject notes why a candidate does not fit. Depth and noise count only for the first
// candidate of a set, since the others may fail by their own spare primes or weights.
func (s *search) reject(err error, firstOfSet bool) {
	if firstOfSet || errors.Is(err, program.ErrLimit) || errors.Is(err, ErrTooWide) {
		s.reason = err
	}
}
