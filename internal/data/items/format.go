package items

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// The names of the formats.
const (
	Lines = "lines"
	Table = "table"
	VCard = "vcard"
	HIBP  = "hibp"
)

// A format is one way to write items in a file.
type format struct {
	// names are what users are told to choose from. aliases work too.
	names, aliases []string
	// matches reports whether the file seems to have the format.
	// Without it, the format must be chosen by name.
	matches func(*Reader) bool
	// start checks the options, and sets the reader's Labels and read.
	start func(*Reader) error
}

// formats go from general to specific: the last that matches a file wins. A new
// format is one row here, and a file with its functions. A new format of tables
// goes in package table instead.
var formats = []format{
	{names: []string{Lines}, matches: isLines, start: startLines},
	{names: []string{"csv", "tsv", "jsonl"}, aliases: []string{Table, "xlsx"}, matches: isTable, start: startTable},
	{names: []string{VCard}, aliases: []string{"vcf"}, matches: isVCard, start: startVCard},
	{names: []string{HIBP}, start: startHIBP},
}

// FormatNames lists the formats, for a sentence.
func FormatNames() string {
	var names []string
	for _, f := range formats {
		names = append(names, f.names...)
	}
	last := len(names) - 1
	return strings.Join(names[:last], ", ") + " or " + names[last]
}

// findFormat returns the format that the options name, or else the one that the
// file seems to have.
func (r *Reader) findFormat() (format, error) {
	chosen := strings.ToLower(r.options.Format)
	if r.IsWorkbook() {
		chosen = cmp.Or(chosen, Table)
	}
	for _, f := range slices.Backward(formats) {
		if slices.Contains(f.names, chosen) || slices.Contains(f.aliases, chosen) {
			return f, r.checkFits(f)
		}
		if chosen == "" && f.matches != nil && f.matches(r) {
			return f, nil
		}
	}
	return format{}, fmt.Errorf("unknown format %q: want %s", r.options.Format, FormatNames())
}

func (r *Reader) checkFits(f format) error {
	if r.IsWorkbook() && !slices.Contains(f.aliases, Table) {
		return fmt.Errorf("%s is a workbook, which cannot be read as %s", r.Name, f.names[0])
	}
	return nil
}

// checkNoColumns is for a format that has none.
func (r *Reader) checkNoColumns(format string) error {
	if r.options.choosesColumns() {
		return fmt.Errorf("%s is read as %s, which has no columns to choose", r.Name, format)
	}
	return nil
}
