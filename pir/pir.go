// Package pir looks records up in a server's dataset without telling the server which.
//
// [Get] looks up keys, and [GetIndex] positions. Each verifies, before it decrypts anything, that the
// policy's program computed the answer from the policy's dataset, so "not found" is as certain as a
// value. The server learns the number of lookups, rounded up to 1, 2, 4 or a multiple of 8, and, in a scheme
// that caches evaluation keys, which requests share them. A hit and a miss look the same to it.
//
// Errors are those of [client.Client.Run]: one that wraps verifier.ErrFailed means that the server
// cannot be trusted.
package pir

import (
	"context"
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/argos/argos/client"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/normalize"
	"github.com/argos/argos/verifier"
)

// An Answer is the verified result of [Get].
type Answer struct {
	// KeyColumn and Columns name the key and the cells of each row.
	KeyColumn string
	Columns   []string
	// Entries has one entry for each key asked, in order.
	Entries []Entry
	// Verdicts has one verdict for each shard. [client.OnVerified] gives the receipts.
	Verdicts []*verifier.Verdict
}

// An Entry is what a dataset holds under one key.
type Entry struct {
	// Key is as it was asked, before normalisation.
	Key string
	// Rows is empty if the key is absent. It has several rows only if the dataset keeps duplicates.
	Rows [][]string
}

// Found reports whether the dataset has the key.
func (e Entry) Found() bool { return len(e.Rows) > 0 }

// A KeyError says that a key does not suit the dataset's normalisation rule. No lookup was sent.
type KeyError struct {
	Position int // among the keys asked, from 0
	Err      error
}

func (e *KeyError) Error() string { return fmt.Sprintf("key %d: %v", e.Position+1, e.Err) }
func (e *KeyError) Unwrap() error { return e.Err }

// Get looks up 1 to 16,384 keys in the named dataset. As when it was built, a key loses the spaces
// around it and then goes through the dataset's normalisation rule. All of them share one exchange
// with each shard.
func Get(ctx context.Context, c *client.Client, name string, keys ...string) (*Answer, error) {
	result, err := lookUp(ctx, c, name, func(h dataset.Header) ([][]byte, error) {
		if h.Kind != dataset.Keyed {
			return nil, fmt.Errorf("%s is looked up by index, not by key", name)
		}
		return normalizeKeys(h, keys)
	})
	if err != nil {
		return nil, err
	}
	return newAnswer(keys, result)
}

func normalizeKeys(h dataset.Header, keys []string) ([][]byte, error) {
	rule, err := normalize.New(h.Normalize, h.Region)
	if err != nil {
		return nil, err
	}
	questions := make([][]byte, len(keys))
	for i, key := range keys {
		normal, err := rule(strings.TrimSpace(key))
		if err != nil {
			return nil, &KeyError{Position: i, Err: err}
		}
		questions[i] = []byte(normal)
	}
	return questions, nil
}

func newAnswer(keys []string, result *outcome) (*Answer, error) {
	answer := &Answer{
		KeyColumn: result.header.Key,
		Entries:   make([]Entry, len(keys)),
		Verdicts:  result.verdicts,
	}
	for _, column := range result.header.Columns {
		answer.Columns = append(answer.Columns, column.Name)
	}
	for i, value := range result.values {
		answer.Entries[i].Key = keys[i]
		if value == nil {
			continue
		}
		rows, err := result.header.Rows(value)
		if err != nil {
			return nil, failed(err)
		}
		answer.Entries[i].Rows = rows
	}
	return answer, nil
}

// An IndexAnswer is the verified result of [GetIndex].
type IndexAnswer struct {
	// Records has one record for each index asked, in order, or nil for an index past the end.
	Records [][]byte
	// Length is the number of records in the dataset.
	Length uint64
	// Verdicts has one verdict for each shard. [client.OnVerified] gives the receipts.
	Verdicts []*verifier.Verdict
}

// GetIndex fetches 1 to 16,384 records of the named dataset by their positions, which start at 0.
// All of them share one exchange with each shard. An index past the end costs a lookup like any
// other, so that the server cannot tell.
func GetIndex(ctx context.Context, c *client.Client, name string, indexes ...uint64) (*IndexAnswer, error) {
	result, err := lookUp(ctx, c, name, func(h dataset.Header) ([][]byte, error) {
		if h.Kind != dataset.Indexed {
			return nil, fmt.Errorf("%s is looked up by key, not by index", name)
		}
		questions := make([][]byte, len(indexes))
		for i, index := range indexes {
			questions[i] = binary.BigEndian.AppendUint64(nil, index)
		}
		return questions, nil
	})
	if err != nil {
		return nil, err
	}
	return &IndexAnswer{Records: result.values, Length: result.header.Records, Verdicts: result.verdicts}, nil
}

func failed(err error) error { return fmt.Errorf("%w: %w", verifier.ErrFailed, err) }
