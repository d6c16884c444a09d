// Package pir looks records up in a server's dataset without telling the server which.
//
// [Get] looks up keys, or addresses and host names in a list of networks or domains, and [GetIndex]
// looks up positions. Each verifies, before it decrypts anything, that the policy's program computed
// the answer from the policy's dataset, so "not found" is as certain as a value.
//
// The server learns the number of lookups, rounded up to 1, 2, 4 or a multiple of 8, and, in a
// scheme that caches evaluation keys, which requests share them. A hit and a miss look the same to it.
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
	"github.com/argos/argos/internal/data/match"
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
	// Matches is nil unless the dataset is a list of networks or domains. Then it has, for each entry,
	// the one that covers the key, such as "203.0.113.0/24" or "example.com", or "" if none does.
	Matches []string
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

// A KeyError says that a key does not suit the dataset's normalisation rule, or is not the address
// or host name that a list takes. No lookup was sent.
type KeyError struct {
	Position int // among the keys asked, from 0
	Err      error
}

func (e *KeyError) Error() string { return fmt.Sprintf("key %d: %v", e.Position+1, e.Err) }
func (e *KeyError) Unwrap() error { return e.Err }

// Get looks up as many as 16,384 keys in the named dataset. As when it was built, a key loses the spaces
// around it and then goes through the dataset's normalisation rule. All of them share one exchange
// with each shard. With no keys it asks nothing, and the answer is empty.
//
// In a list of networks, a key is an IPv4 or IPv6 address. In a list of domains, it is a host name or
// a URL. Either way its entry is the most specific row that covers it.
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
	var l *keyLookup // of the last attempt, whose version answers
	result, err := lookUp(ctx, c, name, func(h dataset.Header) (_ [][]byte, err error) {
		if l, err = newKeyLookup(name, h, keys); err != nil {
			return nil, err
		}
		if len(l.invalid) > 0 && !skipInvalid {
			return nil, &l.invalid[0]
		}
		return l.questions, nil
	})
	if err != nil {
		return nil, err
	}
	return l.answer(keys, result)
}

// A keyLookup is the questions that some keys put to one version of a dataset.
type keyLookup struct {
	questions [][]byte
	invalid   []KeyError
	list      *match.List // nil unless the dataset is one
}

// keyedStandIn is looked up in place of an invalid key.
const keyedStandIn = "?"

func newKeyLookup(name string, h dataset.Header, keys []string) (*keyLookup, error) {
	if match.IsList(h) {
		return newListLookup(h, keys)
	}
	if h.Kind == dataset.Hashes {
		return nil, errPasswordList(name)
	}
	if h.Kind != dataset.Keyed {
		return nil, fmt.Errorf("%s is looked up by index, not by key", name)
	}
	rule, err := normalize.New(h.Normalize, h.Region)
	if err != nil {
		return nil, err
	}
	ask := func(key string) ([]byte, error) {
		normal, err := rule(strings.TrimSpace(key))
		return []byte(normal), err
	}
	return newQuestions(keys, ask, []byte(keyedStandIn)), nil
}

func newQuestions(keys []string, ask func(key string) ([]byte, error), standIn []byte) *keyLookup {
	l := new(keyLookup)
	for i, key := range keys {
		question, err := ask(key)
		if err != nil {
			l.invalid = append(l.invalid, KeyError{Position: i, Err: err})
			question = standIn
		}
		l.questions = append(l.questions, question)
	}
	return l
}

func (l *keyLookup) answer(keys []string, result *outcome) (*Answer, error) {
	answer := &Answer{
		KeyColumn: result.header.Key,
		Entries:   make([]Entry, len(keys)),
		Skipped:   l.invalid,
		Verdicts:  result.verdicts,
	}
	for _, column := range result.header.Columns {
		answer.Columns = append(answer.Columns, column.Name)
	}
	for i, key := range keys {
		answer.Entries[i].Key = key
	}

	if l.list != nil {
		l.readPages(answer, result.values)
	} else if err := readValues(answer, result); err != nil {
		return nil, err
	}
	for _, skipped := range l.invalid {
		answer.Entries[skipped.Position].Rows = nil
	}
	return answer, nil
}

func readValues(answer *Answer, result *outcome) error {
	for i, value := range result.values {
		if value == nil {
			continue
		}
		rows, err := result.header.Rows(value)
		if err != nil {
			return failed(err)
		}
		answer.Entries[i].Rows = rows
	}
	return nil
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
		if h.Kind == dataset.Hashes {
			return nil, errPasswordList(name)
		}
		if h.Kind != dataset.Indexed || match.IsList(h) {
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
