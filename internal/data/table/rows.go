package table

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// Rows is a table that a program gives in place of a file. Row N counts as line N.
type Rows struct {
	Names []string
	// Next returns the next row, or io.EOF.
	Next func() ([]string, error)
}

func startRows(r *Reader) error {
	rows := r.options.Rows
	if len(rows.Names) == 0 {
		return fmt.Errorf("%s has no columns", r.Name)
	}
	for _, name := range rows.Names {
		r.Names = append(r.Names, strings.TrimSpace(name))
	}
	r.next = func() ([]string, error) {
		row, err := rows.Next()
		if err != nil {
			return nil, err
		}
		r.line++
		return row, r.checkGivenRow(row)
	}
	return nil
}

func (r *Reader) checkGivenRow(row []string) error {
	if len(row) != len(r.Names) {
		return r.Errorf(r.line, "the row has %d cells, and there are %d columns", len(row), len(r.Names))
	}
	if slices.ContainsFunc(row, func(cell string) bool { return !utf8.ValidString(cell) }) {
		return r.Errorf(r.line, "%w", ErrEncoding)
	}
	return nil
}
