package lattigocodec

import (
	"fmt"
	"math/bits"
	"slices"

	"github.com/tuneinsight/lattigo/v5/ring"

	"github.com/argos/argos/internal/lattice"
)

// A polynomial is its limbs in the order of their primes, each packed at its prime's width.

// PolySize returns the encoded size of a polynomial.
func (c *Codec) PolySize(level int) int { return c.limbsSize(c.q[:level+1]) }

// AppendPoly appends a polynomial of these parameters, at its own level.
func (c *Codec) AppendPoly(dst []byte, p ring.Poly) []byte { return appendLimbs(dst, p.Coeffs, c.q) }

// ReadPoly reads a polynomial at a level that the caller has checked, and returns what follows.
func (c *Codec) ReadPoly(src []byte, level int) (p ring.Poly, rest []byte, err error) {
	p.Coeffs, rest, err = c.readLimbs(src, c.q[:level+1])
	return p, rest, err
}

func (c *Codec) limbsSize(primes []uint64) (size int) {
	for _, prime := range primes {
		size += lattice.PackedSize(c.params.N(), bits.Len64(prime))
	}
	return size
}

// checkLimbs checks the shape of a value that a program made.
func (c *Codec) checkLimbs(limbs [][]uint64, count int) error {
	if len(limbs) != count {
		return fmt.Errorf("its polynomials differ in level, with %d and %d primes", count, len(limbs))
	}
	for _, limb := range limbs {
		if len(limb) != c.params.N() {
			return fmt.Errorf("its ring has degree %d, and that of the parameters %d", len(limb), c.params.N())
		}
	}
	return nil
}

func appendLimbs(dst []byte, limbs [][]uint64, primes []uint64) []byte {
	for i, limb := range limbs {
		dst = lattice.AppendPacked(dst, reduced(limb, primes[i]), bits.Len64(primes[i]))
	}
	return dst
}

// reduced returns a limb with values in [0, prime). lattigo's may be larger: it negates 0 to
// the prime itself. The limb must be public.
func reduced(limb []uint64, prime uint64) []uint64 {
	if slices.Max(limb) < prime {
		return limb
	}
	limb = slices.Clone(limb)
	for i := range limb {
		limb[i] %= prime
	}
	return limb
}

// readLimbs allocates nothing for an input that is too short.
func (c *Codec) readLimbs(src []byte, primes []uint64) (limbs [][]uint64, rest []byte, err error) {
	if size := c.limbsSize(primes); len(src) < size {
		return nil, nil, fmt.Errorf("%w: %d bytes where %d are needed", lattice.ErrEncoding, len(src), size)
	}
	limbs = make([][]uint64, len(primes))
	for i, prime := range primes {
		limbs[i] = make([]uint64, c.params.N())
		src, err = lattice.Unpack(limbs[i], src, bits.Len64(prime), prime)
		if err != nil {
			return nil, nil, err
		}
	}
	return limbs, src, nil
}

// readSeeded reads a seed and b, and expands the seed to a.
func (c *Codec) readSeeded(src []byte, levelQ, levelP int) (b, a [][]uint64, rest []byte, err error) {
	if len(src) < lattice.SeedSize {
		return nil, nil, nil, fmt.Errorf("%w: the seed is cut short", lattice.ErrEncoding)
	}
	b, rest, err = c.readLimbs(src[lattice.SeedSize:], c.primesAt(levelQ, levelP))
	if err != nil {
		return nil, nil, nil, err
	}
	return b, expand(lattice.Seed(src), c.ringsAt(levelQ, levelP)), rest, nil
}

// expand returns the uniform polynomial that a public seed stands for.
func expand(seed lattice.Seed, rings []*lattice.Ring) [][]uint64 {
	limbs := make([][]uint64, len(rings))
	for i, r := range rings {
		limbs[i] = make([]uint64, r.N())
		lattice.NewStream(seed, fmt.Sprintf("lattigo/a/%d", r.Q())).Uniform(r, limbs[i])
	}
	return limbs
}
