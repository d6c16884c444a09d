package table

import (
	"errors"
	"io"
	"math"
	"slices"
)

// Numbers are some columns of a table, in fixed point.
type Numbers struct {
	Columns []NumberColumn
	// Lines has the line of the file for each row that was kept.
	Lines []int
	// Skipped lists the rows that lacked a value, by their position among all
	// rows, from 0.
	Skipped []int
}

// A NumberColumn holds the numbers Values[i] / 10^Scale.
type NumberColumn struct {
	Name string // as the file spells it
	// Scale is the fewest decimal places that hold every number exactly, so it
	// is 0 for whole numbers however they were written. It is at most 18.
	Scale    int
	Values   []int64
	Min, Max int64 // of Values; 0 if there are none
	// Rounded says that 64 bits could not hold every number at one scale. Each
	// value is then off by less than 1.
	Rounded bool
}

// Rescale gives the column another number of decimal places, from 0 to 18,
// rounding if they are fewer. It reports false, and changes nothing, on overflow.
func (c *NumberColumn) Rescale(scale int) bool {
	low, lowFits := shift(c.Min, scale-c.Scale)
	high, highFits := shift(c.Max, scale-c.Scale)
	if !lowFits || !highFits {
		return false
	}
	for i, n := range c.Values {
		c.Values[i], _ = shift(n, scale-c.Scale)
	}
	c.Min, c.Max = low, high
	c.Rounded = c.Rounded || scale < c.Scale
	c.Scale = scale
	return true
}

// Until the decimal mark is known, an ambiguous cell has one of these exponents.
const (
	pointOrThousands = math.MaxInt8
	commaOrThousands = math.MaxInt8 - 1
	lowestExponent   = -100 // a smaller number rounds to zero all the same
)

// Numbers reads the rest of the table, and keeps the given columns, which come
// from [Reader.Columns] or [Reader.Selected]. A row with a missing value in one
// of them is an error, unless skipMissing is set.
func (r *Reader) Numbers(columns []int, skipMissing bool) (*Numbers, error) {
	chosen, err := r.options.decimal()
	if err != nil {
		return nil, err
	}
	n := &numberReader{
		Numbers:     Numbers{Columns: make([]NumberColumn, len(columns))},
		r:           r,
		columns:     columns,
		skipMissing: skipMissing,
		cells:       make([]decimal, len(columns)),
		exponents:   make([][]int8, len(columns)),
		marks:       newMarks(),
	}
	if err := n.readRows(); err != nil {
		return nil, err
	}
	mark, err := r.decimalMark(n.marks, chosen)
	if err != nil {
		return nil, err
	}

	numbers := n.Numbers
	for i, column := range columns {
		c := &numbers.Columns[i]
		c.Name = r.Names[column]
		c.align(n.exponents[i], mark)
		if r.endsInTotal() && endsInSum(c.Values) && n.Lines[len(n.Lines)-1] == r.line {
			return nil, r.Errorf(r.line,
				"the last row is the total of those above it, and would count twice: remove it")
		}
	}
	n.warnOfBlankLines()
	r.WarnOfTotal()
	return &numbers, nil
}

// A numberReader gathers each number's own digits and exponent. A column's scale
// is known only at the end of the file.
type numberReader struct {
	Numbers
	r           *Reader
	columns     []int
	skipMissing bool

	cells     []decimal // of the current row
	exponents [][]int8  // of each column's Values
	marks     marks
}

func (n *numberReader) readRows() error {
	for position := 0; ; position++ {
		row, err := n.r.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		complete, err := n.parseRow(row, position)
		if err != nil {
			return err
		}
		if complete {
			n.keepRow()
		} else {
			n.Skipped = append(n.Skipped, position)
		}
	}
}

// parseRow fills n.cells, and reports whether every cell had a value.
func (n *numberReader) parseRow(row []string, position int) (complete bool, err error) {
	r := n.r
	complete = true
	for i, column := range n.columns {
		cell := row[column]
		d, err := parseNumber(cell)
		switch {
		case err == nil:
		case !errors.Is(err, ErrMissing):
			return false, r.Errorf(r.line, "%.40q in row %d, column %q, %w", cell, position+1, r.Names[column], err)
		case n.skipMissing:
			complete = false
		default:
			return false, r.Errorf(r.line, "row %d %w in column %q", position+1, err, r.Names[column])
		}
		if n.marks.isNews(d) {
			n.marks.add(d, example{line: r.line, cell: cell})
		}
		n.cells[i] = d
	}
	return complete, nil
}

func (n *numberReader) keepRow() {
	n.Lines = append(n.Lines, n.r.line)
	for i, d := range n.cells {
		c := &n.Columns[i]
		c.Values = append(c.Values, d.digits)
		c.Rounded = c.Rounded || d.rounded
		n.exponents[i] = append(n.exponents[i], packExponent(d))
	}
}

// warnOfBlankLines is for a table of one column. Blank lines are ignored, but
// there a spreadsheet may have meant empty cells.
func (n *numberReader) warnOfBlankLines() {
	last := len(n.Lines) - 1
	if len(n.r.Names) == 1 && last > 0 && n.Lines[last]-n.Lines[0] > last+len(n.Skipped) {
		n.r.Warnf(n.Lines[0],
			"blank lines after this one are left out, not counted as rows; write NA for a missing value")
	}
}

func packExponent(d decimal) int8 {
	switch {
	case !d.ambiguous:
		return int8(max(min(d.exponent, maxScale), lowestExponent))
	case d.mark == '.':
		return pointOrThousands
	}
	return commaOrThousands
}

// unpackExponent undoes packExponent once the decimal mark is known.
func unpackExponent(packed int8, mark byte) int {
	switch {
	case packed < commaOrThousands:
		return int(packed)
	case packed == pointOrThousands && mark == '.', packed == commaOrThousands && mark == ',':
		return -3
	}
	return 0
}

// align turns each number's own digits and exponent into the column's scale.
func (c *NumberColumn) align(exponents []int8, mark byte) {
	wanted := 0      // the fewest places that hold every number exactly
	fits := maxScale // the most places at which none overflows
	for i, digits := range c.Values {
		exponent := unpackExponent(exponents[i], mark)
		for exponent < 0 && digits%10 == 0 {
			digits /= 10
			exponent++
		}
		c.Values[i], exponents[i] = digits, int8(exponent)

		wanted = max(wanted, -exponent)
		for ; fits > 0; fits-- {
			if _, ok := shift(digits, exponent+fits); ok {
				break
			}
		}
	}

	c.Scale = min(wanted, fits)
	c.Rounded = c.Rounded || wanted > fits
	for i, digits := range c.Values {
		c.Values[i], _ = shift(digits, int(exponents[i])+c.Scale)
	}
	if len(c.Values) > 0 {
		c.Min, c.Max = slices.Min(c.Values), slices.Max(c.Values)
	}
}

func endsInSum(values []int64) bool {
	if len(values) < 3 {
		return false
	}
	var sum int64
	for _, n := range values[:len(values)-1] {
		sum += n
	}
	return sum == values[len(values)-1]
}
