package modelbuild

import (
	"errors"
	"fmt"
	"slices"

	"github.com/argos/argos/fhe/internal/model"
	"github.com/argos/argos/fhe/internal/onnx"
)

// ErrWideRanges is wrapped by the error for an activation that no polynomial can follow.
var ErrWideRanges = errors.New("its inputs' ranges are too wide for its weights")

// fills has the part of [-1, 1] that the results of a matrix may take without noise, by
// the number of polynomials before it. The rest is for the bound on their noise.
var fills = [model.MaxHidden + 1]float64{0.98, 0.8, 0.5}

// Floors on the scale of a neuron. The first is for one that training has emptied. The
// second keeps a smooth activation's results from being so small that the next weights are large.
const (
	leastReLUScale = 1e-12
	leastGain      = 2
)

// lowerLayers scales a linear model or a network, one layer after the other. A value of
// the plan, v, stands for the model's center + radius·v.
func lowerLayers(m *onnx.Model, spec model.Spec, degrees []int) (*model.Plan, error) {
	plan := &model.Plan{Spec: spec}
	var units []model.Range
	for _, input := range spec.Inputs {
		units = append(units, input.Range)
	}

	for i, exact := range m.Layers {
		plan.Layers = append(plan.Layers, substitute(exact, units))
		layer := &plan.Layers[i]
		reach := model.Reach(plan.Layers)
		if i == len(degrees) {
			plan.Scores = scaleOutputs(layer, reach, fills[i])
			break
		}

		units = scaleNeurons(layer, exact.Function, reach, fills[i])
		if gain := layer.Activation.Gain; !(gain <= model.MaxGain) {
			return nil, fmt.Errorf("%w: a neuron of layer %d can reach %.2g, and the limit is %d",
				ErrWideRanges, i+1, gain, model.MaxGain)
		}
		layer.Polynomial = layer.Activation.Approximate(degrees[i])
		plan.Hidden = append(plan.Hidden, model.Shape{Width: len(reach), Degree: degrees[i]})
	}
	return plan, plan.Validate()
}

// substitute rewrites a layer for inputs that are mapped from their units to [-1, 1].
func substitute(exact onnx.Layer, units []model.Range) model.Layer {
	layer := model.Layer{Bias: slices.Clone(exact.Bias)}
	for j, weights := range exact.Weights {
		row := make([]float64, len(weights))
		for i, weight := range weights {
			row[i] = weight * units[i].Radius()
			layer.Bias[j] += float64(weight * units[i].Center())
		}
		layer.Weights = append(layer.Weights, row)
	}
	return layer
}

// scaleNeurons brings a hidden layer's results into [-1, 1], and returns the units of its
// activations. ReLU commutes with scaling, so each neuron gets a scale of its own. The other
// functions share one polynomial, and so the scale of the widest neuron.
func scaleNeurons(layer *model.Layer, function model.Function, reach []model.Range, fill float64) []model.Range {
	scales := make([]float64, len(reach))
	for j, r := range reach {
		scales[j] = roundUp(max(-r.Low, r.High, leastReLUScale) * slack / fill)
	}
	layer.Activation = model.Activation{Function: function, Gain: 1}
	if function != model.ReLU {
		layer.Activation.Gain = max(slices.Max(scales), leastGain)
		scales = slices.Repeat([]float64{layer.Activation.Gain}, len(scales))
	}

	units := make([]model.Range, len(reach))
	for j, scale := range scales {
		rescale(layer, j, model.Range{Low: -scale, High: scale})
		radius := scale / layer.Activation.Gain
		units[j] = model.Range{Low: -radius, High: radius}
	}
	return units
}

func scaleOutputs(layer *model.Layer, reach []model.Range, fill float64) []model.Range {
	scores := make([]model.Range, len(reach))
	for j, r := range reach {
		scores[j] = scoreRange(r, fill)
		rescale(layer, j, scores[j])
	}
	return scores
}

// rescale maps a layer's result j from a range to [-1, 1].
func rescale(layer *model.Layer, j int, from model.Range) {
	for i := range layer.Weights[j] {
		layer.Weights[j][i] /= from.Radius()
	}
	layer.Bias[j] = (layer.Bias[j] - from.Center()) / from.Radius()
}
