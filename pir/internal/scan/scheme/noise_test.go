package scheme

import (
	"math"
	"testing"

	"github.com/argos/argos/internal/lattice"
	"github.com/argos/argos/internal/test/testenv"
	"github.com/argos/argos/pir/internal/scan/kernel"
)

// variance is the table of docs/spec/pir.md.
func variance(shape Shape) float64 {
	rounding := func(bits int) float64 { return lattice.UniformVariance(math.Ldexp(modulus, -bits)) }
	const secret = N * lattice.TernaryVariance
	cell := lattice.UniformVariance(1 << cellBits)
	digit := gadget.DigitVariance()

	scan := float64(shape.Rows()) * cell * (lattice.ErrorVariance + rounding(shape.queryBits()))
	packing := (N - 1) * (digits*N*digit*lattice.ErrorVariance + secret*gadget.RoundingVariance(ring()))
	keys := digits * N * ((N-2)*digit/(256*256) + lattice.UniformVariance(256)) * rounding(kernel.Bits)
	return scan + packing + keys + secret*rounding(replyABits)
}

func TestFailureBoundHoldsForEveryShape(t *testing.T) {
	t.Parallel()
	// Half a step, less the rounding of B and the step's not dividing q.
	limit := math.Ldexp(modulus, -cellBits-1) - math.Ldexp(modulus, -replyBBits-1) - 1<<cellBits
	for bands := 1; bands <= MaxBands; bands++ {
		v := variance(Shape{Bands: bands})
		failure := lattice.FailureLog2(1.5*v, limit, 1<<33)
		if bands&(bands-1) == 0 {
			t.Logf("%d bands: V = 2^%.2f, failure 2^%.1f", bands, math.Log2(v), failure)
		}
		if failure > -60 {
			t.Errorf("%d bands fail with probability 2^%.1f", bands, failure)
		}
	}
}

// measure returns the mean square of the noise in eight replies, without the rounding of B, which the
// bound takes at its worst.
func measure(b *Block, shape Shape) (square float64) {
	const lookups = 8
	r := ring()
	var queries []*Query
	for i := range lookups {
		queries = append(queries, newQuery(newSecret(i), shape, 1, i*shape.Rows()/lookups))
	}
	for i, exactB := range b.evaluate(queries) {
		row := i * shape.Rows() / lookups
		withoutB := make([]byte, BlockReplySize)
		copy(withoutB, b.replyStart)
		r.Add(exactB, exactB, newSecret(i).phase(withoutB))
		for c, phase := range exactB {
			message := r.Residue(int64(b.cells[row/N][c][row%N]) * (modulus >> cellBits))
			noise := float64(r.Centered((phase + modulus - message) % modulus))
			square += noise * noise / (lookups * N)
		}
	}
	return square
}

// The content is all 0x80, which without its mask would have nearly three times the variance.
func TestMeasuredNoiseMatchesTheModel(t *testing.T) {
	t.Parallel()
	testenv.Long(t)
	sealer := newSealer(t)
	for _, bands := range []int{1, 32, 33} { // 32 is the noisiest with the narrower query
		d := must(NewDraft(bands))
		for i := range d.memory[:bands*BandSize] {
			d.memory[i] = 0x80
		}
		b := sealer.Seal(d, 0)
		shape := Shape{Bands: bands, Blocks: 1}
		got, want := measure(b, shape), variance(shape)
		b.Close()
		t.Logf("%d bands: measured 2^%.2f, model 2^%.2f", bands, math.Log2(got), math.Log2(want))
		if math.Abs(got/want-1) > 0.1 {
			t.Errorf("%d bands: the noise is %.2f times the model's", bands, got/want)
		}
	}
}
