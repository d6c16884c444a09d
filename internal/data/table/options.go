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

	"github.com/spf13/cobra"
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

// AddFlags gives cmd the flags of every command that reads a table, and sends
// warnings to its standard error.
func (o *Options) AddFlags(cmd *cobra.Command) {
	f := cmd.Flags()
	f.StringSliceVar(&o.Columns, "columns", nil, "use only these `columns`, in this order; FIRST..LAST is a run of them")
	f.BoolVar(&o.NoHeader, "no-header", false, "the first row is data, and the columns are c1, c2, ...")
	f.IntVar(&o.SkipLines, "skip-lines", 0, "ignore the first `N` lines, such as a title")
	f.StringVar(&o.Delimiter, "delimiter", "", "the `character` between cells, or tab (default: found from the file)")
	f.StringVar(&o.Encoding, "encoding", "", "the file's `encoding`, such as windows-1252 (default: UTF-8, or as its byte order mark says)")
	o.Warn = func(message string) { fmt.Fprintln(cmd.ErrOrStderr(), "note:", message) }
}

// AddNumberFlags gives cmd the flag of commands that call [Reader.Numbers].
func (o *Options) AddNumberFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&o.Decimal, "decimal", "", "the decimal `mark`, point or comma (default: found from the numbers)")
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
