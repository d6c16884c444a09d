// Package vectors is rlwe-search/1, which scores an encrypted query against every vector of a public
// dataset. It holds the dataset's [Description], the [Layout] that both halves follow, and the
// client's half, a [Search]. Package vectorserver is the enclave's.
//
// Both sides scale their vectors to one length and round them, so the ciphertexts carry cosines, and
// no data can overflow them. A query's values are the coefficients of a few polynomials, and the
// dataset's stand in reverse order in others, so that some coefficients of the products' sum are
// the scores. That takes no evaluation keys. docs/spec/search.md derives the bound on the error.
package vectors

import (
	"errors"
	"math"
	"sync"

	"github.com/argos/argos/internal/lattice"
)

// Scheme identifies the scheme, its parameters and its formats in a statement.
const Scheme = "rlwe-search/1"

const (
	// N is the ring's degree.
	N       = 2048
	modulus = 1<<50 - 1<<14 + 1

	// VectorScale and queryScale are the lengths that vectors and queries are scaled to. Their product
	// is 63/64 of half the modulus, and the largest possible noise fits in the rest.
	VectorScale = 1 << 21
	queryScale  = 63 << 22

	// The widths to which a reply's coefficients are rounded.
	maskBits, bodyBits = 28, 24

	// PolySize is the bytes in a polynomial that is not rounded.
	PolySize = N * 50 / 8
	maskSize = N * maskBits / 8
	// scoreSize is what each vector adds to a reply: one coefficient, and the vector's norm.
	scoreSize = bodyBits/8 + 4
)

// Ring returns the ring of every ciphertext.
var Ring = sync.OnceValue(func() *lattice.Ring {
	rings, err := lattice.NewRings(N, modulus)
	if err != nil {
		panic(err)
	}
	return rings[0]
})

// The range of a vector's largest value. In it, 32-bit floats hold the vector and its norm to 24 bits.
const smallest, largest = 0x1p-100, 0x1p100

// CheckRange returns an error unless a vector may be stored or asked for. Its text goes on from
// the vector's name.
func CheckRange(vector []float64) error {
	switch peak := peak(vector); {
	case math.IsNaN(peak):
		return errors.New("has a value that is not a number (NaN)")
	case math.IsInf(peak, 0):
		return errors.New("has an infinite value")
	case peak > largest:
		return errors.New("has a value beyond ±1e30")
	case peak > 0 && peak < smallest:
		return errors.New("is not zero, but has no value beyond ±1e-30")
	}
	return nil
}

// peak returns the largest magnitude, or NaN if there is one.
func peak(vector []float64) float64 {
	var bits uint64 // magnitudes are ordered like their bits, with NaNs last
	for _, x := range vector {
		bits = max(bits, math.Float64bits(math.Abs(x)))
	}
	return math.Float64frombits(bits)
}

// Quantize scales a vector that has passed [CheckRange] to the given length, rounds it into dst, and
// returns its norm. A zero vector stays zero. Every processor gives the same result, which evidence
// relies on.
func Quantize(dst []int64, vector []float64, length float64) (norm float64) {
	var sum float64
	for _, x := range vector {
		sum += float64(x * x) // the conversion forbids a fused multiply-add
	}
	norm = math.Sqrt(sum)

	factor := length / max(norm, smallest)
	for i, x := range vector {
		dst[i] = int64(math.RoundToEven(x * factor))
	}
	return norm
}
