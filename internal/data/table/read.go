package table

import (
	"errors"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// A Choice says which columns to keep, and how to read them. The positions come
// from [Reader.Columns] or [Reader.Selected]. A column may be in several lists.
type Choice struct{ Numbers, Texts, Dates []int }

// A TextColumn holds cells without the spaces around them, in Unicode's composed
// form. Text is never missing: an empty cell and NA are values like any other.
type TextColumn struct {
	Name   string // as the file spells it
	Values []string
}

// Numbers is [Reader.Read] for columns of numbers alone.
func (r *Reader) Numbers(columns []int, skipMissing bool) (*Numbers, error) {
	return r.Read(Choice{Numbers: columns}, skipMissing)
}

// Read reads the rest of the table, and keeps the chosen columns. A row that
// lacks one of their numbers or dates is an error, unless skipMissing is set. A
// row of empty cells is always skipped.
func (r *Reader) Read(choice Choice, skipMissing bool) (*Numbers, error) {
	chosenMark, err := r.options.decimal()
	if err != nil {
		return nil, err
	}
	c, err := r.newCollector(choice, skipMissing)
	if err != nil {
		return nil, err
	}
	if err := c.readRows(); err != nil {
		return nil, err
	}
	mark, err := r.decimalMark(c.marks, choice.Numbers, chosenMark)
	if err != nil {
		return nil, err
	}
	return c.finish(mark)
}

// A collector gathers the chosen columns, row by row.
type collector struct {
	r           *Reader
	choice      Choice
	skipMissing bool
	others      []int // the columns that are not read as numbers

	result  Numbers
	numbers []numberCells
	dates   []dateCells
	marks   []marks // of every column
	labels  []label // of each row that was kept
}

func (r *Reader) newCollector(choice Choice, skipMissing bool) (*collector, error) {
	orders, err := r.options.dateOrders()
	if err != nil {
		return nil, err
	}
	c := &collector{r: r, choice: choice, skipMissing: skipMissing, marks: make([]marks, len(r.Names))}
	for _, column := range choice.Numbers {
		c.numbers = append(c.numbers, numberCells{NumberColumn: NumberColumn{Name: r.Names[column]}, column: column})
	}
	for _, column := range choice.Texts {
		c.result.Texts = append(c.result.Texts, TextColumn{Name: r.Names[column]})
	}
	for _, column := range choice.Dates {
		c.dates = append(c.dates, newDateCells(column, orders))
	}
	for column := range r.Names {
		if !slices.Contains(choice.Numbers, column) {
			c.others = append(c.others, column)
		}
	}
	return c, nil
}

// position is that of the next row to be kept or skipped, from 0.
func (c *collector) position() int { return len(c.result.Lines) + len(c.result.Skipped) }

func (c *collector) skipRow() { c.result.Skipped = append(c.result.Skipped, c.position()) }

func (c *collector) readRows() error {
	for {
		row, err := c.r.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		for range c.r.emptyRows {
			c.skipRow()
		}
		if err := c.addRow(row); err != nil {
			return err
		}
	}
}

func (c *collector) addRow(row []string) error {
	line := c.r.line
	for _, column := range c.others {
		if m := &c.marks[column]; !m.hasText {
			_, _ = m.observe(row[column], line) // only its mark matters
		}
	}

	complete := true
	for i := range c.numbers {
		n := &c.numbers[i]
		var fault error
		n.current, fault = c.marks[n.column].observe(row[n.column], line)
		if err := c.checkCell(row, n.column, fault); err != nil {
			return err
		}
		complete = complete && fault == nil
	}
	for i := range c.dates {
		d := &c.dates[i]
		fault := d.parse(row[d.column], line)
		if err := c.checkCell(row, d.column, fault); err != nil {
			return err
		}
		complete = complete && fault == nil
	}

	if complete {
		c.keepRow(row)
		return nil
	}
	for i := range c.numbers {
		n := &c.numbers[i]
		n.leftOut = append(n.leftOut, n.current)
	}
	c.skipRow()
	return nil
}

// checkCell returns the error for a cell's fault, unless it only skips the row.
func (c *collector) checkCell(row []string, column int, fault error) error {
	r := c.r
	switch {
	case fault == nil:
		return nil
	case !errors.Is(fault, ErrMissing):
		return r.Errorf(r.line, "%.40q in row %d, column %q, %w", row[column], c.position()+1, r.Names[column], fault)
	case c.skipMissing:
		return nil
	}
	return r.Errorf(r.line, "row %d %w in column %q", c.position()+1, fault, r.Names[column])
}

func (c *collector) keepRow(row []string) {
	c.result.Lines = append(c.result.Lines, c.r.line)
	c.labels = append(c.labels, labelOf(row, c.others))
	for i := range c.numbers {
		c.numbers[i].keep()
	}
	for i := range c.dates {
		c.dates[i].keep(c.r.line)
	}
	for i, column := range c.choice.Texts {
		text := norm.NFC.String(strings.TrimSpace(row[column]))
		t := &c.result.Texts[i]
		t.Values = append(t.Values, strings.Clone(text)) // or it would keep its whole row in memory
	}
}

func (c *collector) finish(mark byte) (*Numbers, error) {
	result := c.result
	for i := range c.numbers {
		n := &c.numbers[i]
		n.align(n.exponents, mark)
		result.Columns = append(result.Columns, n.NumberColumn)
	}
	for _, d := range c.dates {
		column, err := d.settle(c.r)
		if err != nil {
			return nil, err
		}
		result.Dates = append(result.Dates, column)
	}
	if err := c.checkTotals(mark); err != nil {
		return nil, err
	}
	c.warnOfBlankLines()
	return &result, nil
}

// warnOfBlankLines is for a table of one column. Blank lines are ignored, but
// there a spreadsheet may have meant empty cells.
func (c *collector) warnOfBlankLines() {
	lines := c.result.Lines
	last := len(lines) - 1
	if len(c.r.Names) == 1 && last > 0 && lines[last]-lines[0] > last+len(c.result.Skipped) {
		c.r.Warnf(lines[0],
			"blank lines after this one are left out, not counted as rows; write NA for a missing value")
	}
}
