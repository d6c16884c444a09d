package importer

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/match"
	"github.com/argos/argos/internal/data/table"
)

// Duplicates says what to do with rows that share a key.
type Duplicates string

// The choices of Duplicates. The zero value is Refuse.
const (
	Refuse Duplicates = "error"
	First  Duplicates = "first"
	Last   Duplicates = "last"
	All    Duplicates = "all"
)

// checked returns the choice, with Refuse for the zero value.
func (d Duplicates) checked() (Duplicates, error) {
	d = cmp.Or(d, Refuse)
	if !slices.Contains([]Duplicates{Refuse, First, Last, All}, d) {
		return "", fmt.Errorf("%q is not a way to settle duplicates: %w", d, ErrBadDuplicates)
	}
	return d, nil
}

// A DuplicateError names the earliest row that repeats a key.
type DuplicateError struct{ error }

// reportEvery is the number of rows written between reports of progress.
const reportEvery = 4096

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

	refused          refusals
	warnedOfNetworks bool
}

// refusals are the rows that repeat a key, under Refuse.
type refusals struct {
	count    int
	earliest duplicate
}

func (r *refusals) add(d duplicate) {
	r.count++
	if r.count == 1 || d.line < r.earliest.line {
		r.earliest = d
	}
}

// A duplicate is a row that repeats the key of an earlier one.
type duplicate struct {
	key             string
	line, firstLine int
}

func (j *Job) newBuilder(text *table.Text, h dataset.Header, salt dataset.Salt, d Duplicates) (*builder, error) {
	d, err := d.checked()
	if err != nil {
		return nil, err
	}
	h.Repeats = d == All && len(h.Columns) > 0
	w, err := j.newWriter(h, salt)
	if err != nil {
		return nil, err
	}
	return &builder{
		job:        j,
		text:       text,
		header:     h,
		salt:       salt,
		duplicates: d,
		w:          w,
		sorter:     sorter{dir: j.TempDir, runSize: cmp.Or(j.runSize, defaultRunSize)},
	}, nil
}

func (b *builder) add(line int, key string, value []byte) error {
	if len(value) > dataset.MaxValue {
		return b.text.Errorf(line, "the row takes %d bytes, and %w", len(value), ErrLongRow)
	}
	if !b.warnedOfNetworks && match.LooksLikeNetwork(key) {
		b.warnedOfNetworks = true
		b.text.Warnf(line, "%w", ErrLooksLikeNetworks)
	}
	return b.sorter.add(b.salt.KeyHash([]byte(key)), line, key, value)
}

// write completes the dataset from the rows that were added.
func (b *builder) write() (*dataset.State, error) {
	var done int64
	err := b.sorter.each(func(e entry) error {
		done++
		if done%reportEvery == 0 {
			if err := b.job.report("writing", done, int64(b.sorter.count)); err != nil {
				return err
			}
		}
		if len(b.kept) > 0 && bytes.Equal(e.hash(), b.kept.hash()) {
			return b.repeatKey(e)
		}
		return b.startKey(e)
	})
	if err != nil {
		return nil, err
	}
	if err := b.flush(); err != nil {
		return nil, err
	}
	if b.refused.count > 0 {
		return nil, b.duplicateError()
	}
	return b.w.Close()
}

func (b *builder) startKey(e entry) error {
	if err := b.flush(); err != nil {
		return err
	}
	b.kept = append(b.kept[:0], e...)
	b.rows = b.rows[:0]
	b.bytes = len(e.record().Value)
	return nil
}

func (b *builder) repeatKey(e entry) error {
	r := e.record()
	same := func(value []byte) bool { return bytes.Equal(value, r.Value) }
	if b.header.Kind == dataset.Set && (same(b.kept.record().Value) || slices.ContainsFunc(b.rows, same)) {
		return nil
	}

	switch {
	case b.duplicates == Refuse:
		b.refused.add(duplicate{key: string(r.Key), line: e.line(), firstLine: b.kept.line()})
	case b.duplicates == Last:
		b.kept = append(b.kept[:0], e...)
	case b.header.Repeats:
		b.bytes += len(r.Value)
		if b.bytes > dataset.MaxValue {
			return b.text.Errorf(e.line(),
				"with this row, those that share the key of line %d pass the limit of 64 KiB", b.kept.line())
		}
		b.rows = append(b.rows, bytes.Clone(r.Value))
	}
	return nil
}

// flush writes the current key's record. Once a row is refused it writes
// nothing, and the rest are read only to count them and to find the earliest.
func (b *builder) flush() error {
	if len(b.kept) == 0 || b.refused.count > 0 {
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

func (b *builder) duplicateError() error {
	d := b.refused.earliest
	what := fmt.Sprintf("the key %.60q repeats that of line %d", d.key, d.firstLine)
	if b.header.Kind == dataset.Set { // its items are private
		what = fmt.Sprintf("the item repeats that of line %d, with another label", d.firstLine)
	}
	return DuplicateError{b.text.Errorf(d.line, "%s (such rows: %d)", what, b.refused.count)}
}
