// Package lattice is the arithmetic that FHE, PIR and PSI share: polynomials modulo X^N+1 and one
// prime, their strict encoding, samplers, the security table and noise bounds. Start with [NewRings].
//
// A polynomial is a []uint64 of residues in [0, q), in plain (not Montgomery) form. Unless a
// function says otherwise its inputs must be reduced, its outputs are reduced, and its destination
// may be one of its sources. Slices of the wrong length panic before any memory is touched: outside
// bytes enter only through [Unpack] and [Ring.Decode], which return errors.
//
// The rings, their tables and the portable loops are lattigo's. Our kernels stand in front of them
// where package simd finds the instructions. Primes below 2^50 take the fastest paths.
package lattice

//go:generate go run -C _asm . -out ../kernels_amd64.s -stubs ../stubs_amd64.go -pkg lattice

import (
	"fmt"
	"math/bits"
	"unsafe"

	"github.com/tuneinsight/lattigo/v5/ring"
)

const (
	minDegree = 256
	maxDegree = 1 << 17
	// maxBits keeps 4q, the bound on lazily reduced values, below 2^63.
	maxBits = 61
)

// A Ring is Z_q[X]/(X^N+1). It is immutable and safe for concurrent use.
type Ring struct {
	modulus
	n      int
	vector vectorTables
}

// NewRing returns the ring of degree n, a power of two from 256 to 2^17, modulo a prime q of at most
// 61 bits with q ≡ 1 mod 2n. It does not judge security, so it also serves for plaintext slots;
// ciphertext rings come from [NewRings].
func NewRing(n int, q uint64) (*Ring, error) {
	if n < minDegree || n > maxDegree || n&(n-1) != 0 {
		return nil, fmt.Errorf("lattice: degree %d is not a power of two from %d to %d", n, minDegree, maxDegree)
	}
	if bits.Len64(q) > maxBits || q%uint64(2*n) != 1 || !ring.IsPrime(q) {
		return nil, fmt.Errorf("lattice: %d is not a prime of at most %d bits that is 1 mod %d", q, maxBits, 2*n)
	}
	base, err := ring.NewRing(n, []uint64{q})
	if err != nil {
		return nil, fmt.Errorf("lattice: %w", err)
	}

	r := &Ring{modulus: newModulus(base.SubRings[0]), n: n}
	r.prepareVector()
	return r, nil
}

// N returns the degree.
func (r *Ring) N() int { return r.n }

// Q returns the prime.
func (r *Ring) Q() uint64 { return r.q }

// Bits returns the prime's width, which is also that of an encoded coefficient.
func (r *Ring) Bits() int { return bits.Len64(r.q) }

// NewPoly returns a zero polynomial.
func (r *Ring) NewPoly() []uint64 { return Aligned(r.n) }

// NewPolys returns count zero polynomials in one allocation.
func (r *Ring) NewPolys(count int) [][]uint64 {
	// A cache line between polynomials keeps equal offsets in them off the same cache set.
	stride := r.n + cacheLine/8
	all := Aligned(count * stride)
	polys := make([][]uint64, count)
	for i := range polys {
		polys[i] = all[i*stride:][:r.n:r.n]
	}
	return polys
}

const cacheLine = 64

// Aligned returns n zero words that start on a cache line. Kernels accept any alignment and are
// faster with this one.
func Aligned(n int) []uint64 {
	words := make([]uint64, n+cacheLine/8)
	skip := -uintptr(unsafe.Pointer(&words[0])) % cacheLine / 8
	return words[skip:][:n:n]
}

// Automorphism returns the permutation that X → X^g, for odd g, makes of a polynomial's NTT:
// the image's i-th value is the original's index[i]-th.
func (r *Ring) Automorphism(g int) (index []uint32) {
	wide, err := ring.AutomorphismNTTIndex(r.n, r.sub.NthRoot, uint64(g))
	if err != nil {
		panic(err) // the degree is a power of two
	}
	index = make([]uint32, r.n)
	for i, from := range wide {
		index[i] = uint32(from)
	}
	return index
}

// Permute applies an index from [Ring.Automorphism] to an NTT. dst and src must not overlap.
func (r *Ring) Permute(dst, src []uint64, index []uint32) {
	sameLength(r.n, dst, src)
	index = index[:r.n]
	for i := r.permuteVector(dst, src, index); i < len(dst); i++ {
		dst[i] = src[index[i]]
	}
}

func sameLength(n int, vectors ...[]uint64) {
	for _, v := range vectors {
		if len(v) != n {
			panic("lattice: vectors differ in length")
		}
	}
}
