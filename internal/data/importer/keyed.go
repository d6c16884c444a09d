package importer

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/match"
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
	// Match is "ip" or "domain" for a list whose rows cover many keys, and otherwise "".
	// A list needs no Key if its source is plain lines or a hosts file.
	Match string
}

// Kind returns the kind of dataset that [Job.Keyed] makes. A list's records are pages.
func (o KeyedOptions) Kind() dataset.Kind {
	if o.Match != "" {
		return dataset.Indexed
	}
	return dataset.Keyed
}

// Keyed imports a table. A key loses the spaces around it; other cells are kept
// exactly.
func (j *Job) Keyed(o KeyedOptions) (*dataset.State, error) {
	if o.Match != "" {
		return j.list(o)
	}
	rows, err := j.openKeyed(o)
	if err != nil {
		return nil, err
	}
	b, err := j.newBuilder(rows.Text, withRule(rows.header(), o.Rule, o.Region), dataset.Salt{}, o.Duplicates)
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
		if match.LooksLikeNetwork(r.Names[0]) {
			r.Warnf(0, "%w", ErrLooksLikeNetworks)
		}
		return nil, table.KeyColumnError{Name: r.Name, Listing: r.Listing()}
	}
	rows, err := findColumns(r, o.Key)
	if err != nil {
		return nil, err
	}
	rows.normalize = rule
	rows.skipInvalid = o.SkipInvalid
	return rows, nil
}

func findColumns(r *table.Reader, key string) (*keyedRows, error) {
	keyColumn, err := r.Column(key)
	if err != nil {
		return nil, err
	}
	columns, err := r.Selected()
	if err != nil {
		return nil, err
	}
	columns = slices.DeleteFunc(columns, func(column int) bool { return column == keyColumn })
	return &keyedRows{Reader: r, keyColumn: keyColumn, columns: columns}, nil
}

func (r *keyedRows) header() dataset.Header {
	h := dataset.Header{Kind: dataset.Keyed, Key: r.Names[r.keyColumn]}
	for _, column := range r.columns {
		h.Columns = append(h.Columns, dataset.Column{Name: r.Names[column]})
	}
	return h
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
	return b.add(r.Line(), key, r.valueOf(row))
}

// valueOf returns a row's other cells as a value, which is valid until the next call.
func (r *keyedRows) valueOf(row []string) []byte {
	r.value = r.value[:0]
	for _, column := range r.columns {
		r.value = dataset.AppendCell(r.value, row[column])
	}
	return r.value
}

func withRule(h dataset.Header, rule, region string) dataset.Header {
	if rule != normalize.None {
		h.Normalize, h.Region = rule, strings.ToUpper(region)
	}
	return h
}
