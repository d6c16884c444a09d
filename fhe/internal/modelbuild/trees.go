package modelbuild

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/argos/argos/fhe/internal/model"
	"github.com/argos/argos/fhe/internal/onnx"
)

// treeFill is the part of [-1, 1] that the sum of the leaves may take. The rest is for noise.
const treeFill = 0.9

// ErrManyLeaves is wrapped by the error for trees that no ciphertext holds.
var ErrManyLeaves = errors.New("its trees are too large")

// A split is a cut of one input.
type split struct {
	input int
	cut   model.Cut
}

// A forest turns a model's trees into a plan's.
type forest struct {
	// output maps the sum of the leaves to the scores.
	output onnx.Layer
	// tests has the nodes that make each split. They learn their feature once all are known.
	tests map[split][]*model.Tree
	trees []*model.Tree
	// offsets is what the scores have beside the trees.
	offsets []float64
}

func lowerTrees(m *onnx.Model, spec model.Spec) (*model.Plan, error) {
	f := &forest{output: m.Layers[0], tests: make(map[split][]*model.Tree), offsets: slices.Clone(m.Layers[0].Bias)}
	for _, tree := range m.Trees {
		f.add(f.convert(tree))
	}
	if len(f.trees) == 0 {
		return nil, errors.New("its trees test no input, so it gives every row the same answer")
	}

	shape := model.Measure(f.trees...)
	weights := shape.Width * (len(f.tests) + len(f.offsets))
	if shape.Width > model.MaxWidth || weights > model.MaxWeights {
		return nil, fmt.Errorf("%w: they have %d leaves and %d cut points; "+
			"the limits are %d leaves, and %d for leaves times cut points",
			ErrManyLeaves, shape.Width, len(f.tests), model.MaxWidth, model.MaxWeights)
	}
	spec.Trees = len(f.trees)
	spec.Hidden = []model.Shape{shape}
	f.numberFeatures(spec.Inputs)
	spec.Scores = f.scale()
	if err := spec.Validate(); err != nil {
		return nil, err
	}
	return model.NewForest(spec, f.trees), nil
}

// add keeps a tree, or only the values of one that is a single leaf.
func (f *forest) add(tree *model.Tree) {
	if tree.Values == nil {
		f.trees = append(f.trees, tree)
	}
	for j, value := range tree.Values {
		f.offsets[j] += value
	}
}

func (f *forest) convert(t *onnx.Tree) *model.Tree {
	if t.Values != nil {
		return f.leaf(t.Values)
	}
	cut, lowPasses := findCut(t.Test)
	low, high := t.Pass, t.Fail
	if !lowPasses {
		low, high = high, low
	}
	if cut.Threshold == largestInput && cut.Missing { // every row goes one way
		return f.convert(low)
	}

	node := &model.Tree{Pass: f.convert(low), Fail: f.convert(high)}
	key := split{input: t.Test.Input, cut: cut}
	f.tests[key] = append(f.tests[key], node)
	return node
}

func (f *forest) leaf(values []float64) *model.Tree {
	scores := make([]float64, len(f.offsets))
	for j, weights := range f.output.Weights {
		for i, weight := range weights {
			scores[j] += float64(weight * values[i])
		}
	}
	return &model.Tree{Values: scores}
}

// largestInput is where a graph's float32 inputs end.
const largestInput = math.MaxFloat32

// findCut returns the last double that a test treats as it does the lowest, and whether those
// pass. Searching for it takes in the scalers, the graph's rounding and its kind of comparison.
func findCut(test onnx.Test) (cut model.Cut, lowPasses bool) {
	lowPasses = test.Passes(-largestInput)
	last, beyond := rank(-largestInput), rank(largestInput)+1
	for beyond-last > 1 {
		middle := last + (beyond-last)/2
		if test.Passes(unrank(middle)) == lowPasses {
			last = middle
		} else {
			beyond = middle
		}
	}
	return model.Cut{Threshold: unrank(last) + 0, Missing: test.Passes(math.NaN()) == lowPasses}, lowPasses
}

const signBit = 1 << 63

// rank numbers the doubles in their order.
func rank(x float64) uint64 {
	if math.Signbit(x) {
		return ^math.Float64bits(x)
	}
	return math.Float64bits(x) | signBit
}

func unrank(n uint64) float64 {
	if n&signBit == 0 {
		return math.Float64frombits(^n)
	}
	return math.Float64frombits(n &^ signBit)
}

// numberFeatures gives each input its cuts in order, and each test its position among all.
func (f *forest) numberFeatures(inputs []model.Input) {
	for i, input := range inputs {
		inputs[i] = model.Input{Name: input.Name}
	}
	for feature, s := range slices.SortedFunc(maps.Keys(f.tests), split.compare) {
		inputs[s.input].Cuts = append(inputs[s.input].Cuts, s.cut)
		for _, node := range f.tests[s] {
			node.Feature = feature
		}
	}
}

func (s split) compare(other split) int {
	if s.input != other.input {
		return s.input - other.input
	}
	return s.cut.Compare(other.cut)
}

// scale makes the leaves sum to the plan's outputs, and returns the scores' ranges.
func (f *forest) scale() []model.Range {
	scores := make([]model.Range, len(f.offsets))
	for j, offset := range f.offsets {
		reach := model.Range{Low: offset, High: offset}
		for _, tree := range f.trees {
			r := tree.Reach(j)
			reach.Low += r.Low
			reach.High += r.High
		}
		scores[j] = scoreRange(reach, treeFill)

		shift := offset - scores[j].Center()
		for _, tree := range f.trees {
			scaleLeaves(tree, j, shift, scores[j].Radius())
			shift = 0 // the first tree takes it
		}
	}
	return scores
}

func scaleLeaves(t *model.Tree, output int, shift, radius float64) {
	if t.Values != nil {
		t.Values[output] = (t.Values[output] + shift) / radius
		return
	}
	scaleLeaves(t.Pass, output, shift, radius)
	scaleLeaves(t.Fail, output, shift, radius)
}
