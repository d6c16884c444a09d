package importer

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/items"
	"github.com/argos/argos/internal/data/normalize"
	"github.com/argos/argos/internal/data/table"
)

const maxText = 64 << 10

// KeyedOptions say how to import rows that are looked up by key.
type KeyedOptions struct {
	Table        table.Options
	Key          string
	Rule, Region string
	Duplicates   Duplicates
	SkipInvalid  bool
}

// Keyed imports a table. A key loses the spaces around it; other cells are kept
// exactly.
func (j *Job) Keyed(o KeyedOptions) (*dataset.State, error) {
	rule, err := normalize.New(o.Rule, o.Region)
	if err != nil {
		return nil, err
	}
	r, err := table.NewReader(j, j.Name, o.Table)
	if err != nil {
		return nil, err
	}
	if o.Key == "" {
		return nil, fmt.Errorf("%s: name the column to look up with --key; %s", r.Name, r.Listing())
	}
	keyColumn, err := r.Column(o.Key)
	if err != nil {
		return nil, err
	}
	columns, err := r.Selected()
	if err != nil {
		return nil, err
	}
	columns = slices.DeleteFunc(columns, func(column int) bool { return column == keyColumn })
	h := dataset.Header{Kind: dataset.Keyed, Key: r.Names[keyColumn]}
	for _, column := range columns {
		h.Columns = append(h.Columns, dataset.Column{Name: r.Names[column]})
	}
	b, err := j.newBuilder(r.Text, withRule(h, o.Rule, o.Region), dataset.Salt{}, o.Duplicates)
	if err != nil {
		return nil, err
	}
	defer b.sorter.close()
	var value []byte
	for {
		row, err := r.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		key, err := rule(strings.TrimSpace(row[keyColumn]))
		if len(key) > dataset.MaxKey {
			err = fmt.Errorf("it is longer than %d bytes", dataset.MaxKey)
		}
		if err != nil {
			if err := r.Reject(r.Line(), o.SkipInvalid, fmt.Errorf("the key %.60q cannot be used: %w", row[keyColumn], err)); err != nil {
				return nil, err
			}
			continue
		}
		r.WarnOfAccents(r.Line(), key)
		value = value[:0]
		for _, column := range columns {
			value = dataset.AppendCell(value, row[column])
		}
		if err := b.add(r.Line(), key, value); err != nil {
			return nil, err
		}
	}
	r.WarnOfRejects()
	if r.EndsInTotal() {
		r.Warnf(r.Line(), "the last row is labelled as a total, but is read as data")
	}
	return b.write()
}

// SetOptions say how to import a private set.
type SetOptions struct {
	Items      items.Options
	Duplicates Duplicates
	Salt       dataset.Salt
	// Check, if set, can refuse the set while it is being read. It gets the
	// number of items that the source seems to hold, repeats included.
	Check func(items uint64, longestLabel int) error
}

// Set imports items and their labels. An item that repeats with the same label
// counts once.
func (j *Job) Set(o SetOptions) (*dataset.State, error) {
	r, err := items.NewReader(j, j.Name, o.Items)
	if err != nil {
		return nil, err
	}
	h := dataset.Header{Kind: dataset.Set}
	for _, name := range r.Labels {
		h.Columns = append(h.Columns, dataset.Column{Name: name})
	}
	b, err := j.newBuilder(r.Text, withRule(h, o.Items.Rule, o.Items.Region), o.Salt, o.Duplicates)
	if err != nil {
		return nil, err
	}
	defer b.sorter.close()
	var label []byte
	var longest int
	err = r.Read(func(item items.Item) error {
		label = label[:0]
		for _, cell := range item.Label {
			label = dataset.AppendCell(label, cell)
		}
		if len(label) > longest && o.Check != nil {
			longest = len(label)
			if err := o.Check(0, longest); err != nil {
				return r.Errorf(item.Line, "%w", err)
			}
		}
		if count := b.sorter.count + 1; count%(1<<20) == 0 && o.Check != nil {
			if err := o.Check(uint64(float64(count)*max(1, float64(j.Size)/float64(j.read))), longest); err != nil {
				return err
			}
		}
		return b.add(item.Line, item.Key, label)
	})
	if err != nil {
		return nil, err
	}
	return b.write()
}

func withRule(h dataset.Header, rule, region string) dataset.Header {
	if rule != normalize.None {
		h.Normalize, h.Region = rule, strings.ToUpper(region)
	}
	return h
}

