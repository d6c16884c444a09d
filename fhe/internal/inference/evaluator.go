package inference

import (
	"math"
	"slices"

	"github.com/tuneinsight/lattigo/v5/core/rlwe"
	"github.com/tuneinsight/lattigo/v5/ring"
	"github.com/tuneinsight/lattigo/v5/schemes/ckks"

	"github.com/argos/argos/internal/lattice"
)

// An evaluator is lattigo's, with our kernels for the NTT and for sums. It serves one
// batch at a time. Its keys and levels follow from the shape, so no step can fail.
type evaluator struct {
	*ckks.Evaluator
	set *parameterSet
}

// withEvaluator lends an evaluator to work. keys is nil for a linear model.
func (s *parameterSet) withEvaluator(keys rlwe.EvaluationKeySet, work func(evaluator)) {
	s.evaluatorsOnce.Do(func() {
		params := s.paramsWithKernels()
		s.evaluators.New = func() any { return ckks.NewEvaluator(params, nil) }
	})
	pooled := s.evaluators.Get().(*ckks.Evaluator)
	defer s.evaluators.Put(pooled)

	e := evaluator{pooled, s}
	if keys != nil {
		e.Evaluator = pooled.WithKey(keys)
	}
	work(e)
}

// paramsWithKernels returns parameters whose rings use our NTT. Such a ring cannot tell its
// type, so these parameters must not reach lattigo's encoder.
func (s *parameterSet) paramsWithKernels() ckks.Parameters {
	primes := slices.Concat(s.q, s.p)
	transformer := func(sub *ring.SubRing, _ int) ring.NumberTheoreticTransformer {
		return kernelNTT{s.rings[slices.Index(primes, sub.Modulus)]}
	}
	fast := must(ring.NewRingWithCustomNTT(s.n(), primes, transformer, 2*s.n())).SubRings

	params := must(ckks.NewParametersFromLiteral(s.literal()))
	copy(params.RingQ().SubRings, fast)
	if len(s.p) > 0 {
		copy(params.RingP().SubRings, fast[len(s.q):])
	}
	return params
}

// A kernelNTT first reduces its inputs, since lattigo's lazy ones are far above the prime.
type kernelNTT struct{ r *lattice.Ring }

func (k kernelNTT) Forward(src, dst []uint64) {
	k.r.Reduce(dst, src)
	k.r.NTT(dst, dst)
}

func (k kernelNTT) Backward(src, dst []uint64) {
	k.r.Reduce(dst, src)
	k.r.INTT(dst, dst)
}

func (k kernelNTT) ForwardLazy(src, dst []uint64)  { k.Forward(src, dst) }
func (k kernelNTT) BackwardLazy(src, dst []uint64) { k.Backward(src, dst) }

// zero returns a ciphertext to add to.
func (e evaluator) zero(level int, scale float64) *rlwe.Ciphertext {
	ct := ckks.NewCiphertext(e.set.params, 1, level)
	ct.Scale = rlwe.NewScale(scale)
	return ct
}

// add adds x, which has the same scale and at least the level, to sum.
func (e evaluator) add(sum, x *rlwe.Ciphertext) {
	sum.Resize(max(sum.Degree(), x.Degree()), sum.Level())
	for k, poly := range x.Value {
		for i, limb := range sum.Value[k].Coeffs {
			e.set.rings[i].Add(limb, limb, poly.Coeffs[i])
		}
	}
}

// addMultiple adds factor·x to sum, whose scale must be about a prime times that of x.
func (e evaluator) addMultiple(sum, x *rlwe.Ciphertext, factor float64) {
	factor *= sum.Scale.Float64() / x.Scale.Float64()
	for k, poly := range x.Value {
		for i, limb := range sum.Value[k].Coeffs {
			r := e.set.rings[i]
			r.MulScalarAdd(limb, poly.Coeffs[i], residue(r, factor))
		}
	}
}

// addConstant adds value to every slot.
func (e evaluator) addConstant(sum *rlwe.Ciphertext, value float64) {
	value *= sum.Scale.Float64()
	for i, limb := range sum.Value[0].Coeffs {
		e.set.params.RingQ().SubRings[i].AddScalar(limb, residue(e.set.rings[i], value), limb)
	}
}

// addPlain adds a polynomial of the same scale.
func (e evaluator) addPlain(sum *rlwe.Ciphertext, coefficients []int64) {
	plain := make([]uint64, e.set.n())
	for i, limb := range sum.Value[0].Coeffs {
		transform(e.set.rings[i], plain, coefficients)
		e.set.rings[i].Add(limb, limb, plain)
	}
}

// rescale relinearises a sum of products, and divides it by its last prime.
func (e evaluator) rescale(sum *rlwe.Ciphertext) *rlwe.Ciphertext {
	if sum.Degree() == 2 {
		check(e.Relinearize(sum, sum))
	}
	check(e.Rescale(sum, sum))
	return sum
}

// residue rounds any finite x, and reduces it.
func residue(r *lattice.Ring, x float64) uint64 {
	const mantissaBits = 53
	_, exponent := math.Frexp(x)
	shift := max(exponent-mantissaBits, 0)
	return r.Product(r.Remainder(round(math.Ldexp(x, -shift))), r.Pow(2, uint64(shift)))
}
