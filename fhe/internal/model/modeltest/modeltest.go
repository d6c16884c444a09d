// Package modeltest makes plans with seeded random weights, for tests. Their inputs are
// x0, x1, ... in [-1, 1], and their MaxError is generous.
package modeltest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/argos/argos/fhe/internal/model"
	"github.com/argos/argos/internal/data/dataset"
)

const (
	scoreRadius = 32
	// fill is how much of [-1, 1] a matrix's results can take.
	fill = 0.95
)

// Linear returns a classifier, which is binary if it has one output.
func Linear(inputs, outputs int) *model.Plan { return Network([]int{inputs, outputs}, 0) }

// Network returns a classifier with ReLU. widths has the inputs, each hidden layer and
// the outputs.
func Network(widths []int, degree int) *model.Plan {
	random := rand.New(rand.NewPCG(1, 2))
	last := len(widths) - 1
	plan := &model.Plan{Spec: classifier(model.Linear, widths[0], widths[last])}
	for i := range last {
		plan.Layers = append(plan.Layers, randomLayer(random, widths[i], widths[i+1]))
		layer := &plan.Layers[i]
		for j, r := range model.Reach(plan.Layers) {
			shrink := fill / max(-r.Low, r.High)
			layer.Bias[j] *= shrink
			for k := range layer.Weights[j] {
				layer.Weights[j][k] *= shrink
			}
		}
		if i < last-1 {
			layer.Activation = model.Activation{Function: model.ReLU, Gain: 1}
			layer.Polynomial = layer.Activation.Approximate(degree)
			plan.Family = model.Network
			plan.Hidden = append(plan.Hidden, model.Shape{Width: widths[i+1], Degree: degree})
		}
	}
	return plan
}

func randomLayer(random *rand.Rand, inputs, outputs int) model.Layer {
	layer := model.Layer{Bias: randomValues(random, outputs, 1)}
	for range outputs {
		layer.Weights = append(layer.Weights, randomValues(random, inputs, 1))
	}
	return layer
}

func randomValues(random *rand.Rand, count int, radius float64) []float64 {
	values := make([]float64, count)
	for i := range values {
		values[i] = radius * (2*random.Float64() - 1)
	}
	return values
}

// Forest returns a binary classifier of boosted trees, with four cuts for each input.
// Each tree has one path of the full depth, and about depth²/2 leaves.
func Forest(inputs, trees, depth int) *model.Plan {
	random := rand.New(rand.NewPCG(3, 4))
	cuts := []model.Cut{{Threshold: -0.6}, {Threshold: -0.2, Missing: true}, {Threshold: 0.2}, {Threshold: 0.6}}
	spec := classifier(model.Trees, inputs, 1)
	for i, input := range spec.Inputs {
		spec.Inputs[i] = model.Input{Name: input.Name, Cuts: cuts}
	}

	var grow func(depth int) *model.Tree
	grow = func(depth int) *model.Tree {
		if depth == 0 {
			return &model.Tree{Values: randomValues(random, 1, fill/float64(trees))}
		}
		sides := []*model.Tree{grow(depth - 1), grow(int(math.Log2(float64(depth))))}
		deep := random.IntN(2)
		return &model.Tree{Feature: random.IntN(inputs * len(cuts)), Pass: sides[deep], Fail: sides[1-deep]}
	}
	forest := make([]*model.Tree, trees)
	for i := range forest {
		forest[i] = grow(depth)
	}
	spec.Trees = trees
	spec.Hidden = []model.Shape{model.Measure(forest...)}
	return model.NewForest(spec, forest)
}

func classifier(family model.Family, inputs, outputs int) model.Spec {
	spec := model.Spec{Family: family, Link: model.Softmax, MaxError: scoreRadius}
	if outputs == 1 {
		spec.Link = model.Logistic
	}
	for i := range inputs {
		spec.Inputs = append(spec.Inputs, model.Input{Name: fmt.Sprint("x", i), Range: model.Range{Low: -1, High: 1}})
	}
	for range outputs {
		spec.Scores = append(spec.Scores, model.Range{Low: -scoreRadius, High: scoreRadius})
	}
	for i := range max(outputs, 2) {
		spec.Labels = append(spec.Labels, model.IntegerLabel(int64(i)))
	}
	return spec
}

// Rows returns seeded rows within a plan's ranges.
func Rows(plan *model.Plan, count int) [][]float64 {
	random := rand.New(rand.NewPCG(5, 6))
	rows := make([][]float64, count)
	for i := range rows {
		rows[i] = randomValues(random, len(plan.Inputs), 1)
	}
	return rows
}

// File returns the plan's dataset, as it is.
func File(t testing.TB, plan *model.Plan) []byte {
	t.Helper()
	var file dataset.Buffer
	if _, err := plan.Write(&file, dataset.Salt{1}); err != nil {
		t.Fatal(err)
	}
	return file
}
