package table

import (
	"errors"
	"io"
	"math"
	"slices"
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
	// special is NaN for a missing value, or a number too large for a decimal, or else zero.
	special float64
}

// Floats reads the rest of the table as [Reader.Numbers] does, but gives each cell its
// nearest float64, however large, and keeps the rows that lack a value.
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
		c.r.NoteEmptyRows()
		numbers, err := c.readCellsOf(row)
		if err != nil {
			return nil, nil, err
		}
		cells = append(cells, numbers)
		lines = append(lines, c.r.line)
	}
}

func (c *collector) readCellsOf(row []string) ([]cellNumber, error) {
	row = slices.Clone(row)
	numbers := make([]cellNumber, len(c.numbers))
	for i, n := range c.numbers {
		numbers[i].special = specialValue(row[n.column])
	}
	for i, n := range c.numbers {
		if numbers[i].special != 0 {
			row[n.column] = ""
		}
	}
	if err := c.addRow(row); err != nil {
		return nil, err
	}
	for i, n := range c.numbers {
		numbers[i].decimal = n.current
	}
	return numbers, nil
}

func specialValue(cell string) float64 {
	const huge = 9e18
	cell = strings.TrimSpace(cell)
	if isMissing(cell) {
		return math.NaN()
	}
	// Text gives zero, and a number beyond the range of floats an infinity.
	x, _ := strconv.ParseFloat(strings.Replace(cell, ",", ".", 1), 64)
	if math.Abs(x) >= huge {
		return x
	}
	return 0
}

// NoteEmptyRows warns, once, if a row of empty cells lies just above the row that was read last.
// It is for a reader that tells rows apart by their positions.
func (r *Reader) NoteEmptyRows() {
	if r.emptyRows > 0 && !r.notedEmptyRows {
		r.Warnf(r.line, "a row of empty cells above this one is left out, so the rows from here on move up")
		r.notedEmptyRows = true
	}
}

func (n cellNumber) float(mark byte) float64 {
	if n.special != 0 {
		return n.special
	}
	exponent := n.exponent
	if n.ambiguous {
		exponent = unpackExponent(packExponent(n.decimal), mark)
	}
	// The text is well formed, and parseNumber has refused a number that is too large.
	x, _ := strconv.ParseFloat(strconv.FormatInt(n.digits, 10)+"e"+strconv.Itoa(exponent), 64)
	return x
}
