package inference

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/argos/argos/fhe/internal/model"
	"github.com/argos/argos/internal/lattice"
)

// tail turns a standard deviation into a bound. Rounding noise in a slot is the product of
// two Gaussians, one of them the secret's, and passes t deviations with probability about
// √(πt)·exp(-2t). At 30 that is 2^-83, which leaves 2^43 slots and steps to an exchange.
const tail = 30

// Noise returns, for each layer, bounds on what encrypted evaluation adds to it. The last
// includes the client's flooding and rounding.
func Noise(plan *model.Plan) ([]model.Noise, error) {
	a, err := analyze(plan)
	return a.bounds, err
}

// Deviation returns the value for a spec's field of that name. It is rounded up to one digit,
// since it is public and depends on the weights.
func Deviation(plan *model.Plan) (float64, error) {
	a, err := analyze(plan)
	if err != nil {
		return 0, err
	}
	// The margin covers another CPU's rounding, when the enclave works it out again.
	deviation := 1.001 * a.deviation
	unit := math.Pow10(int(math.Floor(math.Log10(deviation))))
	return math.Ceil(deviation/unit) * unit, nil
}

// An analysis follows the noise through a plan, under the usual independence heuristic.
type analysis struct {
	bounds    []model.Noise
	deviation float64 // of the values so far, and in the end of an output
}

func analyze(plan *model.Plan) (analysis, error) {
	shape, err := NewShape(&plan.Spec)
	if err != nil {
		return analysis{}, err
	}
	return shape.analyze(plan)
}

func (s *Shape) analyze(plan *model.Plan) (analysis, error) {
	if err := s.checkMagnitudes(plan); err != nil {
		return analysis{}, err
	}
	var a analysis
	if packing, linear := s.packing.(coefficientPacking); linear {
		a = analyzeLinear(packing, plan.Layers[0])
	} else {
		a = s.analyzeLayers(plan.Layers)
	}
	a.bounds[len(a.bounds)-1].Product += releaseError(s.spec)

	if !(a.deviation < 1) { // also if it is not a number
		return analysis{}, fmt.Errorf("%w: its noise would drown its outputs", model.ErrInvalid)
	}
	return a, nil
}

// checkMagnitudes requires every weight and bias to fit in a plaintext.
func (s *Shape) checkMagnitudes(plan *model.Plan) error {
	for i, layer := range plan.Layers {
		weightScale, biasScale := s.plaintextScales(i)
		largest := largestNorm(layer.Weights, math.Inf(1)) * math.Sqrt2 * weightScale
		largest = max(largest, floats.Norm(layer.Bias, math.Inf(1))*biasScale)
		if !(largest < maxCoefficient) {
			return fmt.Errorf("%w: layer %d has a weight or bias that is too large to encode", model.ErrInvalid, i+1)
		}
	}
	return nil
}

func (s *Shape) plaintextScales(layer int) (weights, bias float64) {
	if packing, linear := s.packing.(coefficientPacking); linear {
		return packing.weightScale(), s.set.outputScale()
	}
	g := s.layers[layer]
	if g.last() {
		return g.weightScale(s.set), s.set.outputScale()
	}
	return g.weightScale(s.set), s.set.scale()
}

// The deviations of one coefficient: when fresh, when a real number is rounded, and when a
// ciphertext is divided by a prime.
var (
	freshDeviation    = math.Sqrt(lattice.ErrorVariance + lattice.UniformVariance(1))
	encodingDeviation = math.Sqrt(lattice.UniformVariance(1))
)

func (s *parameterSet) rescalingDeviation() float64 {
	return encodingDeviation * math.Sqrt(2+float64(s.n())*lattice.TernaryVariance) // the 2 allows for a bias
}

// switchingDeviation is that of a rotation. Each digit meets an error, and then all is divided by P.
func (s *parameterSet) switchingDeviation(level int) float64 {
	ratio := 1.0 // of the largest digit's modulus to P
	for i, p := range s.p {
		ratio *= float64(s.q[i]) / float64(p)
	}
	variance := float64(s.digits(level)*s.n()) * lattice.ErrorVariance * lattice.UniformVariance(ratio)
	return math.Hypot(math.Sqrt(variance), s.rescalingDeviation())
}

// inSlot turns the deviation of a coefficient into that of a slot, whose values have that scale.
func (s *parameterSet) inSlot(deviation, scale float64) float64 {
	return deviation * math.Sqrt(float64(s.n())) / scale
}

