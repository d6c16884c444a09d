package scheme

import (
	"errors"
	"fmt"

	"github.com/argos/argos/internal/lattice"
)

// Relinearization stands where a rotation's step would, for the key of s².
const Relinearization = 0

// Keys are evaluation keys by their steps.
type Keys map[int]*Key

// A Key switches from s², or from a rotation of s, to s. Digit i holds
// b = e − a·s + P·source modulo prime i, and b = e − a·s modulo the others.
type Key struct {
	limbs       []keyLimb // by prime, the special one last
	permutation []uint32  // of a rotation
}

// A keyLimb holds both halves of each digit, modulo one prime.
type keyLimb struct{ b, a [][]uint64 }

// KeySize returns the encoded size of a key: a seed, then b for each digit and prime.
func (s *Set) KeySize(primes int) int { return lattice.SeedSize + primes*(primes+1)*s.LimbSize() }

// KeyMemory returns the size of a decoded key.
func (s *Set) KeyMemory(primes int) int64 { return int64(2*primes*(primes+1)+1) * 8 << s.LogN }

// InputSize returns the encoded size of a fresh ciphertext: a seed, then c0.
func (s *Set) InputSize(primes int) int { return lattice.SeedSize + primes*s.LimbSize() }

// OutputSize returns the encoded size of a result: c1 and c0 or, for a sum, c1 and
// the total of c0's values.
func (s *Set) OutputSize(sum bool) int {
	if sum {
		return s.LimbSize() + PrimeBits/8
	}
	return 2 * s.LimbSize()
}

// expand draws the uniform half of a ciphertext, or of a key's digit, for one prime.
func expand(dst []uint64, seed lattice.Seed, digit int, r *lattice.Ring) {
	lattice.NewStream(seed, fmt.Sprintf("fhe/a/%d/%d", digit, r.Q())).Uniform(r, dst)
}

// automorphism returns the permutation of an NTT for X → X^(5^step).
func (s *Set) automorphism(step int) []uint32 {
	g := 1
	for range step {
		g = g * 5 % (2 * s.N())
	}
	return s.Ring(0).Automorphism(g)
}

var errSize = errors.New("wrong length")

// DecodeKey reads exactly one key.
func (s *Set) DecodeKey(data []byte, primes, step int) (*Key, error) {
	if len(data) != s.KeySize(primes) {
		return nil, fmt.Errorf("evaluation key: %w", errSize)
	}
	seed, data := lattice.Seed(data), data[lattice.SeedSize:]
	key := &Key{limbs: make([]keyLimb, primes+1)}
	for digit := range primes {
		for j, r := range s.extended(primes) {
			pair := r.NewPolys(2)
			b, a := pair[0], pair[1]
			var err error
			if data, err = r.Decode(b, data); err != nil {
				return nil, fmt.Errorf("evaluation key: %w", err)
			}
			expand(a, seed, digit, r)

			limb := &key.limbs[j]
			limb.b = append(limb.b, b)
			limb.a = append(limb.a, a)
		}
	}
	if step != Relinearization {
		key.permutation = s.automorphism(step)
	}
	return key, nil
}

// DecodeInput reads exactly one fresh ciphertext.
func (s *Set) DecodeInput(data []byte, primes int) (Ciphertext, error) {
	if len(data) != s.InputSize(primes) {
		return nil, fmt.Errorf("ciphertext: %w", errSize)
	}
	seed, data := lattice.Seed(data), data[lattice.SeedSize:]
	c := s.ciphertext(2, primes)
	for i := range primes {
		var err error
		if data, err = s.Ring(i).Decode(c[0][i], data); err != nil {
			return nil, fmt.Errorf("ciphertext: %w", err)
		}
		expand(c[1][i], seed, 0, s.Ring(i))
	}
	return c, nil
}

// AppendOutput brings c down to two parts and one prime, and encodes it.
//
// The slots of a plaintext add up to N times its constant coefficient, and the values
// of an NTT do too. So a sum over the slots needs no rotation: the total of c0 is all
// that it takes from c0.
func (s *Set) AppendOutput(dst []byte, c Ciphertext, sum bool, keys Keys) []byte {
	if len(c) == 3 {
		c = s.Relinearize(c, keys)
		defer s.Release(c...)
	}
	for c.Primes() > 1 {
		c = s.Rescale(c)
		defer s.Release(c...)
	}
	r := s.Ring(0)
	dst = r.Append(dst, c[1][0])
	if sum {
		return lattice.AppendPacked(dst, []uint64{total(r, c[0][0])}, PrimeBits)
	}
	return r.Append(dst, c[0][0])
}

// total returns the sum, in [0, q), of at most 2^16 residues below 2^48.
func total(r *lattice.Ring, values []uint64) (sum uint64) {
	for _, x := range values {
		sum += x
	}
	return r.UnsignedRemainder(sum)
}
