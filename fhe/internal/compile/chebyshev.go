package compile

import (
	"errors"
	"math"
	"math/big"

	"gonum.org/v1/gonum/dsp/fourier"

	"github.com/argos/argos/fhe/internal/finish"
)

const (
	maxDegree = 511
	samples   = 1 << 13 // the degree of the interpolant that an approximation is cut from
)

// These continue a sentence that starts with a function's name.
var (
	errRough     = errors.New("changes too quickly for a polynomial")
	errNotFinite = errors.New("is not finite and smooth everywhere")
)

// An approximation of f on [lo, hi] is size·Σ coefficients[k]·T_k(x), where x is the
// argument mapped to [-1, 1].
type approximation struct {
	coefficients []*big.Rat
	size         float64 // the largest |f| at a sample, or 1 for a periodic function
	bound        float64 // on the absolute error; about size/50 at worst
}

// approximate returns the Chebyshev series of f on [lo, hi], of the least degree 2^k − 1
// that meets the tolerance for its size, or else of maxDegree.
//
// Since |T_k| ≤ 1, the coefficients that are left out bound the error. They come from
// an interpolant of far higher degree, which must have converged to rounding error.
func approximate(f finish.Function, lo, hi float64, tolerance func(size float64) float64) (approximation, error) {
	if !(hi > lo) || f.Periodic && hi-lo > maxDegree {
		return approximation{}, errRough
	}
	values, size := sample(f, lo, hi)
	// The points themselves are rounded.
	rounding := size*0x1p-44 + 8*f.Change(lo, hi, max(-lo, hi)*0x1p-50)
	if !finish.Finite(size) || !finish.Finite(rounding) || size < 1e-200 {
		return approximation{}, errNotFinite
	}

	series, tails := chebyshevSeries(values)
	degree := 1
	for degree < maxDegree && tails[degree+1] > tolerance(size) {
		degree = 2*degree + 1
	}
	unresolved := tails[samples/2]
	bound := tails[degree+1] + 2*unresolved + rounding
	if unresolved > size*1e-10+samples*rounding || bound > size/50 {
		return approximation{}, errRough
	}

	a := approximation{size: size, bound: bound}
	for _, c := range series[:degree+1] {
		// Half of an odd function's coefficients are rounding error.
		if math.Abs(c) < size*1e-14 {
			a.bound += math.Abs(c)
			c = 0
		}
		a.coefficients = append(a.coefficients, exactly(c/size))
	}
	return a, nil
}

// sample returns f at the samples+1 Chebyshev points of [lo, hi], and its size.
func sample(f finish.Function, lo, hi float64) (values []float64, size float64) {
	values = make([]float64, samples+1)
	for j := range values {
		x := (lo+hi)/2 + (hi-lo)/2*math.Cos(math.Pi*float64(j)/samples)
		values[j] = f.At(max(lo, min(hi, x)))
		size = max(size, math.Abs(values[j]))
	}
	if f.Periodic {
		size = 1
	}
	return values, size
}

// chebyshevSeries returns the coefficients of the polynomial through the samples, and
// tails[k] = Σ |series[k:]|.
func chebyshevSeries(values []float64) (series, tails []float64) {
	series = fourier.NewDCT(samples+1).Transform(nil, values)
	series[0] /= 2
	tails = make([]float64, len(series)+1)
	for k := len(series) - 1; k >= 0; k-- {
		series[k] /= samples
		tails[k] = tails[k+1] + math.Abs(series[k])
	}
	return series, tails
}

// exactly converts a finite float64.
func exactly(x float64) *big.Rat { return new(big.Rat).SetFloat64(x) }
