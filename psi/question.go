package psi

import (
	"errors"
	"fmt"
	"maps"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/psi/internal/protocol"
)

// A question is the client's distinct items, in normal form and in the order that they first came.
type question struct {
	rule   Rule
	items  []Member
	inputs []protocol.Input
}

func newQuestion(rule Rule, keys []string) (*question, error) {
	q := &question{rule: rule}
	seen := make(map[string]int, min(len(keys), MaxItems))
	for i, key := range keys {
		if first, ok := seen[key]; ok {
			q.items[first].Repeats = append(q.items[first].Repeats, i)
			continue
		}
		if len(q.items) == MaxItems {
			return nil, fmt.Errorf("one match takes at most %d distinct items: split them", MaxItems)
		}
		seen[key] = len(q.items)
		q.items = append(q.items, Member{Item: key, Index: i})
		q.inputs = append(q.inputs, dataset.KeyHash([]byte(key)))
	}
	return q, nil
}

// answer decrypts the verified replies of every shard.
func (q *question) answer(shards []*conversation) (*Result, error) {
	labels, err := openAll(shards)
	if err != nil {
		return nil, err
	}

	header := shards[0].layout.Header
	result := &Result{}
	for _, column := range header.Columns {
		result.Columns = append(result.Columns, column.Name)
	}
	for i, member := range q.items {
		label, ok := labels[i]
		if !ok {
			continue
		}
		if len(result.Columns) > 0 {
			member.Labels, err = header.Rows(label)
			if err != nil {
				return nil, failed(err)
			}
		}
		result.Matches = append(result.Matches, member)
	}
	return result, nil
}

// openAll returns the label of each item that some shard holds, by the item's place in the question.
func openAll(shards []*conversation) (map[int][]byte, error) {
	labels := map[int][]byte{}
	for _, shard := range shards {
		found, err := shard.receiver.Open(shard.verified)
		if errors.Is(err, ErrUnplaced) {
			return nil, err
		}
		if err != nil {
			return nil, failed(err)
		}
		maps.Copy(labels, found)
	}
	return labels, nil
}
