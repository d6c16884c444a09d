package model_test

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/argos/argos/fhe/internal/model"
	"github.com/argos/argos/fhe/internal/model/modeltest"
	"github.com/argos/argos/internal/data/dataset"
)

func plans() map[string]*model.Plan {
	return map[string]*model.Plan{
		"linear":  modeltest.Linear(3, 1),
		"network": modeltest.Network([]int{3, 4, 2}, 7),
		"deep":    modeltest.Network([]int{3, 4, 3, 2}, 15),
		"trees":   modeltest.Forest(3, 2, 4),
	}
}

func load(file []byte) (*model.Plan, error) {
	r, err := dataset.NewReader(bytes.NewReader(file))
	if err != nil {
		return nil, err
	}
	plan, _, err := model.Load(r)
	return plan, err
}

func noiseless(plan *model.Plan) []model.Noise { return make([]model.Noise, len(plan.Layers)) }

func TestAPlanIsReadAsItWasWritten(t *testing.T) {
	t.Parallel()
	for name, want := range plans() {
		got, err := load(modeltest.File(t, want))
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if diff := cmp.Diff(want, got, cmp.AllowUnexported(model.Plan{})); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
		if err := got.Check(noiseless(got)); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestCheckRefusesAPlanThatCouldOverflow(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		plan   string
		change func(*model.Plan, []model.Noise)
		want   string
	}{
		{"linear", func(p *model.Plan, _ []model.Noise) { p.Layers[0].Weights[0][1] = 1.1 }, "layer 1 could overflow"},
		{"linear", func(p *model.Plan, _ []model.Noise) { p.Layers[0].Bias[0] = -1 }, "layer 1 could overflow"},
		{"linear", func(_ *model.Plan, n []model.Noise) { n[0].Input = 0.5 }, "layer 1 could overflow"},
		{"network", func(p *model.Plan, _ []model.Noise) { p.Layers[0].Bias[3] = 1 }, "layer 1 could overflow"},
		{"network", func(p *model.Plan, _ []model.Noise) { p.Layers[0].Polynomial[7] = 2 }, "layer 2 could overflow"},
		{"network", func(p *model.Plan, _ []model.Noise) { p.Layers[0].Polynomial[7] = 17 }, "beyond ±16"},
		{"network", func(_ *model.Plan, n []model.Noise) { n[0].Polynomial = 1 }, "layer 2 could overflow"},
		{"network", func(p *model.Plan, _ []model.Noise) { p.MaxError = 0.01 }, "promises an error of at most 0.01"},
		{"deep", func(_ *model.Plan, n []model.Noise) { n[1].Product = 0.1 }, "layer 2 could overflow"},
		{"deep", func(p *model.Plan, _ []model.Noise) { p.Layers[2].Weights[1][0] = 9 }, "layer 3 could overflow"},
		{"trees", func(_ *model.Plan, n []model.Noise) { n[0].Product = 0.01 }, "layer 1 could overflow"},
		{"trees", func(p *model.Plan, _ []model.Noise) { p.Layers[1].Bias[0] = 0.9 }, "layer 2 could overflow"},
	} {
		plan := plans()[c.plan]
		noise := noiseless(plan)
		c.change(plan, noise)
		if err := plan.Check(noise); !errors.Is(err, model.ErrInvalid) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.plan, err, c.want)
		}
	}
}

// exactOutputs runs a network with its activations in place of their polynomials.
func exactOutputs(plan *model.Plan, values []float64) []float64 {
	for _, layer := range plan.Layers {
		step := model.Plan{Layers: []model.Layer{{Weights: layer.Weights, Bias: layer.Bias}}}
		values = step.Run(values)
		for j, value := range values {
			if layer.Polynomial != nil {
				values[j] = layer.Activation.Function.At(layer.Activation.Gain * value)
			}
		}
	}
	return values
}

func TestBoundsHoldForEveryRow(t *testing.T) {
	t.Parallel()
	for _, widths := range [][]int{{2, 1, 1}, {3, 8, 2}, {3, 6, 5, 2}} {
		plan := modeltest.Network(widths, 7)
		reach := model.Reach(plan.Layers)
		bound, err := plan.ErrorBound(noiseless(plan))
		if err != nil {
			t.Fatal(err)
		}
		for _, row := range modeltest.Rows(plan, 2000) {
			for i := range row {
				row[i] = min(max(2*row[i], -1), 1) // half of the values lie on a face of the cube
			}
			outputs := plan.Run(row)
			exact := plan.Unscale(exactOutputs(plan, row))
			for j, score := range plan.Unscale(outputs) {
				if outputs[j] < reach[j].Low || outputs[j] > reach[j].High || math.Abs(score-exact[j]) > bound {
					t.Fatalf("%v: %v gives %v, beyond %v or the error %v", widths, row, outputs[j], reach[j], bound)
				}
			}
		}
	}
}

func TestFeaturesClipWhatIsOutside(t *testing.T) {
	t.Parallel()
	spec := model.Spec{Family: model.Linear, Inputs: slices.Repeat([]model.Input{{Range: model.Range{High: 4}}}, 4)}
	features, outside := spec.Features([]float64{1, 4, 4.5, math.NaN()})
	if !slices.Equal(features, []float64{-0.5, 1, 1, 0}) || !slices.Equal(outside, []int{2, 3}) {
		t.Errorf("got %v, with %v outside", features, outside)
	}
}

func TestLinks(t *testing.T) {
	t.Parallel()
	labels := []model.Label{model.IntegerLabel(0), model.IntegerLabel(1)}
	ln3 := math.Log(3)
	for _, c := range []struct {
		link   model.Link
		scores []float64
		want   model.Prediction
	}{
		{model.Logistic, []float64{ln3}, model.Prediction{Label: &labels[1], Probabilities: []float64{0.25, 0.75}}},
		{model.Logistic, []float64{ln3, 0}, model.Prediction{Label: &labels[0], Probabilities: []float64{0.6, 0.4}}},
		{model.Softmax, []float64{900, 0}, model.Prediction{Label: &labels[0], Probabilities: []float64{1, 0}}},
		{model.Votes, []float64{0.500001}, model.Prediction{Label: &labels[0], Probabilities: []float64{0.5, 0.5}}},
		{model.Votes, []float64{1.00001}, model.Prediction{Label: &labels[1], Probabilities: []float64{0, 1}}},
		{model.Identity, []float64{-2}, model.Prediction{Label: &labels[0], Values: []float64{2, -2}}},
	} {
		if diff := cmp.Diff(c.want, c.link.Apply(c.scores, labels), cmpopts.EquateApprox(0, 2e-6)); diff != "" {
			t.Errorf("link %d of %v:\n%s", c.link, c.scores, diff)
		}
	}
}
