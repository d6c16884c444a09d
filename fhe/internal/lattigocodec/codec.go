// Package lattigocodec puts lattigo's ciphertexts and keys on the wire. Start with [New].
//
// lattigo's own decoders crash on hostile bytes, and accept values that make its arithmetic
// wrong. Here each value has one encoding, sizes follow from checked parameters, and every
// coefficient must be reduced. docs/spec/custom.md gives the bytes.
//
// A [Secret] makes ciphertexts and keys of half the size, with constant-time samplers.
package lattigocodec

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"sync"

	"github.com/tuneinsight/lattigo/v5/core/rlwe"
	"github.com/tuneinsight/lattigo/v5/ring"

	"github.com/argos/argos/internal/lattice"
)

const (
	maxPrimeBits = 61
	// maxSigma is where lattigo's Gaussian sampler starts to give wrong values.
	maxSigma = 1 << 40
	// minTail is the fewest deviations at which errors may be cut off. The default is six.
	minTail = 5.9
)

// A Codec encodes the values of one checked parameter set. It is safe for concurrent use.
type Codec struct {
	params      rlwe.Parameters
	q, p        []uint64
	t           uint64 // BGV's plaintext modulus, or 0 for CKKS
	description []byte
	rings       func() []*lattice.Ring // for q and then p, built on first use
}

// New checks that parameters of BGV or CKKS give 128-bit security, and returns their codec.
func New(provider rlwe.ParameterProvider) (*Codec, error) {
	if provider == nil || provider.GetRLWEParameters().QCount() == 0 {
		return nil, errors.New("there are no parameters")
	}
	params := *provider.GetRLWEParameters()
	if err := checkRing(params); err != nil {
		return nil, err
	}
	if err := checkDistributions(params); err != nil {
		return nil, err
	}

	c := &Codec{params: params, q: params.Q(), p: params.P()}
	if t := params.DefaultScale().Mod; t != nil {
		c.t = t.Uint64()
	}
	if err := c.checkScale(params.DefaultScale()); err != nil {
		return nil, fmt.Errorf("the default scale: %w", err)
	}
	c.description = c.describe()
	c.rings = sync.OnceValue(c.buildRings)
	return c, nil
}

func checkRing(params rlwe.Parameters) error {
	if params.RingType() != ring.Standard || !params.NTTFlag() {
		return errors.New("only BGV and CKKS on the standard ring are supported")
	}
	primes := params.QP()
	for i, prime := range primes {
		if bits.Len64(prime) > maxPrimeBits {
			return fmt.Errorf("the prime %d has more than %d bits", prime, maxPrimeBits)
		}
		if slices.Contains(primes[:i], prime) {
			return fmt.Errorf("the prime %d is repeated", prime)
		}
	}
	return lattice.CheckSecurity(params.N(), primes...)
}

// checkDistributions requires what the security table assumes. Its comparisons refuse NaN.
func checkDistributions(params rlwe.Parameters) error {
	secret, ternary := params.Xs().(ring.Ternary)
	uniform := secret.H == 0 && math.Abs(secret.P-2.0/3) < 0.01
	if !ternary || !uniform {
		return fmt.Errorf("secrets must be dense and ternary, and Xs is %+v: leave it unset", params.Xs())
	}

	noise, gaussian := params.Xe().(ring.DiscreteGaussian)
	wide := noise.Sigma >= lattice.Sigma && noise.Sigma < maxSigma && noise.Bound >= minTail*noise.Sigma
	if !gaussian || !wide {
		return fmt.Errorf("errors must be Gaussian with 3.2 ≤ σ < 2^40 and a bound of 6σ, and Xe is %+v: "+
			"leave it unset", params.Xe())
	}
	return nil
}

func (c *Codec) describe() []byte {
	b := []byte{byte(c.params.LogN()), byte(len(c.q)), byte(len(c.p))}
	for _, prime := range c.params.QP() {
		b = binary.BigEndian.AppendUint64(b, prime)
	}
	b = binary.BigEndian.AppendUint64(b, c.t)
	return appendScale(b, c.params.DefaultScale())
}

// Description returns bytes that are equal just when two codecs' values mean the same.
// The caller must not change them.
func (c *Codec) Description() []byte { return c.description }

func (c *Codec) buildRings() []*lattice.Ring {
	rings, err := lattice.NewRings(c.params.N(), c.params.QP()...)
	if err != nil {
		panic(err) // lattigo and checkRing have checked the primes
	}
	return rings
}

// ringsAt returns the rings of Q up to one level, and then those of P up to another.
func (c *Codec) ringsAt(levelQ, levelP int) []*lattice.Ring {
	rings := c.rings()
	return slices.Concat(rings[:levelQ+1], rings[len(c.q):][:levelP+1])
}

// primesAt is ringsAt for primes.
func (c *Codec) primesAt(levelQ, levelP int) []uint64 {
	return slices.Concat(c.q[:levelQ+1], c.p[:levelP+1])
}

func (c *Codec) checkLevel(level int) error {
	if level < 0 || level >= len(c.q) {
		return fmt.Errorf("level %d is not from 0 to %d", level, len(c.q)-1)
	}
	return nil
}