// Duplicates says what to do with rows that share a key.
type Duplicates string

// The choices of Duplicates. The zero value is Refuse.
const (
	Refuse Duplicates = "error"
	First  Duplicates = "first"
	Last   Duplicates = "last"
	All    Duplicates = "all"
)

// A DuplicateError names the earliest row that repeats a key.
type DuplicateError struct{ error }

// A builder sorts rows, and makes one record of those that share a key.
type builder struct {
	job        *Job
	text       *table.Text
	header     dataset.Header
	salt       dataset.Salt
	duplicates Duplicates
	w          *dataset.Writer
	sorter     sorter

	kept  entry    // the row that stands for the current key
	rows  [][]byte // the values of the current key's later rows, under All
	bytes int      // in kept and rows

	clash   [2]int // the lines of the earliest repeat, under Refuse
	key     string
	repeats int
}

func (j *Job) newBuilder(text *table.Text, h dataset.Header, salt dataset.Salt, d Duplicates) (*builder, error) {
	if d = cmp.Or(d, Refuse); !slices.Contains([]Duplicates{Refuse, First, Last, All}, d) {
		return nil, fmt.Errorf("--duplicates %q: want error, first, last or all", d)
	}
	h.Repeats = d == All && len(h.Columns) > 0
	w, err := j.newWriter(h, salt)
	return &builder{
		job: j, text: text, header: h, salt: salt, duplicates: d, w: w,
		sorter: sorter{dir: j.TempDir, runSize: cmp.Or(j.runSize, defaultRunSize)},
	}, err
}

func (b *builder) add(line int, key string, value []byte) error {
	if len(value) > dataset.MaxValue {
		return b.text.Errorf(line, "the row takes %d bytes, and the limit is 64 KiB: leave columns out with --columns, or check for a quote left open", len(value))
	}
	return b.sorter.add(b.salt.KeyHash([]byte(key)), line, key, value)
}

func (b *builder) write() (*dataset.State, error) {
	var done int64
	err := b.sorter.each(func(e entry) error {
		if done++; done%4096 == 0 {
			if err := b.job.report("writing", done, int64(b.sorter.count)); err != nil {
				return err
			}
		}
		if len(b.kept) > 0 && bytes.Equal(e.hash(), b.kept.hash()) {
			return b.repeat(e)
		}
		err := b.flush()
		b.kept, b.rows, b.bytes = append(b.kept[:0], e...), b.rows[:0], len(e.record().Value)
		return err
	})
	if err != nil {
		return nil, err
	}
	if err := b.flush(); err != nil {
		return nil, err
	}
	if b.repeats > 0 {
		what := fmt.Sprintf("the key %.60q repeats that of line %d", b.key, b.clash[0])
		if b.header.Kind == dataset.Set {
			what = fmt.Sprintf("the item repeats that of line %d, with another label", b.clash[0])
		}
		return nil, DuplicateError{b.text.Errorf(b.clash[1], "%s (such rows: %d); choose --duplicates first, last or all", what, b.repeats)}
	}
	return b.w.Close()
}

func (b *builder) repeat(e entry) error {
	r := e.record()
	same := func(value []byte) bool { return bytes.Equal(value, r.Value) }
	switch {
	case b.header.Kind == dataset.Set && (same(b.kept.record().Value) || slices.ContainsFunc(b.rows, same)):
	case b.duplicates == Refuse:
		if b.repeats++; b.repeats == 1 || e.line() < b.clash[1] {
			b.clash, b.key = [2]int{b.kept.line(), e.line()}, string(r.Key)
		}
	case b.duplicates == Last:
		b.kept = append(b.kept[:0], e...)
	case b.header.Repeats:
		if b.bytes += len(r.Value); b.bytes > dataset.MaxValue {
			return b.text.Errorf(e.line(), "with this row, those that share the key of line %d pass the limit of 64 KiB", b.kept.line())
		}
		b.rows = append(b.rows, bytes.Clone(r.Value))
	}
	return nil
}

func (b *builder) flush() error {
	if len(b.kept) == 0 || b.repeats > 0 {
		return nil
	}
	r := b.kept.record()
	if len(b.rows) > 0 {
		b.rows = append(b.rows, r.Value)
		slices.SortFunc(b.rows, bytes.Compare)
		r.Value = slices.Concat(b.rows...)
	}
	return b.w.Add(r)
}
