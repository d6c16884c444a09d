package table

import (
	"errors"
	"io"
	"math"
	"strconv"
	"strings"
)

// Floats are some columns of a table in floating point.
type Floats struct {
	// Rows have a value for each column, which is NaN where one is missing.
	Rows [][]float64
	// Lines has the line of the file for each row.
	Lines []int
}

// A cellNumber is one cell, until the file's decimal mark is known.
type cellNumber struct {
	decimal
	missing bool
}

// Floats reads the rest of the table as [Reader.Numbers] does, but gives each cell its
// nearest float64, and keeps the rows that lack a value.
func (r *Reader) Floats(columns []int) (*Floats, error) {
	chosenMark, err := r.options.decimal()
	if err != nil {
		return nil, err
	}
	c, err := r.newCollector(Choice{Numbers: columns}, true)
	if err != nil {
		return nil, err
	}
	cells, lines, err := c.readCells()
	if err != nil {
		return nil, err
	}
	mark, err := r.decimalMark(c.marks, columns, chosenMark)
	if err != nil {
		return nil, err
	}
	if _, err := c.finish(mark); err != nil {
		return nil, err
	}

	floats := &Floats{Lines: lines}
	for _, row := range cells {
		values := make([]float64, len(row))
		for i, cell := range row {
			values[i] = cell.float(mark)
		}
		floats.Rows = append(floats.Rows, values)
	}
	return floats, nil
}

func (c *collector) readCells() (cells [][]cellNumber, lines []int, err error) {
	for {
		row, err := c.r.Next()
		if errors.Is(err, io.EOF) {
			return cells, lines, nil
		}
		if err != nil {
			return nil, nil, err
		}
		if err := c.addRow(row); err != nil {
			return nil, nil, err
		}

		numbers := make([]cellNumber, len(c.numbers))
		for i, n := range c.numbers {
			numbers[i] = cellNumber{decimal: n.current, missing: n.current.digits == 0 && isMissingCell(row[n.column])}
		}
		cells = append(cells, numbers)
		lines = append(lines, c.r.line)
	}
}

func isMissingCell(cell string) bool { return isMissing(strings.TrimSpace(cell)) }

func (n cellNumber) float(mark byte) float64 {
	if n.missing {
		return math.NaN()
	}
	exponent := n.exponent
	if n.ambiguous {
		exponent = unpackExponent(packExponent(n.decimal), mark)
	}
	// The text is well formed, and parseNumber has refused a number that is too large.
	x, _ := strconv.ParseFloat(strconv.FormatInt(n.digits, 10)+"e"+strconv.Itoa(exponent), 64)
	return x
}
