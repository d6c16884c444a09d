// Package table reads the tables that users have: CSV with any common
// delimiter, TSV and JSON Lines. It also decodes text for other importers.
//
// Cells stay text until [Reader.Numbers] reads them exactly. Where a file can
// be read in two ways, the error names the line and the flag that settles it.
package table

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// Options say how to read a file. An ordinary file needs none.
type Options struct {
	// Columns chooses and orders columns. An entry is a name, or FIRST..LAST.
	Columns   []string
	NoHeader  bool
	SkipLines int
	Delimiter string
	Encoding  string
	// Decimal is the decimal mark: "point" or "comma", or the character.
	Decimal string
	// Warn, if set, is told of things that look wrong but have one reading.
	Warn func(message string)
}

// delimiter returns zero if none was chosen.
func (o *Options) delimiter() (rune, error) {
	named := map[string]rune{"": 0, "tab": '\t', `\t`: '\t', "comma": ',', "semicolon": ';', "space": ' ', "pipe": '|'}
	if r, ok := named[strings.ToLower(o.Delimiter)]; ok {
		return r, nil
	}
	r, size := utf8.DecodeRuneInString(o.Delimiter)
	if size != len(o.Delimiter) || strings.ContainsRune("\x00\"\r\n\uFFFD", r) {
		return 0, fmt.Errorf("--delimiter %q: want one character, or tab", o.Delimiter)
	}
	return r, nil
}

// decimal returns zero if none was chosen.
func (o *Options) decimal() (byte, error) {
	mark, ok := map[string]byte{"": 0, "point": '.', "dot": '.', ".": '.', "comma": ',', ",": ','}[strings.ToLower(o.Decimal)]
	if !ok {
		return 0, fmt.Errorf("--decimal %q: want point or comma", o.Decimal)
	}
	return mark, nil
}
