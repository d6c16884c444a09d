package table

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

const sampleRows = 100

type sampled struct {
	line  int
	cells []string
}

// Excel reads a first line such as "sep=;" as the delimiter.
var excelHint = regexp.MustCompile(`^"?sep=(.)"?\r?\n`)

func (r *Reader) startCSV() (err error) {
	if r.delimiter, err = r.options.delimiter(); err != nil {
		return err
	}
	if hint := excelHint.FindSubmatch(r.Sample); hint != nil {
		r.delimiter, _ = utf8.DecodeRune(hint[1])
		if _, err := r.rawLine(); err != nil {
			return err
		}
		r.Sample = r.Sample[len(hint[0]):]
	}
	if r.delimiter == 0 {
		r.delimiter = r.findDelimiter()
	}
	r.sample = r.sampleWith(r.delimiter)

	input := &io.LimitedReader{R: r.r}
	records := csv.NewReader(input)
	records.Comma, records.FieldsPerRecord, records.ReuseRecord = r.delimiter, -1, true
	records.TrimLeadingSpace = r.padded()
	skipped := r.line
	read := func() ([]string, error) {
		for {
			input.N = maxRow
			row, err := records.Read()
			if input.N == 0 {
				return nil, r.Errorf(r.line+1, "%w", errLongRow)
			} else if err != nil {
				return nil, r.csvError(err, skipped)
			}
			line, _ := records.FieldPos(0)
			r.line = skipped + line
			// In a table of one column, "" is an empty cell rather than a blank row.
			if filled(row) > 0 || len(r.Names) == 1 && len(row) == 1 && row[0] == "" {
				if slices.ContainsFunc(row, func(cell string) bool { return !utf8.ValidString(cell) }) {
					return nil, r.Errorf(r.line, "%w", errEncoding)
				}
				return row, nil
			}
		}
	}

	first, err := read()
	if errors.Is(err, io.EOF) {
		return fmt.Errorf("%s is empty", r.Name)
	} else if err != nil {
		return err
	}
	first = slices.Clone(first)
	if err := r.name(first); err != nil {
		return err
	}
	pending, start := r.options.NoHeader, r.line
	r.next = func() ([]string, error) {
		if pending {
			pending = false
			return first[:len(r.Names)], nil
		}
		row, err := read()
		switch width := len(r.Names); {
		case err != nil:
			return nil, err
		case len(row) < width || filled(row) > width:
			return nil, r.Errorf(r.line, "line %d has %d cells, but this row has %d: a cell that holds %q needs quotes, and notes need removing",
				start, width, len(row), r.delimiter)
		case r.header > 0 && width > 1 && slices.Equal(row, first):
			return nil, r.Errorf(r.line, "the header is repeated here: remove it")
		}
		return row[:len(r.Names)], nil
	}
	return nil
}

func (r *Reader) csvError(err error, skipped int) error {
	parse, ok := errors.AsType[*csv.ParseError](err)
	if !ok {
		return err
	}
	return r.Errorf(skipped+parse.StartLine, `a quote is stray or left open: put the whole cell in quotes, and write "" for a quote inside it`)
}

// name takes the columns from the first row, unless that row looks like a title.
func (r *Reader) name(first []string) error {
	width := filled(first)
	if r.options.NoHeader {
		for _, row := range r.sample {
			width = max(width, min(len(first), filled(row.cells)))
		}
	} else {
		r.header = r.line
	}
	// A title is narrower than most rows. One wider row is an error of its own.
	wider := slices.DeleteFunc(slices.Clone(r.sample), func(row sampled) bool { return filled(row.cells) <= width })
	if len(wider) > 1 && 2*len(wider) >= len(r.sample) {
		row := wider[0]
		advice := fmt.Sprintf("if the table starts there, use --skip-lines %d", row.line-1)
		if allNumbers(row.cells[:filled(row.cells)]) && !r.options.NoHeader {
			advice += " --no-header"
		}
		if len(first) == 1 && r.delimiter == ',' {
			advice += "; if the commas belong to the values, use --delimiter ';'"
		}
		return r.Errorf(r.line, "this row looks like a title, because line %d has %d cells to its %d: %s", row.line, filled(row.cells), width, advice)
	}
	for i, name := range first[:width] {
		if name = strings.TrimSpace(name); name == "" || r.options.NoHeader {
			name = fmt.Sprint("c", i+1)
		}
		r.Names = append(r.Names, name)
	}
	return nil
}

// sampleWith returns the first rows that are not blank. A row with stray
// quotes has no cells.
func (r *Reader) sampleWith(delimiter rune) (rows []sampled) {
	records := csv.NewReader(bytes.NewReader(r.Sample))
	records.Comma, records.FieldsPerRecord = delimiter, -1
	records.TrimLeadingSpace = delimiter != '\t'
	for tries := 0; len(rows) < sampleRows && tries < 10*sampleRows; tries++ {
		cells, err := records.Read()
		if parse, ok := errors.AsType[*csv.ParseError](err); ok {
			rows = append(rows, sampled{line: r.line + parse.StartLine})
		} else if err != nil {
			break
		} else if line, _ := records.FieldPos(0); filled(cells) > 0 {
			rows = append(rows, sampled{r.line + line, cells})
		}
	}
	return rows
}

// findDelimiter picks the delimiter under which most rows have the same number
// of cells. A comma loses ties, since it is the likeliest to be part of a value.
func (r *Reader) findDelimiter() rune {
	var bestRows []sampled
	best, rival, bestScore := ',', rune(0), 0.0
	for _, delimiter := range "\t;|," {
		rows := r.sampleWith(delimiter)
		widths := make(map[int]int)
		for _, row := range rows {
			widths[len(row.cells)]++
		}
		for width, count := range widths {
			score := float64(count) / float64(len(rows))
			if width == len(rows[0].cells) {
				score += 0.5
			}
			if width > 1 && score >= 0.5 && score > bestScore {
				best, rival, bestScore, bestRows = delimiter, 0, score, rows
			} else if width > 1 && score == bestScore && delimiter != best {
				rival = delimiter
			}
		}
	}
	// Decimal commas explain a tie, and so do tabs, which values seldom hold.
	if rival != 0 && best != '\t' && !allNumbers(bestRows[0].cells) {
		r.Warnf(bestRows[0].line, "cells are taken to be parted by %q; if it is %q, use --delimiter", best, rival)
	}
	return best
}

// padded reports whether every delimiter of the first row is followed by a
// space. Otherwise spaces belong to the cells.
func (r *Reader) padded() bool {
	line, _, _ := bytes.Cut(bytes.TrimSpace(r.Sample), []byte("\n"))
	line = quotedCell.ReplaceAll(bytes.TrimRight(line, "\r "+string(r.delimiter)), []byte("x"))
	n := bytes.Count(line, []byte(string(r.delimiter)))
	return r.delimiter == ' ' || r.delimiter != '\t' && n > 0 && n == bytes.Count(line, []byte(string(r.delimiter)+" "))
}

var quotedCell = regexp.MustCompile(`"[^"]*"`)
