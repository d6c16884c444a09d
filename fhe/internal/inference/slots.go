package inference

import (
	"math"
	"math/cmplx"
	"sync"

	"gonum.org/v1/gonum/dsp/fourier"

	"github.com/argos/argos/internal/lattice"
)

// A slotEncoder converts between N/2 complex slots and N coefficients. Slot k is the
// polynomial's value at ζ^(5^k), for ζ = exp(πi/N), as in lattigo. lattigo's own encoder
// branches on the values, and goes on to residues, which take ten times the memory.
//
// At ζ^(4j+1), ζ^(N/2) is i. So those values are a Fourier transform of (m[k] + i·m[k+N/2])·ζ^k.
type slotEncoder struct {
	order []int        // j, by slot
	twist []complex128 // ζ^k
	ffts  sync.Pool
}

func newSlotEncoder(n int) *slotEncoder {
	e := &slotEncoder{order: make([]int, n/2), twist: make([]complex128, n/2)}
	power := 1
	for k := range e.order {
		e.order[k] = power / 4
		e.twist[k] = cmplx.Rect(1, math.Pi*float64(k)/float64(n))
		power = power * 5 % (2 * n)
	}
	e.ffts.New = func() any { return fourier.NewCmplxFFT(n / 2) }
	return e
}

// encode returns the polynomial with scale·slots. No coefficient is larger than the largest of those.
func (e *slotEncoder) encode(slots []complex128, scale float64) []int64 {
	half := len(slots)
	w := make([]complex128, half)
	for k, j := range e.order {
		w[j] = slots[k]
	}
	fft := e.ffts.Get().(*fourier.CmplxFFT)
	defer e.ffts.Put(fft)
	fft.Coefficients(w, w)

	scale /= float64(half)
	coefficients := make([]int64, 2*half)
	for k, c := range w {
		c *= cmplx.Conj(e.twist[k])
		coefficients[k] = round(real(c) * scale)
		coefficients[k+half] = round(imag(c) * scale)
	}
	return coefficients
}

// decode returns the real parts of a polynomial's slots, divided by scale.
func (e *slotEncoder) decode(coefficients []int64, scale float64) []float64 {
	half := len(coefficients) / 2
	w := make([]complex128, half)
	for k := range w {
		w[k] = complex(float64(coefficients[k]), float64(coefficients[k+half])) * e.twist[k]
	}
	fft := e.ffts.Get().(*fourier.CmplxFFT)
	defer e.ffts.Put(fft)
	fft.Sequence(w, w)

	unit := 1 / scale
	slots := make([]float64, half)
	for k, j := range e.order {
		slots[k] = real(w[j]) * unit
	}
	return slots
}

// round is one instruction, where [math.Round] branches on its argument.
func round(x float64) int64 { return int64(math.RoundToEven(x)) }

// maxCoefficient bounds the coefficients of a plaintext.
const maxCoefficient = 1 << 61

// transform sets dst to the NTT of a polynomial whose coefficients are at most [maxCoefficient].
func transform(r *lattice.Ring, dst []uint64, coefficients []int64) {
	offset := int64((maxCoefficient/r.Q() + 1) * r.Q())
	for i, c := range coefficients {
		dst[i] = uint64(c + offset)
	}
	r.Reduce(dst, dst)
	r.NTT(dst, dst)
}
