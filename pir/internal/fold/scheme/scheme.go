// Package scheme is the cryptography of rlwe-fold/1: fetching one bin out of many without showing
// which. A client starts with [NewSecret], and the enclave with [Expand].
//
// Bins stand in rows and columns, and each is one or more plaintext polynomials, its planes. A query
// is one RLWE ciphertext. The server expands it into a ciphertext for each row, of which one holds 1,
// and an RGSW ciphertext for each bit of the column's number. It multiplies the rows into the data,
// halves the columns with each bit, and returns what is left under a small modulus.
//
// docs/spec/pir.md derives the failure bound from these parameters, and the tests hold them to it.
package scheme

import (
	"math"
	"math/bits"
	"sync"

	"github.com/argos/argos/internal/lattice"
)

// Name identifies the scheme, its parameters and its formats in a statement.
const Name = "rlwe-fold/1"

const (
	// N is the ring's degree.
	N       = 2048
	modulus = 1<<50 - 1<<14 + 1

	plainBits = 9
	// The widths to which coefficients are rounded on the wire.
	queryBits, replyABits, replyBBits = 38, 20, 13

	maxRows  = 256
	maxFolds = 16
	// MaxBins is the most bins for which the failure bound holds.
	MaxBins = maxRows << maxFolds
)

// Sizes in bytes.
const (
	PolySize       = N * 50 / 8
	PlaneSize      = N * plainBits / 8
	QuerySize      = lattice.SeedSize + N*queryBits/8
	PlaneReplySize = N * (replyABits + replyBBits) / 8
)

// Each level of expansion doubles the variance of all earlier noise, so early levels get fine
// gadgets. They have few nodes, which makes that cheap.
var (
	levelGadgets = [...]lattice.Gadget{
		{Digits: 7, Width: 6}, {Digits: 7, Width: 6}, {Digits: 6, Width: 7}, {Digits: 6, Width: 7},
		{Digits: 5, Width: 8}, {Digits: 5, Width: 8}, {Digits: 5, Width: 8},
		{Digits: 4, Width: 10}, {Digits: 3, Width: 12},
	}
	squareGadget = lattice.Gadget{Digits: 4, Width: 11}
	foldGadget   = lattice.Gadget{Digits: foldDigits, Width: 7}
)

const (
	levels     = len(levelGadgets)
	foldDigits = 3
	maxDigits  = 7
)

// Ring returns the ring of every ciphertext.
var Ring = sync.OnceValue(func() *lattice.Ring {
	rings, err := lattice.NewRings(N, modulus)
	if err != nil {
		panic(err)
	}
	return rings[0]
})

// automorphisms has, for each level j, X → X^(N/2^j + 1). On a polynomial in X^(2^j) it negates
// every other term.
var automorphisms = sync.OnceValue(func() (indexes [levels][]uint32) {
	for j := range indexes {
		indexes[j] = Ring().Automorphism(N>>j + 1)
	}
	return indexes
})

// A Ciphertext is two NTTs. Its phase, B + A·s, is its message plus noise.
type Ciphertext struct{ A, B []uint64 }

// A Shape arranges bins: bin i is in row i mod Rows of column ⌊i / Rows⌋.
type Shape struct{ Rows, Columns, Planes int }

// NewShape arranges 1 to MaxBins bins so that expanding and folding take about equal time.
func NewShape(bins, planes int) Shape {
	rows := min(bins, maxRows, int(math.Sqrt(float64(bins)*float64(planes)))+1)
	columns := (bins + rows - 1) / rows
	if group := lattice.PackedColumns; columns > group {
		columns = (columns + group - 1) / group * group // a scan pays for whole groups anyway
	}
	return Shape{Rows: (bins + columns - 1) / columns, Columns: columns, Planes: planes}
}

// ReplySize returns the length of the reply to one query.
func (s Shape) ReplySize() int { return s.Planes * PlaneReplySize }

func (s Shape) folds() int { return bits.Len(uint(s.Columns - 1)) }

// uses reports whether a query's coefficient carries a value. Even positions are rows. Odd ones are
// the column's bits, each times every weight of the fold gadget.
func (s Shape) uses(position int) bool {
	if position%2 == 0 {
		return position/2 < s.Rows
	}
	return position/2 < foldDigits*s.folds()
}

// splits reports whether the expansion's node that holds the positions ≡ first mod 2^level has to
// part them by their next bit. A split doubles the values.
func (s Shape) splits(level, first int) bool { return s.uses(first + 1<<level) }
