package modelbuild

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/argos/argos/fhe/internal/model"
	"github.com/argos/argos/fhe/internal/onnx"
	"github.com/argos/argos/internal/data/table"
)

// Faults that an option settles. Errors wrap them.
var (
	ErrColumns = errors.New("the sample's columns are not the model's inputs")
	ErrNoRange = errors.New("gives no range")
)

// margins has the part of its spread that a column's range gets at each end. A network's
// error grows with its ranges, and a linear model's hardly does.
var margins = map[model.Family]float64{model.Linear: 0.5, model.Network: 0.25}

// SampleOptions say how to read a sample.
type SampleOptions struct {
	// Table's Columns are the model's inputs, in its order.
	Table table.Options
	// Ranges replace those of the sample. Of two for one column, the later holds.
	Ranges []Declaration
}

// A Declaration gives a range to a column, or to a run FIRST..LAST of them.
type Declaration struct {
	Columns string
	Range   model.Range
}

// A Sample is rows like those that clients will send.
type Sample struct {
	// Inputs have names and, unless the model is of trees, ranges.
	Inputs []model.Input
	// Rows have NaN for a missing value.
	Rows [][]float64
}

// ReadSample reads a table with a column for each of a model's inputs.
func ReadSample(m *onnx.Model, file io.Reader, name string, o SampleOptions) (*Sample, error) {
	r, err := table.NewReader(file, name, o.Table)
	if err != nil {
		return nil, err
	}
	columns, err := inputColumns(m, r, len(o.Table.Columns) > 0)
	if err != nil {
		return nil, err
	}
	declared, err := declaredRanges(r, columns, o.Ranges)
	if err != nil {
		return nil, err
	}
	floats, err := r.Floats(columns)
	if err != nil {
		return nil, err
	}
	if len(floats.Rows) == 0 {
		return nil, fmt.Errorf("%s has no rows", r.Name)
	}

	s := &Sample{Rows: floats.Rows}
	margin, hasRanges := margins[familyOf(m)]
	for i, column := range columns {
		input := model.Input{Name: r.Names[column], Range: declared[i]}
		if hasRanges && input.Range == (model.Range{}) {
			seen := spanOf(s.Rows, i)
			if seen.Low > seen.High {
				return nil, fmt.Errorf("%s: column %q has no values, so it %w", r.Name, input.Name, ErrNoRange)
			}
			input.Range = widen(seen, margin)
		}
		s.Inputs = append(s.Inputs, input)
	}
	return s, nil
}

// inputColumns goes by name if the model has names, as one exported from a data frame
// does, and no columns were chosen. Otherwise it goes by position.
func inputColumns(m *onnx.Model, r *table.Reader, chosen bool) ([]int, error) {
	if !chosen && len(m.Inputs) > 1 && !slices.Contains(m.Inputs, "") {
		columns, err := r.Columns(m.Inputs)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrColumns, err)
		}
		return columns, nil
	}

	columns, err := r.Selected()
	if err != nil {
		return nil, err
	}
	if len(columns) != len(m.Inputs) {
		return nil, fmt.Errorf("%w: the model takes %d, and %s gives %d (%s)",
			ErrColumns, len(m.Inputs), r.Name, len(columns), r.Listing())
	}
	return columns, nil
}

// declaredRanges returns a range for each of the columns, which is zero where none is declared.
func declaredRanges(r *table.Reader, columns []int, declarations []Declaration) ([]model.Range, error) {
	ranges := make([]model.Range, len(columns))
	for _, d := range declarations {
		if !d.Range.Valid() {
			return nil, fmt.Errorf("the range of %q must be two finite numbers, with the lower first", d.Columns)
		}
		named, err := r.Columns([]string{d.Columns})
		if err != nil {
			return nil, err
		}
		for _, column := range named {
			i := slices.Index(columns, column)
			if i < 0 {
				return nil, fmt.Errorf("column %q is given a range, but is not an input of the model", r.Names[column])
			}
			ranges[i] = d.Range
		}
	}
	return ranges, nil
}

// spanOf returns the least and the greatest number of a column. With none, Low is above High.
func spanOf(rows [][]float64, column int) model.Range {
	span := model.Range{Low: math.Inf(1), High: math.Inf(-1)}
	for _, row := range rows {
		if x := row[column]; !math.IsNaN(x) {
			span = model.Range{Low: min(span.Low, x), High: max(span.High, x)}
		}
	}
	return span
}

// widen adds a margin, and rounds outward so that the range shows no row's value. A column
// that starts at exactly zero is a count, a pixel or a flag, and still starts there.
func widen(seen model.Range, margin float64) model.Range {
	spread := cmp.Or(seen.High-seen.Low, math.Abs(seen.High), 1/margin)
	extra := float64(margin * spread)
	r := outward(model.Range{Low: seen.Low - extra, High: seen.High + extra}, magnitude(spread/5))
	if seen.Low == 0 {
		r.Low = 0
	}
	return r
}
