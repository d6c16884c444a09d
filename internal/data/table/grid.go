package table

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"
)

// A grid finds the header and the rows among the records of a CSV file or a sheet.
type grid struct {
	r *Reader
	// record returns the next record, whatever its width, and sets the reader's line.
	record func() ([]string, error)

	first       []string
	firstLine   int
	firstUnread bool // the first row is data, and next has yet to return it
}

func startGrid(r *Reader, record func() ([]string, error)) error {
	g := &grid{r: r, record: record}
	first, err := g.read()
	if errors.Is(err, io.EOF) {
		return fmt.Errorf("%s is empty", r.Name)
	}
	if err != nil {
		return err
	}
	g.first = slices.Clone(first)
	g.firstLine = r.line
	g.firstUnread = r.options.NoHeader
	r.next = g.next
	return r.nameColumns(g.first)
}

// read returns the next record that is not blank.
func (g *grid) read() ([]string, error) {
	r := g.r
	for {
		row, err := g.record()
		if err != nil {
			return nil, err
		}
		// In a table of one column, "" is an empty cell rather than a blank row.
		emptyCell := len(r.Names) == 1 && len(row) == 1 && row[0] == "" && !r.IsWorkbook()
		if filled(row) == 0 && !emptyCell {
			if len(row) > 1 || r.IsWorkbook() {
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

func (g *grid) next() ([]string, error) {
	r := g.r
	width := len(r.Names)
	if g.firstUnread {
		g.firstUnread = false
		return g.first[:width], nil
	}

	row, err := g.read()
	if err != nil {
		return nil, err
	}
	if filled(row) > width && r.IsWorkbook() {
		return nil, r.Errorf(r.line, "this row has a cell to the right of the table: name its column, or remove it")
	}
	if len(row) < width || filled(row) > width {
		return nil, r.Errorf(r.line,
			"line %d has %d cells, but this row has %d: a cell that holds %q needs quotes, and notes need removing",
			g.firstLine, width, len(row), r.delimiter)
	}
	if r.header > 0 && width > 1 && slices.Equal(row, g.first) {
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
