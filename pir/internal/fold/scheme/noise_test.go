package scheme

import (
	"math"
	"testing"

	"github.com/argos/argos/internal/lattice"
	"github.com/argos/argos/internal/lattice/offheap"
)

// This file is the derivation in docs/spec/pir.md, as code, and the measurements that hold it to account.

const (
	secretNorm = N * lattice.TernaryVariance // ‖s‖²
	// margin covers how far one key's and query's norms may lie above their means.
	margin = 1.5
	// coefficients is more than all the replies of the largest request hold.
	coefficients = 1 << 32
)

func rounding(width int) float64 { return lattice.UniformVariance(modulus / math.Ldexp(1, width)) }

// product is the variance of digits times a gadget ciphertext's noise.
func product(g lattice.Gadget, noise float64) float64 {
	return float64(g.Digits) * N * g.DigitVariance() * noise
}

func (s Shape) leafVariance(position int) float64 {
	v := lattice.ErrorVariance + rounding(queryBits)
	for level, g := range levelGadgets {
		if s.splits(level, position%(1<<level)) {
			v = 2*v + product(g, lattice.ErrorVariance) + secretNorm*g.RoundingVariance(Ring())
		}
	}
	return v
}

func (s Shape) scanVariance() (v float64) {
	for row := range s.Rows {
		v += N * s.leafVariance(2*row) * lattice.UniformVariance(1<<plainBits)
	}
	return v
}

// foldVariance is for a column whose bits are all set, which adds each fold's rounding.
func (s Shape) foldVariance() (v float64) {
	square := product(squareGadget, lattice.ErrorVariance) +
		2*secretNorm*secretNorm*squareGadget.RoundingVariance(Ring())
	for i := range foldDigits * s.folds() {
		leaf := s.leafVariance(2*i + 1)
		v += product(foldGadget, leaf+leaf*secretNorm+square) / foldDigits
	}
	return v + float64(s.folds())*(1+secretNorm)*foldGadget.RoundingVariance(Ring())
}

func (s Shape) variance() float64 {
	return s.scanVariance() + s.foldVariance() + secretNorm*rounding(replyABits)
}

// limit is half a plaintext step, less the errors that are bounded outright: B's rounding, and the
// step's not dividing q.
const limit = modulus>>(plainBits+1) - (modulus>>(replyBBits+1) + 1<<plainBits)

func (s Shape) failureLog2() float64 {
	return lattice.FailureLog2(margin*s.variance(), limit, coefficients)
}

func TestFailureBoundHoldsForEveryShape(t *testing.T) {
	for folds := range maxFolds + 1 {
		for _, rows := range []int{1, 2, 3, 127, 128, 129, 255, maxRows} {
			if s := (Shape{rows, 1 << folds, 1}); s.failureLog2() > -lattice.FailureBits {
				t.Errorf("%+v fails with probability 2^%.1f", s, s.failureLog2())
			}
		}
	}
	for _, s := range []Shape{NewShape(62464, 1), NewShape(MaxBins, 1)} {
		t.Logf("%+v: log2 variance of a row %.1f, a bit %.1f, the scan %.1f, the folds %.1f, in all %.1f; "+
			"failure 2^%.0f", s,
			math.Log2(s.leafVariance(0)), math.Log2(s.leafVariance(1)), math.Log2(s.scanVariance()),
			math.Log2(s.foldVariance()), math.Log2(s.variance()), s.failureLog2())
	}
}

// measureNoise follows a shape's last bin through a real expansion, scan and chain of folds, and
// returns the error in each coefficient of the reply.
func measureNoise(t *testing.T, shape Shape, seed byte, scratch []uint64) []uint64 {
	r := Ring()
	secret, keys := testKeys(t, seed)
	random := lattice.NewStream(lattice.Seed{seed}, "test")
	query := secret.AppendQuery(nil, shape, shape.Rows*shape.Columns-1, random)
	e := Expand(shape, keys, (*[QuerySize]byte)(query), scratch)

	sum := Ciphertext{r.NewPoly(), r.NewPoly()}
	plane := make([]byte, PlaneSize)
	poly := r.NewPoly()
	for _, row := range e.Slots[:shape.Rows] {
		_, _ = random.Read(plane)
		EncodePlane(poly, plane)
		r.MulAdd(sum.A, row.A, poly)
		r.MulAdd(sum.B, row.B, poly)
	}
	for _, bit := range e.bits {
		other := Ciphertext{r.NewPoly(), r.NewPoly()}
		random.Uniform(r, other.A)
		random.Uniform(r, other.B)
		withWorkspace(func(w *workspace) { w.choose(other, sum, bit) })
		sum = other
	}
	reply := make([]byte, PlaneReplySize)
	(&Evaluation{shape: Shape{1, 1, 1}, Slots: []Ciphertext{sum}}).Fold(reply)

	noise := secret.phase(reply)
	r.INTT(poly, poly)
	r.MulScalar(poly, poly, modulus>>plainBits)
	r.Sub(noise, noise, poly)
	return noise
}

func TestMeasuredNoiseFollowsTheModel(t *testing.T) {
	r := Ring()
	shapes := []Shape{{maxRows, 1 << maxFolds, 1}, {maxRows, 1 << 8, 1}, {5, 1 << maxFolds, 1}, {200, 1, 1}}
	for _, shape := range shapes {
		scratch, err := offheap.Alloc(shape.ScratchSize()) // little of it is touched
		if err != nil {
			t.Fatal(err)
		}
		const trials = 6
		var mean, peak float64
		model := shape.variance() + rounding(replyBBits)
		for trial := range byte(trials) {
			var square float64
			for _, x := range measureNoise(t, shape, trial, offheap.Words(scratch)) {
				square += math.Pow(float64(r.Centered(x)), 2) / N
				peak = max(peak, math.Abs(float64(r.Centered(x))))
			}
			if square > 1.25*model {
				t.Errorf("%+v: one query's variance is %.2f times the model's", shape, square/model)
			}
			mean += square / trials
		}
		offheap.Free(scratch)
		t.Logf("%+v: measured variance is %.3f times the model's; peak 2^%.1f", shape, mean/model, math.Log2(peak))
		if mean > 1.08*model || mean < 0.9*model {
			t.Errorf("%+v: the mean variance is %.2f times the model's", shape, mean/model)
		}
		if peak > 5.5*math.Sqrt(model) {
			t.Errorf("%+v: an error of %.1f deviations", shape, peak/math.Sqrt(model))
		}
	}
}
