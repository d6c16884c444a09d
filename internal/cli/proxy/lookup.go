package proxy

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/argos/argos/client"
	"github.com/argos/argos/pir"
	"github.com/argos/argos/psi"
)

type lookupRequest struct {
	Keys    []*string `json:"keys"`
	Indexes []*uint64 `json:"indexes"`
}

// An entry has the form that argos pir get --json prints: a key and its row's
// cells, or an index and its record in base64.
type entry struct {
	Key   *string         `json:"key,omitempty"`
	Index *uint64         `json:"index,omitempty"`
	Found bool            `json:"found"`
	Value json.RawMessage `json:"value"`
}

func found[Value map[string]string | []byte](e entry, value Value) entry {
	e.Value, _ = json.Marshal(value) // these types always encode
	e.Found = value != nil
	return e
}

func lookUp(ctx context.Context, c *client.Client, name string, request lookupRequest) ([]entry, error) {
	if (len(request.Keys) > 0) == (len(request.Indexes) > 0) {
		return nil, errors.New(`give either "keys", a list of strings, or "indexes", a list of numbers`)
	}
	if len(request.Indexes) > 0 {
		return lookUpIndexes(ctx, c, name, request.Indexes)
	}
	keys, err := values("keys", request.Keys)
	if err != nil {
		return nil, err
	}
	answer, err := pir.Get(ctx, c, name, keys...)
	if bad, ok := errors.AsType[*pir.KeyError](err); ok {
		return nil, fmt.Errorf("keys[%d]: %w", bad.Position, bad.Err)
	} else if err != nil {
		return nil, err
	}
	var entries []entry
	for _, e := range answer.Entries {
		if !e.Found() {
			entries = append(entries, entry{Key: &e.Key})
		}
		for _, row := range e.Rows {
			entries = append(entries, found(entry{Key: &e.Key}, named(answer.Columns, row)))
		}
	}
	return entries, nil
}

func lookUpIndexes(ctx context.Context, c *client.Client, name string, asked []*uint64) ([]entry, error) {
	indexes, err := values("indexes", asked)
	if err != nil {
		return nil, err
	}
	answer, err := pir.GetIndex(ctx, c, name, indexes...)
	if err != nil {
		return nil, err
	}
	entries := make([]entry, len(indexes))
	for i, record := range answer.Records {
		entries[i] = found(entry{Index: asked[i]}, record)
	}
	return entries, nil
}

type matchRequest struct {
	Items []*string `json:"items"`
}

type member struct {
	Item   string              `json:"item"`
	Index  int                 `json:"index"`
	Labels []map[string]string `json:"labels,omitempty"`
}

func match(ctx context.Context, c *client.Client, name string, request matchRequest) ([]member, error) {
	if request.Items == nil {
		return nil, errors.New(`give "items", a list of strings`)
	}
	items, err := values("items", request.Items)
	if err != nil {
		return nil, err
	}
	result, err := psi.Match(ctx, c, name, items)
	if bad, ok := errors.AsType[*psi.ItemError](err); ok {
		return nil, fmt.Errorf("items[%d]: %w", bad.Index, bad.Err)
	} else if err != nil {
		return nil, err
	}
	members := []member{}
	for _, m := range result.Matches {
		var labels []map[string]string
		for _, row := range m.Labels {
			labels = append(labels, named(result.Columns, row))
		}
		for _, index := range append(m.Repeats, m.Index) {
			members = append(members, member{items[index], index, labels})
		}
	}
	slices.SortFunc(members, func(a, b member) int { return a.Index - b.Index })
	return members, nil
}

// values refuses a null, which encoding/json would read as "" or 0.
func values[T any](field string, list []*T) ([]T, error) {
	all := make([]T, len(list))
	for i, value := range list {
		if value == nil {
			return nil, fmt.Errorf("%s[%d] is null", field, i)
		}
		all[i] = *value
	}
	return all, nil
}

func named(columns, row []string) map[string]string {
	cells := make(map[string]string, len(row))
	for i, cell := range row {
		cells[columns[i]] = cell
	}
	return cells
}
