package model

import (
	"math"
	"slices"
)

// countSpan is how much of [-1, 1] the counts of failed tests take. The rest is for noise.
const countSpan = 1 - 0x1p-10

// A Tree is a leaf, which has Values, or else a test of one feature.
type Tree struct {
	Feature    int
	Pass, Fail *Tree
	// Values has a term for each of the plan's outputs.
	Values []float64
}

func (t *Tree) isLeaf() bool { return t.Pass == nil }

// Measure returns the number of leaves of some trees, and the depth of the deepest.
func Measure(trees ...*Tree) Shape {
	var shape Shape
	for _, tree := range trees {
		if tree.isLeaf() {
			shape.Width++
			continue
		}
		below := Measure(tree.Pass, tree.Fail)
		shape.Width += below.Width
		shape.Degree = max(shape.Degree, below.Degree+1)
	}
	return shape
}

// Reach returns the range of an output over the tree's leaves.
func (t *Tree) Reach(output int) Range {
	if t.isLeaf() {
		return Range{Low: t.Values[output], High: t.Values[output]}
	}
	pass, fail := t.Pass.Reach(output), t.Fail.Reach(output)
	return Range{Low: min(pass.Low, fail.Low), High: max(pass.High, fail.High)}
}

// NewForest returns the plan that sums the leaves that a row reaches. The spec must be
// valid, and describe the trees.
//
// The first layer counts the tests that a row fails on the way to each leaf. Its
// polynomial is 1 at the count 0, and 0 at the others. The second layer sums the values.
func NewForest(spec Spec, trees []*Tree) *Plan {
	depth := spec.Hidden[0].Degree
	l := lowering{
		features: spec.featureCount(),
		depth:    depth,
		count:    Layer{Polynomial: leafPolynomial(depth)},
		sum:      Layer{Weights: make([][]float64, len(spec.Scores)), Bias: make([]float64, len(spec.Scores))},
		centers:  make([]float64, len(spec.Scores)),
	}
	for _, tree := range trees {
		for output := range l.centers {
			l.centers[output] = tree.Reach(output).Center()
			l.sum.Bias[output] += l.centers[output]
		}
		l.walk(tree, nil)
	}
	return &Plan{Spec: spec, Layers: []Layer{l.count, l.sum}, forest: trees}
}

// A lowering turns trees into two layers.
type lowering struct {
	features, depth int
	count, sum      Layer
	// centers are taken out of the current tree's leaves and put in the bias, since
	// smaller weights pass on less noise.
	centers []float64
}

// A turn is one test on the way to a leaf, and the outcome that leads there.
type turn struct {
	feature int
	pass    bool
}

func (l *lowering) walk(t *Tree, path []turn) {
	if t.isLeaf() {
		l.addLeaf(t.Values, path)
		return
	}
	l.walk(t.Pass, append(slices.Clip(path), turn{feature: t.Feature, pass: true}))
	l.walk(t.Fail, append(slices.Clip(path), turn{feature: t.Feature}))
}

func (l *lowering) addLeaf(values []float64, path []turn) {
	step := 2 * countSpan / float64(l.depth)
	row := make([]float64, l.features)
	var failed int // if every feature is 0
	for _, turn := range path {
		if turn.pass {
			failed++
			row[turn.feature] -= step
		} else {
			row[turn.feature] += step
		}
	}
	l.count.Weights = append(l.count.Weights, row)
	l.count.Bias = append(l.count.Bias, countPoint(failed, l.depth))

	for output, value := range values {
		l.sum.Weights[output] = append(l.sum.Weights[output], value-l.centers[output])
	}
}

// countPoint is where a count of failed tests, from 0 to depth, lies in [-1, 1].
func countPoint(count, depth int) float64 {
	return countSpan * (2*float64(count)/float64(depth) - 1)
}

// leafPolynomial is Π (1 − count/k) for k from 1 to depth. It stays within ±1 between
// the counts too, so its Chebyshev coefficients are small at any depth.
func leafPolynomial(depth int) []float64 {
	at := func(t float64) float64 {
		count := (t/countSpan + 1) * float64(depth) / 2
		product := 1.0
		for k := 1; k <= depth; k++ {
			product *= 1 - count/float64(k)
		}
		return product
	}
	return chebyshevSeries(at, depth, depth+1)
}

// leafDeviation is the most that a series misses leafPolynomial's values by, at any count.
func leafDeviation(series []float64) float64 {
	depth := len(series) - 1
	deviation := math.Abs(evaluate(series, countPoint(0, depth)) - 1)
	for count := 1; count <= depth; count++ {
		deviation = max(deviation, math.Abs(evaluate(series, countPoint(count, depth))))
	}
	return deviation
}
