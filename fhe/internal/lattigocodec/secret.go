package lattigocodec

import (
	"fmt"
	"math/bits"
	"slices"

	"github.com/tuneinsight/lattigo/v5/core/rlwe"

	"github.com/argos/argos/internal/lattice"
)

// A Secret is a client's key. lattigo's samplers branch on what they draw, so it uses only
// those of package lattice, and its arithmetic. It is safe for concurrent use.
type Secret struct {
	codec *Codec
	seed  lattice.Seed
	s     [][]uint64 // in NTT form, modulo each prime of Q and then of P
}

// NewSecret derives a key from a seed. Other parameters give an independent key.
func (c *Codec) NewSecret(seed lattice.Seed) *Secret {
	s := &Secret{codec: c, seed: seed}
	values := make([]int64, c.params.N())
	s.stream("secret").Ternary(values)
	s.s = transform(values, c.rings())
	return s
}

// Codec returns the codec that made s.
func (s *Secret) Codec() *Codec { return s.codec }

func (s *Secret) stream(use string) *lattice.Stream {
	return lattice.NewStream(s.seed, fmt.Sprintf("lattigo/%x/%s", s.codec.description, use))
}

// transform returns the NTT of a small polynomial in each ring.
func transform(values []int64, rings []*lattice.Ring) [][]uint64 {
	limbs := make([][]uint64, len(rings))
	for i, r := range rings {
		limbs[i] = r.NewPoly()
		r.SetSigned(limbs[i], values)
		r.NTT(limbs[i], limbs[i])
	}
	return limbs
}

// drawError returns the NTT of a fresh error in each ring.
func drawError(coins *lattice.Stream, rings []*lattice.Ring) [][]uint64 {
	values := make([]int64, rings[0].N())
	coins.Gaussian(values)
	return transform(values, rings)
}

// AppendFresh appends a seeded encryption of a plaintext from lattigo's encoder, at its level.
// The coins are secret, and must never be drawn again for another message.
func (s *Secret) AppendFresh(dst []byte, pt *rlwe.Plaintext, coins *lattice.Stream) []byte {
	rings := s.codec.ringsAt(pt.Level(), noP)
	b := drawError(coins, rings)
	message := rings[0].NewPoly()
	for i, r := range rings {
		r.Reduce(message, pt.Value.Coeffs[i])
		r.Add(b[i], b[i], message)
	}
	return appendMasked(dst, coins.Seed(), b, s.s, rings)
}

// appendMasked appends the public seed of a, and then b − a·secret. It overwrites b.
func appendMasked(dst []byte, seed lattice.Seed, b, secret [][]uint64, rings []*lattice.Ring) []byte {
	dst = append(dst, seed[:]...)
	a := expand(seed, rings)
	for i, r := range rings {
		r.Mul(a[i], a[i], secret[i])
		r.Sub(b[i], b[i], a[i])
		dst = r.Append(dst, b[i])
	}
	return dst
}

// Decrypt returns the plaintext of a ciphertext from the codec, for lattigo's encoder to decode.
func (s *Secret) Decrypt(ct *rlwe.Ciphertext) *rlwe.Plaintext {
	pt := rlwe.NewPlaintext(s.codec.params, ct.Level())
	*pt.MetaData = *ct.MetaData
	for i, r := range s.codec.ringsAt(ct.Level(), noP) {
		sum := pt.Value.Coeffs[i]
		for _, c := range slices.Backward(ct.Value) {
			r.Mul(sum, sum, s.s[i])
			r.Add(sum, sum, c.Coeffs[i])
		}
	}
	return pt
}

// Rerandomize adds to ct a fresh encryption of zero under a public key of at least its level.
// That adds a variance of σ²·(1 + 4N/3) to each coefficient of its noise.
func (c *Codec) Rerandomize(ct, public *rlwe.Ciphertext) {
	rings := c.ringsAt(ct.Level(), noP)
	coins := lattice.NewStream(lattice.NewSeed(), "lattigo/rerandomize")
	values := make([]int64, c.params.N())
	coins.Ternary(values)
	u := transform(values, rings)

	for half, key := range public.Value {
		mask := drawError(coins, rings)
		for i, r := range rings {
			limb := ct.Value[half].Coeffs[i]
			r.MulAdd(mask[i], u[i], key.Coeffs[i])
			r.Reduce(limb, limb)
			r.Add(limb, limb, mask[i])
		}
	}
}

// AppendRow appends one seeded row of a key. It depends only on the secret's seed, the spec
// and the row's number, and no two rows share their coins.
//
// A row of an evaluation key has b + a·to = e + gadget·from, all in Montgomery form, where
// the key switches from one secret to another.
func (s *Secret) AppendRow(dst []byte, k KeySpec, row int) []byte {
	rings := s.codec.ringsAt(k.LevelQ, k.LevelP)
	coins := s.stream(fmt.Sprintf("key/%x/%d", k.Append(nil), row))
	b := drawError(coins, rings)
	if k.Kind == Public {
		return appendMasked(dst, coins.Seed(), b, s.s, rings)
	}

	from := rings[0].NewPoly()
	for i, r := range rings {
		if factor := s.codec.gadget(k, row, i); factor != 0 {
			copy(from, s.s[i])
			if k.Kind == Relinearization {
				r.Mul(from, from, from)
			}
			r.MulScalarAdd(b[i], from, factor)
		}
		r.MulScalar(b[i], b[i], bits.Rem64(1, 0, r.Q())) // by 2^64
	}
	return appendMasked(dst, coins.Seed(), b, s.target(k, rings), rings)
}

// target returns the secret that a key switches to. lattigo switches before it applies an
// automorphism, so a Galois key's is the image of s under the inverse one.
func (s *Secret) target(k KeySpec, rings []*lattice.Ring) [][]uint64 {
	limbs := slices.Concat(s.s[:k.LevelQ+1], s.s[len(s.codec.q):][:k.LevelP+1])
	if k.Kind != Galois {
		return limbs
	}
	index := rings[0].Automorphism(int(s.codec.params.ModInvGaloisElement(k.Element)))
	for i, r := range rings {
		image := r.NewPoly()
		r.Permute(image, limbs[i], index)
		limbs[i] = image
	}
	return limbs
}

// gadget returns a row's factor in one limb of a key: P·2^(power·BaseTwo) modulo the primes
// of the row's digit, and 0 modulo the others.
func (c *Codec) gadget(k KeySpec, row, limb int) uint64 {
	digit, power := 0, row
	for digits := c.digits(k); power >= digits[digit]; digit++ {
		power -= digits[digit]
	}
	primesPerDigit := max(k.LevelP+1, 1)
	if limb > k.LevelQ || limb/primesPerDigit != digit {
		return 0
	}

	r := c.rings()[limb]
	factor := r.Pow(2, uint64(power*k.BaseTwo))
	for _, prime := range c.p[:k.LevelP+1] {
		factor = r.Product(factor, prime%r.Q())
	}
	return factor
}
