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
	// Skipped lists the keys that [GetValid] could not use. Their entries have no rows.
	Skipped []KeyError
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

// Get looks up as many as 16,384 keys in the named dataset. As when it was built, a key loses the spaces
// around it and then goes through the dataset's normalisation rule. All of them share one exchange
// with each shard. With no keys it asks nothing, and the answer is empty.
func Get(ctx context.Context, c *client.Client, name string, keys ...string) (*Answer, error) {
	return get(ctx, c, name, keys, false)
}

// GetValid is [Get] for keys of which some may not suit the rule. It lists those in
// [Answer.Skipped]. Each costs a lookup like any other, so that the server cannot tell.
func GetValid(ctx context.Context, c *client.Client, name string, keys ...string) (*Answer, error) {
	return get(ctx, c, name, keys, true)
}

func get(ctx context.Context, c *client.Client, name string, keys []string, skipInvalid bool) (*Answer, error) {
	if len(keys) == 0 {
		return &Answer{}, nil
	}
	var invalid []KeyError
	result, err := lookUp(ctx, c, name, func(h dataset.Header) (questions [][]byte, err error) {
		if h.Kind != dataset.Keyed {
			return nil, fmt.Errorf("%s is looked up by index, not by key", name)
		}
		questions, invalid, err = normalizeKeys(h, keys)
		if len(invalid) > 0 && !skipInvalid {
			return nil, &invalid[0]
		}
		return questions, err
	})
	if err != nil {
		return nil, err
	}
	answer, err := newAnswer(keys, result)
	if err != nil {
		return nil, err
	}
	answer.Skipped = invalid
	for _, skipped := range invalid {
		answer.Entries[skipped.Position].Rows = nil
	}
	return answer, nil
}

// standIn is looked up in place of an invalid key.
const standIn = "?"

func normalizeKeys(h dataset.Header, keys []string) (questions [][]byte, invalid []KeyError, err error) {
	rule, err := normalize.New(h.Normalize, h.Region)
	if err != nil {
		return nil, nil, err
	}
	for i, key := range keys {
		normal, err := rule(strings.TrimSpace(key))
		if err != nil {
			invalid = append(invalid, KeyError{Position: i, Err: err})
			normal = standIn
		}
		questions = append(questions, []byte(normal))
	}
	return questions, invalid, nil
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

// GetIndex fetches up to 16,384 records of the named dataset by their positions, which start at 0.
// All of them share one exchange with each shard. An index past the end costs a lookup like any
// other, so that the server cannot tell. With no indexes it asks nothing, and the answer is empty.
func GetIndex(ctx context.Context, c *client.Client, name string, indexes ...uint64) (*IndexAnswer, error) {
	if len(indexes) == 0 {
		return &IndexAnswer{}, nil
	}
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
