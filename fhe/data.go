package fhe

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/argos/argos/fhe/internal/compile"
	"github.com/argos/argos/fhe/internal/finish"
	"github.com/argos/argos/fhe/internal/job"
	"github.com/argos/argos/internal/data/dataset"
)

// Data is the client's private input.
type Data struct {
	// Columns that the circuit uses have equally many values. Others need only a name.
	Columns []Column
	// Skipped lists, in order, the positions of rows that were left out for a missing
	// value, counted from 0 among all rows. They give empty results, and the server
	// cannot tell them from the others.
	Skipped []int
	// Lines, if set, has a file's line for each row with values, for error messages.
	Lines []int
}

// A Column holds the numbers Values[i] / 10^Decimals. For integers, set only Name and Values.
type Column struct {
	Name     string
	Values   []int64
	Decimals int  // at most 18
	Rounded  bool // each value may be off by 1, which then counts in the error bounds
}

// Floats returns the column of the shortest decimals that identify the values, so 0.1
// is one tenth. It keeps 18 digits of the largest value.
func Floats(name string, values []float64) (Column, error) {
	c, room := Column{Name: name, Values: make([]int64, len(values))}, compile.MaxDecimals
	for i, x := range values {
		if !(math.Abs(x) < 1e18) {
			return Column{}, fmt.Errorf("row %d: column %q is %v, and must be a number below 1e18", i+1, name, x)
		}
		whole, fraction, _ := strings.Cut(strconv.FormatFloat(math.Abs(x), 'f', -1, 64), ".")
		c.Decimals, room = max(c.Decimals, len(fraction)), min(room, compile.MaxDecimals-len(strings.TrimPrefix(whole, "0")))
	}
	c.Decimals, c.Rounded = min(c.Decimals, room), c.Decimals > room
	for i, x := range values {
		whole, fraction, _ := strings.Cut(strconv.FormatFloat(x, 'f', -1, 64), ".")
		c.Values[i], _ = strconv.ParseInt(whole+(fraction + strings.Repeat("0", c.Decimals))[:c.Decimals], 10, 64)
	}
	return c, nil
}

// A task is a circuit with its data.
type task struct {
	*job.Job
	circuit Circuit
	data    Data
}

// A checked circuit is parsed, and has the data that it needs.
type checked struct {
	*compile.Circuit
	columns []compile.Column
	rows    int
}

func (c Circuit) check(data Data) (out checked, err error) {
	if out.Circuit, err = c.parse(); err != nil {
		return out, err
	}
	var header []string
	for _, column := range data.Columns {
		header, out.columns = append(header, column.Name), append(out.columns, compile.Column(column))
	}
	used, err := usedColumns(out.Circuit, header)
	if err != nil {
		return out, err
	}
	var first Column
	if len(used) > 0 {
		first = data.Columns[used[0]]
		out.rows = len(first.Values)
	} else {
		out.rows = data.rows()
	}
	for _, i := range used {
		if column := data.Columns[i]; len(column.Values) != out.rows {
			return out, fmt.Errorf("column %q has %d values, and %q has %d", column.Name, len(column.Values), first.Name, out.rows)
		} else if column.Decimals < 0 || column.Decimals > compile.MaxDecimals {
			return out, fmt.Errorf("column %q has %d decimals, and can have 0 to %d", column.Name, column.Decimals, compile.MaxDecimals)
		}
	}
	for i, row := range data.Skipped {
		if row < 0 || row > out.rows+i || i > 0 && row <= data.Skipped[i-1] {
			return out, errors.New("the skipped rows are out of order, or past the end")
		}
	}
	if out.rows == 0 {
		return out, errors.New("the input has no rows with values in the columns used")
	}
	return out, nil
}

func newTask(circuit Circuit, data Data, table *dataset.Header) (*task, error) {
	c, err := circuit.check(data)
	if err != nil {
		return nil, err
	}
	t := &task{circuit: circuit, data: data}
	t.Job, err = job.New(c.Circuit, c.columns, c.rows, len(data.Skipped), table)
	return t, data.locate(err)
}

// rows counts the rows for a circuit that reads no column, such as count().
func (d Data) rows() int {
	rows := len(d.Lines)
	for _, column := range d.Columns {
		rows = max(rows, len(column.Values))
	}
	return rows
}

// locate names the row of an error that has one.
func (d Data) locate(err error) error {
	at, ok := errors.AsType[*finish.RowError](err)
	if !ok {
		return err
	}
	row := at.Row
	for _, skipped := range d.Skipped {
		if skipped <= row {
			row++
		}
	}
	if at.Row < len(d.Lines) {
		return fmt.Errorf("row %d (line %d): %w", row+1, d.Lines[at.Row], err)
	}
	return fmt.Errorf("row %d: %w", row+1, err)
}
