package model

import (
	"math"
	"slices"
)

const (
	// rounding covers the floating-point error of one step of these bounds.
	rounding = 0x1p-32
	// maxEntry bounds each weight and bias, and the sum of a polynomial's coefficients.
	// Larger ones might cancel in a result, and still overflow on the way there.
	maxEntry = 16
)

// Check refuses a plan that could overflow, or whose MaxError is not true. noise has an
// entry for each layer.
func (p *Plan) Check(noise []Noise) error {
	bound, err := p.ErrorBound(noise)
	if err != nil {
		return err
	}
	if !(bound <= p.MaxError) {
		return invalid("its header promises an error of at most %.3g, and it could be %.3g", p.MaxError, bound)
	}
	return nil
}

// ErrorBound proves that every result of a matrix stays in [-1, 1], for all rows and with
// noise. It returns how far a score can then be from the one that exact activations give.
func (p *Plan) ErrorBound(noise []Noise) (float64, error) {
	for i, layer := range p.Layers {
		if !layer.hasSmallEntries() {
			return 0, invalid("layer %d could overflow: it has a number beyond ±%d", i+1, maxEntry)
		}
	}

	var results [][]bound
	if p.Family == Trees {
		results = boundForest(p, noise)
	} else {
		results = boundLayers(p.Layers, noise)
	}
	for i, layer := range results {
		if slices.ContainsFunc(layer, bound.overflows) {
			return 0, invalid("layer %d could overflow: a result can leave [-1, 1]", i+1)
		}
	}

	var worst float64
	for i, output := range results[len(results)-1] {
		worst = max(worst, output.error*p.Scores[i].Radius())
	}
	return worst, nil
}

// Reach returns the range of each result of the last layer's matrix, for all features
// and without noise. It holds if the layers before it keep their results in [-1, 1].
func Reach(layers []Layer) []Range {
	results := boundLayers(layers, make([]Noise, len(layers)))
	var ranges []Range
	for _, result := range results[len(results)-1] {
		ranges = append(ranges, result.reach)
	}
	return ranges
}

func (l Layer) hasSmallEntries() bool {
	large := func(entry float64) bool { return !(math.Abs(entry) <= maxEntry) }
	hasLarge := func(row []float64) bool { return slices.ContainsFunc(row, large) }
	return !slices.ContainsFunc(l.Weights, hasLarge) && !hasLarge(l.Bias) && !large(norm(l.Polynomial))
}

// A bound holds for one result of a matrix, as it is computed.
type bound struct {
	reach Range
	// error is its greatest distance from the exact result.
	error float64
}

func (b bound) overflows() bool { return !(-1 <= b.reach.Low && b.reach.High <= 1) }

// A form is an interval that remembers where its width came from, as in affine
// arithmetic: center + Σ terms[i]·u_i ± slack, for unknowns u_i in [-1, 1] that all
// forms share. Terms of opposite sign then cancel in the next matrix.
type form struct {
	center float64
	terms  []float64
	slack  float64
	error  float64 // as in a bound
}

func (f form) bound() bound {
	radius := norm(f.terms) + f.slack
	return bound{reach: Range{Low: f.center - radius, High: f.center + radius}, error: f.error}
}

// boundLayers bounds the results of each matrix of a linear model or a network.
func boundLayers(layers []Layer, noise []Noise) [][]bound {
	results := make([][]bound, len(layers))
	forms := firstProduct(layers[0], noise[0])
	for i, layer := range layers {
		if i > 0 {
			forms = product(layer, forms, noise[i])
		}
		for _, f := range forms {
			results[i] = append(results[i], f.bound())
		}
		if i < len(layers)-1 {
			forms = activate(layer, forms, noise[i])
		}
	}
	return results
}

// firstProduct takes the features themselves as the unknowns.
func firstProduct(layer Layer, noise Noise) []form {
	forms := make([]form, len(layer.Weights))
	for j, row := range layer.Weights {
		added := norm(row)*noise.Input + noise.Product + rounding
		forms[j] = form{center: layer.Bias[j], terms: row, slack: added, error: added}
	}
	return forms
}

func product(layer Layer, inputs []form, noise Noise) []form {
	forms := make([]form, len(layer.Weights))
	for j, row := range layer.Weights {
		added := noise.Product + rounding
		f := form{center: layer.Bias[j], terms: make([]float64, len(inputs[0].terms)), slack: added, error: added}
		for i, weight := range row {
			f.center += weight * inputs[i].center
			f.slack += math.Abs(weight) * inputs[i].slack
			f.error += math.Abs(weight) * inputs[i].error
			for k, term := range inputs[i].terms {
				f.terms[k] += weight * term
			}
		}
		forms[j] = f
	}
	return forms
}

// activate follows the polynomial's trend, and gives each neuron a new unknown for the rest.
func activate(layer Layer, inputs []form, noise Noise) []form {
	e := enclose(layer.Polynomial, layer.Activation)
	forms := make([]form, len(inputs))
	for j, input := range inputs {
		terms := make([]float64, len(input.terms)+len(inputs))
		for k, term := range input.terms {
			terms[k] = e.trend * term
		}
		terms[len(input.terms)+j] = e.remainder.Radius() + e.trend*input.slack + noise.Polynomial
		forms[j] = form{
			center: e.trend*input.center + e.remainder.Center(),
			terms:  terms,
			error:  layer.Activation.maxSlope()*input.error + e.deviation + noise.Polynomial,
		}
	}
	return forms
}

// boundForest relies on what [NewForest] makes true: each count is a whole number up
// to the depth, and in each tree exactly one is zero.
func boundForest(p *Plan, noise []Noise) [][]bound {
	count, sum := p.Layers[0], p.Layers[1]
	countError := 2*noise[0].Input + noise[0].Product + rounding // a row's weights sum to less than 2
	counts := bound{reach: Range{Low: -countSpan - countError, High: countSpan + countError}, error: countError}
	leafError := leafDeviation(count.Polynomial) + steepness(count.Polynomial)*countError + noise[0].Polynomial

	outputs := make([]bound, len(sum.Weights))
	for j, row := range sum.Weights {
		added := norm(row)*leafError + noise[1].Product + rounding
		radius := added
		for _, tree := range p.forest {
			radius += tree.Reach(j).Radius()
		}
		outputs[j] = bound{reach: Range{Low: sum.Bias[j] - radius, High: sum.Bias[j] + radius}, error: added}
	}
	return [][]bound{{counts}, outputs}
}

func norm(values []float64) float64 {
	var sum float64
	for _, value := range values {
		sum += math.Abs(value)
	}
	return sum
}
