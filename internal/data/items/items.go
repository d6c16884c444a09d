// Package items reads the items of a set from the files that users have: one
// item a line, columns of a table or contact export, vCards, and the lists of
// Have I Been Pwned. Servers and clients share it, so both read a file alike.
package items

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/normalize"
	"github.com/argos/argos/internal/data/table"
)

// The names of the formats.
const (
	Lines = "lines"
	Table = "table"
	VCard = "vcard"
	HIBP  = "hibp"
)

// Options say how to read a file of items.
type Options struct {
	Table table.Options
	// Format is found from the options, the file's name and its first line if empty.
	Format string
	// Keys are the columns that hold items. A contact export needs none.
	Keys []string
	// Labels are the columns, or vCard properties, that make an item's label.
	Labels []string
	// Rule and Region are given to package normalize.
	Rule, Region string
	// SkipInvalid warns of an item that cannot be normalised, instead of failing.
	SkipInvalid bool
}

// An Item is one occurrence of an item. Repeats are not removed.
type Item struct {
	// Text is the item as the file has it, and Key its normal form.
	Text, Key string
	// Label has one cell for each of the reader's Labels. It is valid until the
	// next item.
	Label []string
	Line  int
}

// A Reader streams the items of one file.
type Reader struct {
	*table.Text
	// Labels are the names of a label's cells, as the file spells them.
	Labels []string

	options   Options
	normalize normalize.Func
	read      func() error
	visit     func(Item) error
}

// NewReader reads the start of src, whose name is a path or "-".
func NewReader(src io.Reader, name string, o Options) (*Reader, error) {
	rule, err := normalize.New(o.Rule, o.Region)
	if err != nil {
		return nil, err
	}
	text, err := table.NewText(src, name, o.Table)
	if err != nil {
		return nil, err
	}
	r := &Reader{Text: text, options: o, normalize: rule}
	format := strings.ToLower(cmp.Or(o.Format, r.findFormat(name)))
	switch format {
	case "csv", "tsv", "jsonl", Table:
		return r, r.startTable()
	case VCard, "vcf":
		return r, r.startVCard()
	case Lines:
		r.read = r.readLines
	case HIBP:
		if o.Rule != normalize.HIBP {
			return nil, errors.New("a list of password hashes goes only with a dataset built with --format hibp")
		}
		r.read, r.Labels = r.readHIBP, []string{"count"}
	default:
		return nil, fmt.Errorf("unknown format %q: want lines, csv, tsv, jsonl, vcard or hibp", o.Format)
	}
	if len(o.Keys)+len(o.Labels)+len(o.Table.Columns) > 0 {
		return nil, fmt.Errorf("%s is read as %s, which has no columns to choose", r.Name, format)
	}
	return r, nil
}

var vCardStart = regexp.MustCompile(`(?i)^\s*BEGIN:VCARD`)

func (r *Reader) findFormat(name string) string {
	o, extension := r.options, strings.ToLower(filepath.Ext(name))
	switch {
	case vCardStart.Match(r.Sample) || extension == ".vcf":
		return VCard
	case len(o.Keys)+len(o.Labels)+len(o.Table.Columns) > 0 || o.Table.Delimiter != "",
		slices.Contains([]string{".csv", ".tsv", ".tab", ".jsonl", ".ndjson", ".json"}, extension):
		return Table
	}
	return Lines
}

// Read passes each item to visit, in the file's order.
func (r *Reader) Read(visit func(Item) error) error {
	r.visit = visit
	if err := r.read(); !errors.Is(err, io.EOF) {
		return err
	}
	r.WarnOfRejects()
	return nil
}

// Read returns all the items of a file, without labels.
func Read(src io.Reader, name string, o Options) ([]Item, error) {
	r, err := NewReader(src, name, o)
	if err != nil {
		return nil, err
	}
	var all []Item
	err = r.Read(func(item Item) error {
		item.Label = nil
		all = append(all, item)
		return nil
	})
	return all, err
}

// separators part the numbers or addresses in one cell. Google writes ":::".
var separators = regexp.MustCompile(`\s*(:::|[;,|\n]|\s/\s)\s*`)

func (r *Reader) contacts() bool {
	return r.options.Rule == normalize.Phone || r.options.Rule == normalize.Email
}

// emit normalises text, which for contacts may be a list.
func (r *Reader) emit(text string, label []string, line int) error {
	key, err := r.normalize(text)
	if len(key) > dataset.MaxKey {
		err = fmt.Errorf("it is longer than %d bytes", dataset.MaxKey)
	}
	if err == nil {
		r.WarnOfAccents(line, key)
		return r.visit(Item{text, key, label, line})
	}
	if parts := separators.Split(text, -1); r.contacts() && len(parts) > 1 && !decimalComma.MatchString(text) {
		for _, part := range parts {
			if part != "" {
				if err := r.emit(part, label, line); err != nil {
					return err
				}
			}
		}
		return nil
	}
	// Any other item may be a password.
	shown := "the item"
	if r.contacts() {
		shown = fmt.Sprintf("%.60q", text)
	}
	return r.Reject(line, r.options.SkipInvalid, fmt.Errorf("%s cannot be used: %w", shown, err))
}

// decimalComma matches what a spreadsheet makes of a long number, as in 4,41E+11.
var decimalComma = regexp.MustCompile(`^\+?\d+,(\d+[eE][+-]?\d+|0+)$`)

func (r *Reader) empty() bool { return len(bytes.TrimSpace(r.Sample)) == 0 }
