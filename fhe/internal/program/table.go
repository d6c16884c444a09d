package program

import (
	"errors"
	"fmt"

	"github.com/argos/argos/internal/data/dataset"
)

// maxCells bounds a table, which takes eight bytes a cell in memory.
const maxCells = 1 << 28

// CheckTable returns an error unless FHE can serve a dataset with this header.
func CheckTable(h dataset.Header) error {
	switch {
	case h.Kind != dataset.Table:
		return fmt.Errorf("FHE needs a table of numbers, and this dataset is of kind %s", h.Kind)
	case h.Records == 0 || len(h.Columns) == 0:
		return errors.New("the table is empty")
	case h.Records > maxCells/uint64(len(h.Columns)):
		return fmt.Errorf("the table has %d rows of %d columns, and the limit is %d cells",
			h.Records, len(h.Columns), maxCells)
	}
	return nil
}

// ReadTable validates the rest of a dataset, with each column's range, and returns its columns.
func ReadTable(r *dataset.Reader) (columns [][]int64, state *dataset.State, err error) {
	if err := CheckTable(r.Header); err != nil {
		return nil, nil, err
	}
	if r.Shard.Count != 1 {
		return nil, nil, errors.New("FHE serves a table whole, not in shards")
	}

	columns = make([][]int64, len(r.Header.Columns))
	var row []int64
	state, err = r.Read(func(record dataset.Record) error {
		row = dataset.Numbers(row[:0], record.Value)
		for k, x := range row {
			columns[k] = append(columns[k], x)
		}
		return nil
	})
	return columns, state, err
}
