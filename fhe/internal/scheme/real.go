package scheme

import (
	"math"
	"math/cmplx"

	"gonum.org/v1/gonum/dsp/fourier"

	"github.com/argos/argos/internal/lattice"
)

// Scale multiplies the values of a fresh CKKS ciphertext. It is just below every
// prime, so a product comes back to nearly the same scale when a prime is dropped.
const Scale = special - 1<<10

// twist returns ζ^k.
//
// CKKS slot j is the polynomial's value at ζ^(4j+1), for ζ = exp(πi/N). There
// ζ^(N/2) = i, so the N/2 slots are a Fourier transform of (m[k] + i·m[k+N/2])·ζ^k.
func twist(k, n int) complex128 { return cmplx.Rect(1, math.Pi*float64(k)/float64(n)) }

// AppendReals is [Secret.AppendResidues] for CKKS, and N/2 values in [-1, 1].
func (k *Secret) AppendReals(dst []byte, coins *lattice.Stream, values []float64) []byte {
	n := k.set.N()
	w := make([]complex128, n/2)
	perSlot := math.Ldexp(1, 1-k.set.LogN) // exactly 2/N, as a division's time can depend on the value
	for j := range w {
		w[j] = complex(values[j]*Scale*perSlot, 0)
	}
	message := make([]int64, n)
	for j, c := range fourier.NewCmplxFFT(n/2).Coefficients(w, w) {
		c *= twist(-j, n)
		message[j] = int64(math.Round(real(c)))
		message[j+n/2] = int64(math.Round(imag(c)))
	}
	return k.encrypt(dst, coins, 1, message)
}

// Reals returns the slots of a CKKS phase or, for that of a sum, their total. They
// are still multiplied by their scale.
func (s *Set) Reals(phase []int64) []float64 {
	n := s.N()
	if len(phase) == 1 {
		return []float64{float64(phase[0]) * float64(n/2)}
	}
	w := make([]complex128, n/2)
	for j := range w {
		w[j] = complex(float64(phase[j]), float64(phase[j+n/2])) * twist(j, n)
	}
	values := make([]float64, n/2)
	for j, c := range fourier.NewCmplxFFT(n/2).Sequence(w, w) {
		values[j] = real(c)
	}
	return values
}
