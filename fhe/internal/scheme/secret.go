package scheme

import (
	"fmt"

	"github.com/argos/argos/internal/lattice"
)

// A Secret is a client's key for one set. It is safe for concurrent use.
type Secret struct {
	set    *Set
	seed   lattice.Seed
	values []int64 // the coefficients, in {-1, 0, 1}
	s      Poly    // their NTT
}

// NewSecret derives a key from a seed, ready for ciphertexts of that many primes.
// The number of primes changes neither the secret nor any part of a key, so keys
// for fewer primes are a subset of those for more, and show nothing new.
func (s *Set) NewSecret(seed lattice.Seed, primes int) *Secret {
	s.once.Do(s.build)
	k := &Secret{set: s, seed: seed, values: make([]int64, s.N())}
	lattice.NewStream(seed, "fhe/secret/"+s.Name()).Ternary(k.values)

	k.s = s.NewPoly(primes)
	for i, r := range s.rings[:primes] {
		r.SetSigned(k.s[i], k.values)
		r.NTT(k.s[i], k.s[i])
	}
	return k
}

// AppendKey appends the evaluation key of a step. It depends on the seed alone.
func (k *Secret) AppendKey(dst []byte, step int) []byte {
	set := k.set
	primes := len(k.s)
	private := lattice.NewStream(k.seed, fmt.Sprintf("fhe/key/%s/%d", set.Name(), step))
	var public lattice.Seed
	_, _ = private.Read(public[:])
	dst = append(dst, public[:]...)

	source := k.source(step)
	work := set.NewPoly(3)
	a, b := work[0], work[1]
	secret := append(k.s[:primes:primes], work[2]) // s, also modulo the special prime
	set.special.SetSigned(secret[primes], k.values)
	set.special.NTT(secret[primes], secret[primes])

	noise := make([]int64, set.N())
	for digit := range primes {
		private.Gaussian(noise)
		for j, r := range set.extended(primes) {
			r.SetSigned(b, noise)
			r.NTT(b, b)
			expand(a, public, digit, r)
			r.Mul(a, a, secret[j])
			r.Sub(b, b, a)
			if j == digit {
				r.MulScalarAdd(b, source[j], r.Remainder(special))
			}
			dst = r.Append(dst, b)
		}
	}
	return dst
}

// source returns what the key of a step switches from: s², or a rotation of s.
func (k *Secret) source(step int) Poly {
	if step != Relinearization {
		return k.set.permute(k.s, k.set.automorphism(step))
	}
	square := k.set.NewPoly(len(k.s))
	for i := range square {
		k.set.rings[i].Mul(square[i], k.s[i], k.s[i])
	}
	return square
}

// AppendResidues appends a BGV encryption of N slots in [0, t). The coins are secret, and
// must never be drawn again for another message.
func (k *Secret) AppendResidues(dst []byte, coins *lattice.Stream, l *Lane, slots []uint64) []byte {
	plain := l.NewPoly(1)
	l.interpolate(plain[0], slots)
	message := make([]int64, l.N())
	for j, x := range plain[0] {
		message[j] = l.Plain.Centered(x)
	}
	l.Release(plain)
	return k.encrypt(dst, coins, l.T, message)
}

// encrypt appends the seed of a, and then (m + t·e)/t − a·s modulo each prime. It
// overwrites message, which must stay below every prime with t·e added.
func (k *Secret) encrypt(dst []byte, coins *lattice.Stream, t uint64, message []int64) []byte {
	noise := make([]int64, len(message))
	coins.Gaussian(noise)
	for j, e := range noise {
		message[j] += int64(t) * e
	}

	var public lattice.Seed
	_, _ = coins.Read(public[:])
	dst = append(dst, public[:]...)

	work := k.set.NewPoly(2)
	a, b := work[0], work[1]
	for i, secret := range k.s {
		r := k.set.rings[i]
		r.SetSigned(b, message)
		r.NTT(b, b)
		r.MulScalar(b, b, r.Inverse(t))
		expand(a, public, 0, r)
		r.Mul(a, a, secret)
		r.Sub(b, b, a)
		dst = r.Append(dst, b)
	}
	k.set.Release(work)
	return dst
}

// Phase returns the coefficients of v for exactly one encoded result: all N or, for
// a sum, only the constant one. They are centred modulo the first prime, in (-q/2, q/2).
func (k *Secret) Phase(data []byte, t uint64, sum bool) ([]int64, error) {
	if len(data) != k.set.OutputSize(sum) {
		return nil, fmt.Errorf("result: %w", errSize)
	}
	r := k.set.rings[0]
	work := k.set.NewPoly(2)
	defer k.set.Release(work)
	c0, c1 := work[0], work[1]
	if sum {
		c0 = c0[:1]
	}
	data, err := r.Decode(c1, data)
	if err != nil {
		return nil, fmt.Errorf("result: %w", err)
	}
	if _, err := lattice.Unpack(c0, data, PrimeBits, r.Q()); err != nil {
		return nil, fmt.Errorf("result: %w", err)
	}

	r.Mul(c1, c1, k.s[0])
	if sum {
		// The values of an NTT add up to N times the constant coefficient.
		constant := r.Product(r.UnsignedRemainder(c0[0]+total(r, c1)), r.Inverse(uint64(r.N())))
		return []int64{r.Centered(r.Product(constant, t))}, nil
	}
	r.Add(c0, c0, c1)
	r.MulScalar(c0, c0, t)
	r.INTT(c0, c0)
	phase := make([]int64, len(c0))
	for j, x := range c0 {
		phase[j] = r.Centered(x)
	}
	return phase, nil
}

// Residues returns the slots of a BGV phase or, for that of a sum, their total. They are
// in [0, t).
func (l *Lane) Residues(phase []int64) []uint64 {
	values := make([]uint64, len(phase))
	for j, v := range phase {
		values[j] = l.Plain.Remainder(v)
	}
	if len(phase) == 1 {
		return []uint64{l.Plain.Product(values[0], uint64(l.N()))}
	}
	l.Plain.NTT(values, values)
	slots := make([]uint64, len(values))
	for at, j := range l.slotAt {
		slots[j] = values[at]
	}
	return slots
}
