package fhe

import (
	"encoding/json"
	"fmt"
	"math"

	"github.com/argos/argos/fhe/internal/model"
	"github.com/argos/argos/transcript"
	"github.com/argos/argos/verifier"
)

// Predictions are a model's verified answers.
type Predictions struct {
	// Rows has an answer for each row.
	Rows []Prediction
	// Labels are a classifier's classes, in the model's order. A regressor has none.
	Labels []Label
	// Clipped lists the values that [Clip] has changed.
	Clipped []RangeError
	// Bound is the most by which a score can differ from the exact model's. The scores are a
	// regressor's values, a forest's probabilities, and otherwise logits. For a network it is
	// far above the usual error.
	Bound float64

	Receipt *transcript.Receipt
	Verdict *verifier.Verdict
}

// A Prediction is the answer for one row.
type Prediction struct {
	// Label is nil for a regressor.
	Label *Label
	// Probabilities follow the order of [Predictions.Labels].
	Probabilities []float64
	// Values are a regressor's results, or the scores of a classifier that has no probabilities.
	Values []float64
}

// MarshalJSON writes a classifier's "label" with its "probabilities" or "scores", and a
// regressor's "value" or, if it has several, "values".
func (p Prediction) MarshalJSON() ([]byte, error) {
	object := struct {
		Label         *Label    `json:"label,omitempty"`
		Probabilities []float64 `json:"probabilities,omitempty"`
		Scores        []float64 `json:"scores,omitempty"`
		Value         *float64  `json:"value,omitempty"`
		Values        []float64 `json:"values,omitempty"`
	}{Label: p.Label, Probabilities: p.Probabilities}

	switch {
	case p.Label != nil:
		object.Scores = p.Values
	case len(p.Values) == 1:
		object.Value = &p.Values[0]
	default:
		object.Values = p.Values
	}
	return json.Marshal(object)
}

// A Label names a class. Labels can be compared with ==.
type Label struct{ label model.Label }

// String returns a text as it is, and a number or a Boolean as JSON writes it.
func (l Label) String() string { return l.label.String() }

// IsText reports whether the model gives its classes as text.
func (l Label) IsText() bool { return l.label.Type == model.Text }

// MarshalJSON keeps the type that the label has in the model.
func (l Label) MarshalJSON() ([]byte, error) { return l.label.MarshalJSON() }

// A RangeError is a value that is missing, or outside the range that the model was built for.
// Trees have no ranges, and their own rules for missing values.
type RangeError struct {
	Row              int // from 0
	Input            string
	Value, Low, High float64
}

// Missing reports whether the row has no value for the input.
func (e *RangeError) Missing() bool { return math.IsNaN(e.Value) }

func (e *RangeError) Error() string {
	if e.Missing() {
		return fmt.Sprintf("row %d: %q is missing, and the model needs it", e.Row+1, e.Input)
	}
	return fmt.Sprintf("row %d: %q is %v, outside the model's range %v:%v", e.Row+1, e.Input, e.Value, e.Low, e.High)
}

func newPredictions(spec *model.Spec, rows, scores [][]float64) *Predictions {
	result := &Predictions{Bound: spec.MaxError}
	for _, label := range spec.Labels {
		result.Labels = append(result.Labels, Label{label})
	}
	for k, row := range rows {
		answer := spec.Predict(scores[k])
		prediction := Prediction{Probabilities: answer.Probabilities, Values: answer.Values}
		if answer.Label != nil {
			prediction.Label = &Label{*answer.Label}
		}
		result.Rows = append(result.Rows, prediction)

		_, outside := spec.Features(row)
		for _, i := range outside {
			input := spec.Inputs[i]
			result.Clipped = append(result.Clipped,
				RangeError{Row: k, Input: input.Name, Value: row[i], Low: input.Range.Low, High: input.Range.High})
		}
	}
	return result
}
