// Package documents fetches, by PIR, the records that a search's hits stand for. Call [Open] before
// the search, and [Store.Fetch] after it.
//
// The number of lookups is that of the hits. Nothing that the server sees depends on which they are.
package documents

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/argos/argos/client"
	"github.com/argos/argos/internal/data/apps"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/pir"
	"github.com/argos/argos/verifier"
)

// A Store is a dataset whose positions, or whose keys in decimal, are the vectors' indexes.
type Store struct {
	client *client.Client
	name   string
	keyed  bool
}

// Open finds out how the named dataset is looked up, and refuses one that cannot hold documents.
func Open(ctx context.Context, c *client.Client, name string) (*Store, error) {
	h, err := header(ctx, c, name)
	if err != nil {
		return nil, err
	}
	// A rule for keys could refuse some indexes and not others, which the server would see.
	plain := len(h.Details) == 0 && h.Normalize == "" && !h.Repeats
	if !plain || h.Kind != dataset.Keyed && h.Kind != dataset.Indexed {
		return nil, fmt.Errorf("%s cannot hold documents: that takes binary records, "+
			"or one row for each index, with no rule for its keys", name)
	}
	return &Store{client: c, name: name, keyed: h.Kind == dataset.Keyed}, nil
}

// header returns a dataset's header once it has passed the policy. It makes no exchange.
func header(ctx context.Context, c *client.Client, name string) (dataset.Header, error) {
	var encoded []byte
	errEnough := errors.New("only the header is wanted")
	err := c.Run(ctx, apps.Serving(dataset.Keyed).Name, name, func(shards []*client.Target) error {
		encoded = shards[0].Statement().Header
		return errEnough
	})
	if !errors.Is(err, errEnough) {
		return dataset.Header{}, err
	}
	h, err := dataset.ParseHeader(encoded, nil)
	if err != nil {
		return dataset.Header{}, fmt.Errorf("%w: %w", verifier.ErrFailed, err)
	}
	return h, nil
}

// Documents has one entry for each index that was asked for, in Rows if the store has keys, and
// otherwise in Records. An entry is nil if the store lacks it.
type Documents struct {
	Columns []string // of Rows, with the key first
	Rows    [][]string
	Records [][]byte
}

// Fetch makes one lookup for each index, repeated or not.
func (s *Store) Fetch(ctx context.Context, indexes []uint64) (*Documents, error) {
	if !s.keyed {
		answer, err := pir.GetIndex(ctx, s.client, s.name, indexes...)
		if err != nil {
			return nil, err
		}
		return &Documents{Records: answer.Records}, nil
	}

	keys := make([]string, len(indexes))
	for i, index := range indexes {
		keys[i] = strconv.FormatUint(index, 10)
	}
	answer, err := pir.Get(ctx, s.client, s.name, keys...)
	if err != nil {
		return nil, err
	}
	d := &Documents{Columns: append([]string{answer.KeyColumn}, answer.Columns...), Rows: make([][]string, len(keys))}
	for i, entry := range answer.Entries {
		if entry.Found() {
			d.Rows[i] = append([]string{entry.Key}, entry.Rows[0]...)
		}
	}
	return d, nil
}
