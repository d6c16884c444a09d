package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/argos/argos/client"
	"github.com/argos/argos/fhe"
	"github.com/argos/argos/internal/data/table"
)

// modelRows gives a model the rows of a table. It parses only the model's columns.
type modelRows struct {
	reader *table.Reader
	chosen bool // whether the user has listed the columns
	clip   bool

	read *table.Floats
}

func (m *modelRows) predict(ctx context.Context, c *client.Client, name string) (*fhe.Predictions, error) {
	var options []fhe.PredictOption
	if m.clip {
		options = append(options, fhe.Clip())
	}
	result, err := fhe.Predict(ctx, c, name, m, options...)
	if outside, ok := errors.AsType[*fhe.RangeError](err); ok && m.read.Lines[outside.Row] > 0 {
		return nil, m.reader.Errorf(m.read.Lines[outside.Row], "%w", err)
	}
	return result, err
}

func (m *modelRows) Select(inputs []string) ([][]float64, error) {
	columns, err := m.findColumns(inputs)
	if err != nil {
		return nil, err
	}
	if m.read, err = m.reader.Floats(columns); err != nil {
		return nil, err
	}
	return m.read.Rows, nil
}

// findColumns goes by name. Only a list of columns that has none of the model's names goes by position.
func (m *modelRows) findColumns(inputs []string) ([]int, error) {
	selected, err := m.reader.Selected()
	if err != nil {
		return nil, err
	}
	isSelected := func(input string) bool {
		column, err := m.reader.Column(input)
		return err == nil && slices.Contains(selected, column)
	}
	if m.chosen && !slices.ContainsFunc(inputs, isSelected) {
		if len(selected) != len(inputs) {
			return nil, fmt.Errorf("the model takes %d inputs, and %d columns are chosen", len(inputs), len(selected))
		}
		return selected, nil
	}

	columns := make([]int, len(inputs))
	for i, input := range inputs {
		if columns[i], err = m.reader.Column(input); err != nil {
			return nil, fmt.Errorf("the model's input %d of %d: %w", i+1, len(inputs), err)
		}
		if !slices.Contains(selected, columns[i]) {
			return nil, fmt.Errorf("the model takes %q, which is not among the chosen columns", input)
		}
		if other := slices.Index(columns[:i], columns[i]); other >= 0 {
			return nil, fmt.Errorf("the model takes both %q and %q, and %s has one column for the two",
				inputs[other], input, m.reader.Name)
		}
	}
	return columns, nil
}

// notes tells of the values that the model did not take as they stand.
func (m *modelRows) notes(result *fhe.Predictions) (notes []string) {
	if clipped := result.Clipped; len(clipped) > 0 {
		notes = append(notes, fmt.Sprintf("clipped %d of the values; the first is in %v", len(clipped), &clipped[0]))
	}
	hasMissing := func(row []float64) bool { return slices.ContainsFunc(row, math.IsNaN) }
	if first := slices.IndexFunc(m.read.Rows, hasMissing); first >= 0 {
		notes = append(notes,
			fmt.Sprintf("the trees followed their own rules for missing values; the first is in row %d", first+1))
	}
	return notes
}

// clipAdvice names the option that accepts a value outside its range.
func clipAdvice(option string) func(error) string {
	return func(err error) string {
		if outside, ok := errors.AsType[*fhe.RangeError](err); ok && !outside.Missing() {
			return option + " takes the nearer end of the range instead"
		}
		return ""
	}
}
