// Package modelbuild compiles a trained model to the plan that an enclave runs. [Compile]
// takes the inputs' names and ranges from a [Sample], and the cheapest polynomials that
// follow the exact model on it. [Recompile] makes the same plan from the model and the
// plan's public spec alone, which ties a commitment to a file.
//
// So a plan must not depend on the processor. Each stored number comes from correctly
// rounded operations, with conversions that keep a compiler from fusing two of them, or
// is rounded far above the error of those that gave it.
package modelbuild

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/argos/argos/fhe/internal/inference"
	"github.com/argos/argos/fhe/internal/model"
	"github.com/argos/argos/fhe/internal/onnx"
	"github.com/argos/argos/internal/base/safetext"
)

// A Result is a plan, and how it did on the sample.
type Result struct {
	Plan      *model.Plan
	Agreement Agreement
	// DropsImputer says that the model fills in missing values, and the plan does not.
	DropsImputer bool
}

// Compile returns a plan that has passed the enclave's check of its bounds. If no plan
// is [Agreement.Close], it returns the closest.
func Compile(m *onnx.Model, sample *Sample) (*Result, error) {
	trial, err := newTrial(m, sample)
	if err != nil {
		return nil, err
	}

	var best *Result
	var refusal error
	for _, degrees := range candidateDegrees[len(m.Layers)-1] {
		plan, err := candidate(m, sample.Inputs, degrees)
		if err != nil {
			refusal = cmp.Or(refusal, err)
			continue
		}
		result := &Result{Plan: plan, Agreement: trial.run(plan), DropsImputer: m.Imputes && len(m.Trees) == 0}
		if result.Agreement.suffices(plan) {
			return result, nil
		}
		if best == nil || result.Agreement.MeanError < best.Agreement.MeanError {
			best = result
		}
	}
	if best == nil {
		return nil, refusal
	}
	return best, nil
}

// candidateDegrees lists, by the number of hidden layers, the degrees to try, cheapest
// first. Each is the most that its number of levels allows.
var candidateDegrees = [model.MaxHidden + 1][][]int{
	{nil},
	{{15}, {31}, {63}, {127}, {255}, {511}, {1023}},
	{{31, 31}, {63, 63}, {127, 127}, {255, 255}, {127, 511}},
}

func candidate(m *onnx.Model, inputs []model.Input, degrees []int) (*model.Plan, error) {
	plan, err := lower(m, inputs, degrees)
	if err != nil {
		return nil, err
	}
	if plan.Deviation, err = inference.Deviation(plan); err != nil {
		return nil, err
	}
	noise, err := inference.Noise(plan)
	if err != nil {
		return nil, err
	}
	bound, err := plan.ErrorBound(noise)
	if err != nil {
		return nil, err
	}
	// The margin covers another processor's rounding, when the enclave works it out again.
	plan.MaxError = roundUp(1.001 * bound)
	return plan, nil
}

// Recompile takes the inputs' names and ranges, the degrees and the bounds on the error
// from a spec, and all else from the model. An error means that the spec is not the model's.
func Recompile(m *onnx.Model, spec *model.Spec) (*model.Plan, error) {
	var degrees []int
	if spec.Family == model.Network {
		for _, shape := range spec.Hidden {
			degrees = append(degrees, shape.Degree)
		}
	}
	if familyOf(m) != spec.Family || len(m.Inputs) != len(spec.Inputs) || len(m.Layers) != len(degrees)+1 {
		return nil, errors.New("it has other inputs or layers")
	}
	isGiven := func(candidate []int) bool { return slices.Equal(candidate, degrees) }
	if !slices.ContainsFunc(candidateDegrees[len(degrees)], isGiven) {
		return nil, fmt.Errorf("its polynomials have the degrees %v, which no build chooses", degrees)
	}

	plan, err := lower(m, spec.Inputs, degrees)
	if err != nil {
		return nil, err
	}
	plan.MaxError = spec.MaxError
	plan.Deviation = spec.Deviation
	return plan, nil
}

func familyOf(m *onnx.Model) model.Family {
	switch {
	case len(m.Trees) > 0:
		return model.Trees
	case len(m.Layers) > 1:
		return model.Network
	}
	return model.Linear
}

// lower returns a valid plan that lacks its MaxError and Deviation.
func lower(m *onnx.Model, inputs []model.Input, degrees []int) (*model.Plan, error) {
	if err := checkOrder(m, inputs); err != nil {
		return nil, err
	}
	spec := model.Spec{Family: familyOf(m), Inputs: slices.Clone(inputs), Link: m.Link, Labels: m.Labels}
	if spec.Family == model.Trees {
		return lowerTrees(m, spec)
	}
	return lowerLayers(m, spec, degrees)
}

// checkOrder lets inputs be renamed, but not take each other's names.
func checkOrder(m *onnx.Model, inputs []model.Input) error {
	positions := map[string]int{}
	for i, name := range m.Inputs {
		positions[safetext.Loose(name)] = i
	}
	for i, input := range inputs {
		name := safetext.Loose(input.Name)
		if own, named := positions[name]; named && name != "" && safetext.Loose(m.Inputs[i]) != name {
			return fmt.Errorf("%w: %q is given as input %d, and the model has it as input %d",
				ErrColumns, input.Name, i+1, own+1)
		}
	}
	return nil
}
