// Package items reads the items of a set from the files that users have: one
// item a line, columns of a table or contact export, vCards, and the lists of
// Have I Been Pwned. Call [Read], or [NewReader] to stream them with labels.
// Servers and clients share it, so both read a file alike.
//
// A new file format goes in format.go.
package items

import (
	"errors"
	"fmt"
	"io"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/normalize"
	"github.com/argos/argos/internal/data/table"
)

// Faults and doubts that an option settles. Errors and warnings wrap them.
var (
	ErrTwoChoices     = errors.New("the columns that hold items are chosen twice")
	ErrNoProperty     = errors.New("holds vCards, and nothing says which property to read")
	ErrLooksLikeTable = errors.New("each whole line is taken as an item")
	ErrTableHeader    = errors.New("this is the header of a table")
	ErrLooksLikeHIBP  = errors.New("this looks like a list from Have I Been Pwned")
	ErrNotHIBPDataset = errors.New("a list of password hashes goes only with a dataset built from one")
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

	exactLines bool // set by [ReadPasswords]
}

func (o *Options) choosesColumns() bool {
	return len(o.Keys) > 0 || len(o.Labels) > 0 || len(o.Table.Columns) > 0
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

	warnedOfPause, warnedOfSplit bool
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
	format, err := r.findFormat()
	if err != nil {
		return nil, err
	}
	if err := format.start(r); err != nil {
		return nil, err
	}
	return r, nil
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

// contacts reports whether the items are phone numbers or email addresses.
func (r *Reader) contacts() bool {
	return r.options.Rule == normalize.Phone || r.options.Rule == normalize.Email
}

func (r *Reader) key(text string) (string, error) {
	key, err := r.normalize(text)
	if len(key) > dataset.MaxKey {
		return "", fmt.Errorf("it is longer than %d bytes", dataset.MaxKey)
	}
	return key, err
}

// emit passes on an item whose text, for contacts, may be a list.
func (r *Reader) emit(item Item) error {
	key, err := r.key(item.Text)
	if err != nil && r.contacts() && !decimalComma.MatchString(item.Text) {
		return r.emitList(item)
	}
	return r.deliver(item, key, err)
}

// emitAs passes on an item whose key is the normal form of text.
func (r *Reader) emitAs(item Item, text string) error {
	key, err := r.key(text)
	return r.deliver(item, key, err)
}

// deliver gives an item its key, or rejects it for its fault.
func (r *Reader) deliver(item Item, key string, fault error) error {
	switch {
	case fault == nil:
		item.Key = key
		r.WarnOfAccents(item.Line, key)
		return r.visit(item)
	case r.contacts():
		return r.Reject(item.Line, r.options.SkipInvalid, fmt.Errorf("%.60q cannot be used: %w", item.Text, fault))
	}
	// The item is not shown, because it may be a password.
	return r.Reject(item.Line, r.options.SkipInvalid, fmt.Errorf("the item cannot be used: %w", fault))
}
