package fhe

import (
	"errors"
	"fmt"

	"github.com/argos/argos/fhe/internal/compile"
	"github.com/argos/argos/fhe/internal/job"
	"github.com/argos/argos/fhe/internal/syntax"
	"github.com/argos/argos/internal/data/dataset"
)

// A task is a circuit with its data, compiled and planned.
type task struct {
	*job.Job
	circuit Circuit
	data    Data
	version syntax.Version
}

// newTask compiles and plans a circuit. table is nil if there is none.
func newTask(circuit Circuit, data Data, table *dataset.Header) (*task, error) {
	return newTaskIn(syntax.Latest, circuit, data, table)
}

func newTaskIn(version syntax.Version, circuit Circuit, data Data, table *dataset.Header) (*task, error) {
	c, err := circuit.check(version, data)
	if err != nil {
		return nil, err
	}
	j, err := job.New(c.Circuit, c.columns, c.rows, len(data.Skipped), table)
	if err != nil {
		return nil, data.locate(err)
	}
	return &task{Job: j, circuit: circuit, data: data, version: version}, nil
}

// A checked circuit is parsed, and has the data that it needs.
type checked struct {
	*compile.Circuit
	columns []compile.Column
	rows    int // with values; at least 1
}

func (c Circuit) check(version syntax.Version, data Data) (*checked, error) {
	parsed, err := c.parse(version)
	if err != nil {
		return nil, err
	}
	var header []string
	var columns []compile.Column
	for _, column := range data.Columns {
		header = append(header, column.Name)
		columns = append(columns, compile.Column(column))
	}
	used, err := usedColumns(parsed, header)
	if err != nil {
		return nil, err
	}

	if err := data.checkColumns(used); err != nil {
		return nil, err
	}
	rows := data.rows(used)
	if err := data.checkSkipped(rows); err != nil {
		return nil, err
	}
	if rows == 0 {
		return nil, errors.New("the input has no rows with values in the columns used")
	}
	return &checked{Circuit: parsed, columns: columns, rows: rows}, nil
}

// checkColumns requires the columns in use to be equally long, and well formed.
func (d Data) checkColumns(used []int) error {
	for _, i := range used {
		column, first := d.Columns[i], d.Columns[used[0]]
		if column.rows() != first.rows() {
			return fmt.Errorf("column %q has %d values, and %q has %d",
				column.Name, column.rows(), first.Name, first.rows())
		}
		if err := column.check(); err != nil {
			return err
		}
	}
	return nil
}

// rows counts the rows with values, even for a circuit that reads no column, such as count().
func (d Data) rows(used []int) int {
	if len(used) > 0 {
		return d.Columns[used[0]].rows()
	}
	rows := len(d.Lines)
	for _, column := range d.Columns {
		rows = max(rows, column.rows())
	}
	return rows
}

// checkSkipped requires the skipped rows to fit in among that many rows with values.
func (d Data) checkSkipped(rows int) error {
	previous := -1
	for i, row := range d.Skipped {
		if row <= previous || row > rows+i {
			return errors.New("the skipped rows are out of order, or past the end")
		}
		previous = row
	}
	return nil
}
