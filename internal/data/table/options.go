// Package table reads the tables that users have: CSV with any common
// delimiter, TSV, JSON Lines and workbooks, plain or packed by gzip.
// Call [NewReader], and then [Reader.Next] for
// rows of text or [Reader.Read] for exact numbers, dates and text. [NewText]
// decodes text for other importers.
//
// Where a file can be read in two ways, the error names the line, and its type
// says which option settles it. A new file format goes in format.go.
package table

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/argos/argos/internal/base/dates"
)

// Options say how to read a file. An ordinary file needs none.
type Options struct {
	// SecretNames keeps the first row out of messages, since it may be passwords and no header.
	SecretNames bool
	// Columns chooses and orders columns. An entry is a name, or FIRST..LAST.
	Columns   []string
	NoHeader  bool
	SkipLines int
	Delimiter string
	Encoding  string
	// Sheet is the name of a workbook's sheet, or its position from 1.
	Sheet string
	// MaxUnpacked, if set, is the most bytes that gzip may unpack to.
	MaxUnpacked int64
	// Decimal is the decimal mark: "point" or "comma", or the character.
	Decimal string
	// DateOrder says how to read 01/02/2024: "dmy" or "mdy".
	DateOrder string
	// Warn, if set, is told of things that look wrong but have one reading.
	Warn func(message string)
	// Advice, if set, is given each warning as an error. It returns what to do
	// about it, which ends the message, or "".
	Advice func(warning error) string
	// Skipped, if set, is told of each key or item that is skipped, in place of Warn.
	Skipped func(line int, cause error)
	// Rows, if set, is read in place of the file.
	Rows *Rows
}

// delimiter returns zero if none was chosen.
func (o *Options) delimiter() (rune, error) {
	switch strings.ToLower(o.Delimiter) {
	case "":
		return 0, nil
	case "tab", `\t`:
		return '\t', nil
	case "comma":
		return ',', nil
	case "semicolon":
		return ';', nil
	case "space":
		return ' ', nil
	case "pipe":
		return '|', nil
	}
	r, size := utf8.DecodeRuneInString(o.Delimiter)
	if size != len(o.Delimiter) || strings.ContainsRune("\x00\"\r\n\uFFFD", r) {
		return 0, fmt.Errorf("%w, not %q", ErrBadDelimiter, o.Delimiter)
	}
	return r, nil
}

// decimal returns zero if none was chosen.
func (o *Options) decimal() (byte, error) {
	switch strings.ToLower(o.Decimal) {
	case "":
		return 0, nil
	case "point", "dot", ".":
		return '.', nil
	case "comma", ",":
		return ',', nil
	}
	return 0, fmt.Errorf("%w, not %q", ErrBadDecimal, o.Decimal)
}

// dateOrders returns the orders that a date may be in.
func (o *Options) dateOrders() ([]dates.Order, error) {
	switch strings.ToLower(o.DateOrder) {
	case "":
		return []dates.Order{dates.DayFirst, dates.MonthFirst}, nil
	case "dmy":
		return []dates.Order{dates.DayFirst}, nil
	case "mdy":
		return []dates.Order{dates.MonthFirst}, nil
	}
	return nil, fmt.Errorf("%w, not %q", ErrBadDateOrder, o.DateOrder)
}
