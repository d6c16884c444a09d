package importer

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/normalize"
	"github.com/argos/argos/internal/data/table"
)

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
	rows, err := j.openKeyed(o)
	if err != nil {
		return nil, err
	}
	h := dataset.Header{Kind: dataset.Keyed, Key: rows.Names[rows.keyColumn]}
	for _, column := range rows.columns {
		h.Columns = append(h.Columns, dataset.Column{Name: rows.Names[column]})
	}
	b, err := j.newBuilder(rows.Text, withRule(h, o.Rule, o.Region), dataset.Salt{}, o.Duplicates)
	if err != nil {
		return nil, err
	}
	defer b.sorter.close()

	for {
		row, err := rows.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		if err := rows.addTo(b, row); err != nil {
			return nil, err
		}
	}
	rows.WarnOfRejects()
	rows.WarnOfTotal()
	return b.write()
}

// keyedRows is a table whose key and value columns have been found.
type keyedRows struct {
	*table.Reader
	keyColumn   int
	columns     []int // of the value
	normalize   normalize.Func
	skipInvalid bool
	value       []byte // reused for each row
}

func (j *Job) openKeyed(o KeyedOptions) (*keyedRows, error) {
	rule, err := normalize.New(o.Rule, o.Region)
	if err != nil {
		return nil, err
	}
	r, err := table.NewReader(j, j.Name, o.Table)
	if err != nil {
		return nil, err
	}
	if o.Key == "" {
		return nil, table.KeyColumnError{Name: r.Name, Listing: r.Listing()}
	}
	keyColumn, err := r.Column(o.Key)
	if err != nil {
		return nil, err
	}
	columns, err := r.Selected()
	if err != nil {
		return nil, err
	}
	return &keyedRows{
		Reader:      r,
		keyColumn:   keyColumn,
		columns:     slices.DeleteFunc(columns, func(column int) bool { return column == keyColumn }),
		normalize:   rule,
		skipInvalid: o.SkipInvalid,
	}, nil
}

// addTo gives b the row that was just read, or rejects its key.
func (r *keyedRows) addTo(b *builder, row []string) error {
	cell := row[r.keyColumn]
	key, err := r.normalize(strings.TrimSpace(cell))
	if len(key) > dataset.MaxKey {
		err = fmt.Errorf("it is longer than %d bytes", dataset.MaxKey)
	}
	if err != nil {
		return r.Reject(r.Line(), r.skipInvalid, fmt.Errorf("the key %.60q cannot be used: %w", cell, err))
	}
	r.WarnOfAccents(r.Line(), key)

	r.value = r.value[:0]
	for _, column := range r.columns {
		r.value = dataset.AppendCell(r.value, row[column])
	}
	return b.add(r.Line(), key, r.value)
}

func withRule(h dataset.Header, rule, region string) dataset.Header {
	if rule != normalize.None {
		h.Normalize, h.Region = rule, strings.ToUpper(region)
	}
	return h
}
