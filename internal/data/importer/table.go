package importer

import (
	"fmt"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/table"
)

// TableOptions say how to import a table of numbers.
type TableOptions struct {
	Table       table.Options
	SkipMissing bool
	// Round keeps at most Places decimal places. Without it, every number must
	// fit exactly.
	Round  bool
	Places int
}

// Table imports numbers. Each column's range and scale come from its values.
func (j *Job) Table(o TableOptions) (*dataset.State, error) {
	r, err := table.NewReader(j, j.Name, o.Table)
	if err != nil {
		return nil, err
	}
	columns, err := r.Selected()
	if err != nil {
		return nil, err
	}
	numbers, err := r.Numbers(columns, o.SkipMissing)
	if err != nil {
		return nil, err
	}
	if len(numbers.Lines) == 0 {
		return nil, fmt.Errorf("%s has no rows of numbers", r.Name)
	}
	if len(numbers.Skipped) > 0 {
		r.Warnf(r.Line(), "rows left out for a missing value: %d; later rows move up", len(numbers.Skipped))
	}

	for i := range numbers.Columns {
		c := &numbers.Columns[i]
		switch {
		case o.Round && o.Places < c.Scale:
			c.Rescale(o.Places) // fewer places cannot overflow
		case c.Rounded:
			return nil, fmt.Errorf("%s: column %q %w, and must be rounded to fewer than %d places",
				r.Name, c.Name, ErrInexact, c.Scale)
		}
	}
	return j.writeNumbers(numbers)
}

func (j *Job) writeNumbers(numbers *table.Numbers) (*dataset.State, error) {
	h := dataset.Header{
		Kind:     dataset.Table,
		Records:  uint64(len(numbers.Lines)),
		MaxValue: uint32(8 * len(numbers.Columns)),
	}
	for _, c := range numbers.Columns {
		h.Columns = append(h.Columns, dataset.Column{Name: c.Name, Scale: uint8(c.Scale), Min: c.Min, Max: c.Max})
	}
	w, err := j.newWriter(h, dataset.Salt{})
	if err != nil {
		return nil, err
	}

	row := make([]int64, len(numbers.Columns))
	var value []byte
	for i := range numbers.Lines {
		for c := range row {
			row[c] = numbers.Columns[c].Values[i]
		}
		value = dataset.AppendNumbers(value[:0], row)
		if err := w.Add(dataset.Record{Value: value}); err != nil {
			return nil, err
		}
	}
	return w.Close()
}
