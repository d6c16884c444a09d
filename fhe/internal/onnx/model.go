// Package onnx reads a trained model from an ONNX file. [Read] follows one row through
// the graph, and reduces its operators to a [Model]: trees or dense layers, and a last
// step. [Model.Predict] is the exact answer that a compiled plan is measured against.
//
// A graph that does not reduce to that is refused with the reason, as is any operator or
// attribute that is not understood. The package runs outside the enclave.
package onnx

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/argos/argos/fhe/internal/model"
)

const maxFileSize = 128 << 20

// Faults that a user can mend in the export. Errors wrap them.
var (
	ErrNotONNX      = errors.New("it is not an ONNX model, or it is damaged")
	ErrExternalData = errors.New("keeps its values in another file, as external data")
	ErrUnsupported  = errors.New("not supported")
)

// A Model maps a row through its Trees, if it has any, and then through its Layers.
type Model struct {
	// Inputs has an entry for each value of a row. It is a name if the graph has an
	// input for that value alone, as one exported from a data frame does, and else "".
	Inputs []string
	// Imputes says that the graph fills in missing values. Trees follow that, and Layers do not.
	Imputes bool
	// Trees are summed. A model with trees has exactly one layer.
	Trees  []*Tree
	Layers []Layer
	Link   model.Link
	// Labels is empty for a regressor.
	Labels []model.Label
}

// A Layer maps x to Function(Weights·x + Bias). The last has no Function.
type Layer struct {
	Weights  [][]float64
	Bias     []float64
	Function model.Function
}

// A Tree is a leaf, which has Values, or else a Test.
type Tree struct {
	Test       Test
	Pass, Fail *Tree
	Values     []float64
}

// Read reads a whole file.
func Read(file io.Reader) (*Model, error) {
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("the limit for a model is %d MiB", maxFileSize>>20)
	}
	g, err := decodeModel(data)
	if err != nil {
		return nil, err
	}
	return trace(g)
}

// Predict returns the model's answer for a row.
func (m *Model) Predict(row []float64) model.Prediction { return m.Link.Apply(m.Scores(row), m.Labels) }

// Scores evaluates all but the last step. Trees compare in the graph's own precision,
// and the rest is in float64.
func (m *Model) Scores(row []float64) []float64 {
	values := row
	if len(m.Trees) > 0 {
		values = m.sumLeaves(row)
	}
	for _, layer := range m.Layers {
		values = layer.apply(values)
	}
	return values
}

func (m *Model) sumLeaves(row []float64) []float64 {
	sum := make([]float64, len(m.Layers[0].Weights[0]))
	for _, t := range m.Trees {
		for t.Values == nil {
			if t.Test.Passes(row[t.Test.Input]) {
				t = t.Pass
			} else {
				t = t.Fail
			}
		}
		for i, value := range t.Values {
			sum[i] += value
		}
	}
	return sum
}

func (l Layer) apply(values []float64) []float64 {
	results := slices.Clone(l.Bias)
	for j, row := range l.Weights {
		for i, weight := range row {
			results[j] += weight * values[i]
		}
		if l.Function != 0 {
			results[j] = l.Function.At(results[j])
		}
	}
	return results
}
