// Package model is a trained model as an enclave runs it. A [Plan] is a chain of
// matrices with a polynomial after each but the last. Its [Spec] is the public part,
// from which a client turns a row into features and the plan's outputs into a prediction.
//
//	row ─Features─▶ features ─Layers─▶ outputs ─Unscale─▶ scores ─Predict─▶ prediction
//
// A plan is scaled so that the features, and every result of a matrix, lie in [-1, 1].
// [Plan.ErrorBound] proves that for all rows. The package reads no user's file, so an
// enclave can link it. docs/spec/models.md specifies the plan and each byte of it.
package model

import (
	"errors"
	"fmt"
)

// Limits of the format. The parameter sets may hold less.
const (
	MaxInputs  = 4096
	MaxOutputs = 1024
	// MaxWidth bounds a model's cut points, its leaves, and the neurons of a layer.
	MaxWidth = 1 << 14
	// MaxWeights bounds the entries of all of a plan's matrices together.
	MaxWeights = 1 << 26
	MaxHidden  = 2
	MaxDegree  = 1023
	MaxDepth   = 63  // tests from a tree's root to a leaf
	MaxName    = 200 // bytes in an input's name or a label
)

// ErrInvalid is wrapped by every error about a plan's bytes, shape or bounds.
var ErrInvalid = errors.New("invalid model")

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...))
}

// A Family is a way to evaluate a model.
type Family uint8

const (
	Linear  Family = 1 + iota // one matrix
	Network                   // one or two hidden layers
	Trees                     // one hidden layer, with a neuron for each leaf
)

func (f Family) String() string {
	switch f {
	case Linear:
		return "linear"
	case Network:
		return "network"
	case Trees:
		return "trees"
	}
	return fmt.Sprintf("family %d", uint8(f))
}

// A Link is the client's last step, from scores to an answer.
type Link uint8

const (
	// Identity leaves the scores as they are: a regressor's values, or the margins
	// of a classifier that gives no probabilities.
	Identity Link = 1 + iota
	// Logistic takes the sigmoid of each score. A classifier with several scores
	// then divides them by their sum.
	Logistic
	// Softmax turns a score for each class into probabilities.
	Softmax
	// Votes means that the scores are probabilities already, as a forest's are.
	Votes
)

// A Spec is all that is public of a model.
type Spec struct {
	Family Family
	Inputs []Input
	// Hidden is empty for a linear model. For trees its one layer has a neuron for
	// each leaf, and the depth of the deepest as its degree.
	Hidden []Shape
	// Trees counts the trees of that family.
	Trees int
	// Scores has the range of each score. The plan's outputs are the scores, each
	// mapped from its range to [-1, 1].
	Scores []Range
	Link   Link
	// Labels are a classifier's classes, and empty for a regressor. With two labels
	// and one score, the score is the second's.
	Labels []Label
	// MaxError bounds the distance of any score from the exact model's, for any row
	// within the ranges, with noise included.
	MaxError float64
	// Deviation is the standard deviation of an output's noise. A client derives from
	// it how long to keep a key.
	Deviation float64
}

// An Input is one column of a row. Trees have its Cuts, and other models its Range.
type Input struct {
	Name  string
	Range Range
	Cuts  []Cut
}

// Names returns the names of some inputs.
func Names(inputs []Input) []string {
	names := make([]string, len(inputs))
	for i, input := range inputs {
		names[i] = input.Name
	}
	return names
}

// A Range is a closed interval.
type Range struct{ Low, High float64 }

// A Cut is a test of one input. Its feature is 1 if the value is at most Threshold,
// and otherwise 0.
type Cut struct {
	Threshold float64
	// Missing is whether a missing value passes the test.
	Missing bool
}

// A Shape is the size of a hidden layer, and the degree of its polynomial.
type Shape struct{ Width, Degree int }

// A Plan is a whole model.
type Plan struct {
	Spec
	// Layers has one entry for each of Hidden, and then one that gives the outputs.
	Layers []Layer

	forest []*Tree // what Layers were derived from, for the family Trees
}

// A Layer maps x to p(Weights·x + Bias).
type Layer struct {
	// Weights has a row for each result. For trees, the first layer's is mostly zero.
	Weights [][]float64
	Bias    []float64
	// Polynomial is p = Σ Polynomial[k]·T_k, in the Chebyshev basis of [-1, 1], with no
	// halving of the first term. It has Degree+1 coefficients, and is nil in the last layer.
	Polynomial []float64
	// Activation is what Polynomial stands for in a network.
	Activation Activation
}

// Noise bounds the errors that encrypted evaluation adds to one layer, in absolute terms.
type Noise struct {
	// Input is on each value that enters the first layer. It is zero in the others.
	Input float64
	// Product is what Weights·x + Bias adds to each result, if x is exact. In the last
	// layer it includes everything up to the client's decoded value.
	Product float64
	// Polynomial is what evaluating p adds, if its argument is exact.
	Polynomial float64
}

// Widths returns the number of features, then of each hidden layer's neurons, and
// last of outputs. Layer i maps Widths[i] values to Widths[i+1].
func (s *Spec) Widths() []int {
	widths := []int{s.featureCount()}
	for _, shape := range s.Hidden {
		widths = append(widths, shape.Width)
	}
	return append(widths, len(s.Scores))
}

func (s *Spec) featureCount() int {
	if s.Family != Trees {
		return len(s.Inputs)
	}
	var cuts int
	for _, input := range s.Inputs {
		cuts += len(input.Cuts)
	}
	return cuts
}

// Center returns the middle of the range.
func (r Range) Center() float64 { return float64(r.Low/2) + float64(r.High/2) }

// Radius returns half of the range's length.
func (r Range) Radius() float64 { return float64(r.High/2) - float64(r.Low/2) }
