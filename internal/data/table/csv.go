package table

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"
)

var (
	errLongRow = errors.New("the row is longer than 16 MiB; is a quote left open?")
	errQuote   = errors.New(
		`a quote is stray or left open: put the whole cell in quotes, and write "" for a quote inside it`)
)

// isCSV takes any text that no other format has claimed.
func isCSV(string, []byte) bool { return true }

// csvRows reads the rows of a CSV or TSV file.
type csvRows struct {
	r       *Reader
	input   *io.LimitedReader // limits each row
	records *csv.Reader
	skipped int // lines before the first that records reads

	first       []string
	firstLine   int
	firstUnread bool // the first row is data, and next has yet to return it
}

func startCSV(r *Reader) error {
	if err := r.chooseDelimiter(); err != nil {
		return err
	}
	r.sample = r.sampleWith(r.delimiter)

	c := &csvRows{r: r, input: &io.LimitedReader{R: r.r}, skipped: r.line}
	c.records = csv.NewReader(c.input)
	c.records.Comma = r.delimiter
	c.records.FieldsPerRecord = -1
	c.records.ReuseRecord = true
	c.records.TrimLeadingSpace = r.padded()

	first, err := c.read()
	if errors.Is(err, io.EOF) {
		return fmt.Errorf("%s is empty", r.Name)
	}
	if err != nil {
		return err
	}
	c.first = slices.Clone(first)
	c.firstLine = r.line
	c.firstUnread = r.options.NoHeader
	r.next = c.next
	return r.nameColumns(c.first)
}

// read returns the next row that is not blank, whatever its width.
func (c *csvRows) read() ([]string, error) {
	r := c.r
	for {
		c.input.N = maxRow
		row, err := c.records.Read()
		if c.input.N == 0 {
			return nil, r.Errorf(r.line+1, "%w", errLongRow)
		}
		if err != nil {
			return nil, c.explain(err)
		}
		line, _ := c.records.FieldPos(0)
		r.line = c.skipped + line

		// In a table of one column, "" is an empty cell rather than a blank row.
		emptyCell := len(r.Names) == 1 && len(row) == 1 && row[0] == ""
		if filled(row) == 0 && !emptyCell {
			if len(row) > 1 {
				r.emptyRows++
			}
			continue
		}
		if slices.ContainsFunc(row, func(cell string) bool { return !utf8.ValidString(cell) }) {
			return nil, r.Errorf(r.line, "%w", ErrEncoding)
		}
		return row, nil
	}
}

func (c *csvRows) explain(err error) error {
	if parse, ok := errors.AsType[*csv.ParseError](err); ok {
		return c.r.Errorf(c.skipped+parse.StartLine, "%w", errQuote)
	}
	return err
}

func (c *csvRows) next() ([]string, error) {
	r := c.r
	width := len(r.Names)
	if c.firstUnread {
		c.firstUnread = false
		return c.first[:width], nil
	}

	row, err := c.read()
	if err != nil {
		return nil, err
	}
	if len(row) < width || filled(row) > width {
		return nil, r.Errorf(r.line,
			"line %d has %d cells, but this row has %d: a cell that holds %q needs quotes, and notes need removing",
			c.firstLine, width, len(row), r.delimiter)
	}
	if r.header > 0 && width > 1 && slices.Equal(row, c.first) {
		return nil, r.Errorf(r.line, "the header is repeated here: remove it")
	}
	return row[:width], nil
}

// nameColumns takes the columns from the first row.
func (r *Reader) nameColumns(first []string) error {
	width := filled(first)
	if r.options.NoHeader {
		for _, row := range r.sample {
			width = max(width, min(len(first), filled(row.cells)))
		}
	} else {
		r.header = r.line
	}
	if err := r.checkNotTitle(first, width); err != nil {
		return err
	}

	for i, name := range first[:width] {
		name = strings.TrimSpace(name)
		if name == "" || r.options.NoHeader {
			name = fmt.Sprint("c", i+1)
		}
		r.Names = append(r.Names, name)
	}
	return nil
}

// checkNotTitle refuses a first row that is narrower than most rows. One wider
// row is an error of its own.
func (r *Reader) checkNotTitle(first []string, width int) error {
	var wider []sampleRow
	for _, row := range r.sample {
		if filled(row.cells) > width {
			wider = append(wider, row)
		}
	}
	if len(wider) < 2 || 2*len(wider) < len(r.sample) {
		return nil
	}

	start := wider[0]
	cells := start.cells[:filled(start.cells)]
	return StartError{
		error: r.Errorf(r.line, "this row looks like a title, because line %d has %d cells to its %d",
			start.line, len(cells), width),
		SkipLines:      start.line - 1,
		NoHeader:       allNumbers(cells) && !r.options.NoHeader,
		CommasInValues: len(first) == 1 && r.delimiter == ',',
	}
}