func analyzeLinear(p coefficientPacking, layer model.Layer) analysis {
	input := freshDeviation / p.set.scale()
	rescaling := p.set.rescalingDeviation() / p.set.outputScale()
	weights := float64(p.inputs) / 2 / p.weightScale() // their rounding, at worst
	typicalWeights := encodingDeviation * math.Sqrt(float64(p.inputs)) / p.weightScale()
	return analysis{
		bounds:    []model.Noise{{Input: tail * input, Product: tail*rescaling + weights}},
		deviation: floats.Norm([]float64{input * largestNorm(layer.Weights, 2), typicalWeights, rescaling}, 2),
	}
}

func (s *Shape) analyzeLayers(layers []model.Layer) analysis {
	a := analysis{bounds: make([]model.Noise, len(layers)), deviation: s.set.inSlot(freshDeviation, s.set.scale())}
	a.bounds[0].Input = tail * a.deviation
	magnitude := math.Sqrt2 // of a matrix's inputs

	for i, layer := range layers {
		// After two hidden layers the errors share their sources, and may all point one way.
		gain := largestNorm(layer.Weights, 2)
		if i >= 2 {
			gain = largestNorm(layer.Weights, 1)
		}
		product := s.productDeviation(s.layers[i], layer, magnitude)
		a.bounds[i].Product = tail * product
		a.deviation = math.Hypot(gain*a.deviation, product)

		if !s.layers[i].last() {
			a.addPolynomial(i, s.set, s.layers[i], layer.Polynomial)
			magnitude = floats.Norm(layer.Polynomial, 1)
		}
	}
	return a
}

// productDeviation is what a matrix adds to inputs of at most that magnitude. Giant steps,
// folds and the encryption of zero come before the rescaling, which makes them negligible.
func (s *Shape) productDeviation(g geometry, layer model.Layer, magnitude float64) float64 {
	set := s.set
	rotation := set.inSlot(set.switchingDeviation(g.level), set.scale())
	babies := rotation * math.Sqrt(float64(g.babySteps()-1)) * largestNorm(layer.Weights, 2)

	weightScale, resultScale := g.weightScale(set), set.scale()
	if g.last() {
		weightScale /= float64(g.in / g.diagonals())
		resultScale = set.outputScale()
	}
	weights := set.inSlot(encodingDeviation, weightScale) * math.Sqrt(float64(g.in)) * magnitude
	rescaling := set.inSlot(set.rescalingDeviation(), resultScale)
	return floats.Norm([]float64{babies, weights, rescaling}, 2)
}

func (a *analysis) addPolynomial(layer int, set *parameterSet, g geometry, coefficients []float64) {
	series := newSeries(coefficients, g.depth)
	// The primes lie just below the scale, so no power's scale falls below it. A quotient's can,
	// by a few percent.
	step := 1.1 * set.inSlot(set.rescalingDeviation(), set.scale())

	// The plan's own bound covers the argument's real error. Its last rescaling left an imaginary one.
	worst := powerErrors{step: tail * step, known: map[int]float64{1: tail * step}}
	_, a.bounds[layer].Polynomial = worst.of(series)

	typical := powerErrors{step: step, known: map[int]float64{1: 0}}
	_, added := typical.of(series)
	a.deviation = math.Hypot(slope(coefficients)*a.deviation, added)
}

// powerErrors follows [powers.get] and [series.evaluate], with an error of step from each rescaling.
type powerErrors struct {
	step  float64
	known map[int]float64
}

func (p powerErrors) power(k int) float64 {
	if known, ok := p.known[k]; ok || k == 0 {
		return known
	}
	a, b := factors(k)
	x, y := p.power(a), p.power(b)
	p.known[k] = 2*(x+y+x*y) + p.power(a-b) + p.step
	return p.known[k]
}

// of returns bounds on a series' value in [-1, 1], and on its error.
func (p powerErrors) of(s *series) (magnitude, err float64) {
	magnitude = math.Abs(s.constant)
	err = p.step // which far exceeds the rounding of all coefficients
	for _, term := range s.terms {
		magnitude += math.Abs(term.coefficient)
		err += math.Abs(term.coefficient) * p.power(term.k)
	}
	for _, product := range s.products {
		quotient, quotientErr := p.of(product.quotient)
		magnitude += quotient
		err += quotientErr + (quotient+quotientErr)*p.power(product.k)
	}
	return magnitude, err
}

// slope bounds a polynomial's derivative in [-1, 1], by the derivative's coefficients.
func slope(coefficients []float64) float64 {
	derivative := make([]float64, len(coefficients)+1)
	for k, c := range slices.Backward(coefficients[1:]) {
		derivative[k] = derivative[k+2] + 2*float64(k+1)*c
	}
	derivative[0] /= 2
	return floats.Norm(derivative, 1)
}

// largestNorm returns the largest p-norm of a row.
func largestNorm(rows [][]float64, p float64) (largest float64) {
	for _, row := range rows {
		largest = max(largest, floats.Norm(row, p))
	}
	return largest
}
