// Package scanclient is the client's half of the scheme rlwe-scan/1. Give [Parse] to package request.
//
// A lookup fetches one row of each table. Its size and cost do not depend on which.
package scanclient

import (
	"bytes"
	"crypto/subtle"
	"fmt"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/lattice"
	"github.com/argos/argos/pir/internal/request"
	"github.com/argos/argos/pir/internal/scan/layout"
	"github.com/argos/argos/pir/internal/scan/scheme"
	"github.com/argos/argos/transcript"
)

// Name is the scheme's name in a statement.
const Name = scheme.Name

// A source is one version of a dataset.
type source struct {
	header dataset.Header
	root   transcript.Digest
	shards []layout.Layout
}

// Parse is the scheme's [request.Parser].
func Parse(statements []transcript.Statement) (dataset.Header, request.Layout, error) {
	s := &source{root: statements[0].Root, shards: make([]layout.Layout, len(statements))}
	for i, statement := range statements {
		var err error
		s.header, s.shards[i], err = layout.Parse(statement)
		if err != nil {
			return dataset.Header{}, nil, err
		}
	}
	return s.header, s, nil
}

func (s *source) ReplySize(shard int) int { return s.shards[shard].ReplySize() }

// NewQuerier has no use for the lasting key: nothing secret outlives a lookup.
func (s *source) NewQuerier(_, random lattice.Seed) request.Querier {
	return &querier{source: s, random: random}
}

type querier struct {
	*source
	random lattice.Seed
}

// secret differs for each request, shard and lookup, padding included.
func (q *querier) secret(shard int, lookup request.Lookup) *scheme.Secret {
	label := fmt.Sprintf("pir/scan/shard %d/lookup %d", shard, lookup.Number)
	return scheme.NewSecret(lattice.NewStream(q.random, label))
}

func (q *querier) Input(_ transcript.Digest, shard int, lookups []request.Lookup) []byte {
	l := q.shards[shard]
	input := append(make([]byte, 0, 1+len(lookups)*l.LookupSize()), layout.CallLookups)
	for _, lookup := range lookups {
		input = q.secret(shard, lookup).AppendLookup(input, l, q.rows(shard, lookup))
	}
	return input
}

// rows returns the row of each table that may hold what is looked up.
func (s *source) rows(shard int, lookup request.Lookup) []int {
	switch s.header.Kind {
	case dataset.Indexed:
		row, _ := s.slots(shard).Locate(lookup.Offset)
		return []int{row}
	case dataset.Hashes:
		bucket, _ := dataset.SplitHash(dataset.KeyHash(lookup.Key))
		row, _ := s.filters(shard).Locate(bucket)
		return []int{row}
	}
	l := s.shards[shard]
	hasher := layout.NewHasher(s.header, s.root, uint32(shard), uint32(len(s.shards)))
	f := layout.NewFingerprint(dataset.KeyHash(lookup.Key))
	return []int{hasher.MainRow(f, l[layout.Main]), hasher.SideRow(f, l[layout.Side])}
}

func (s *source) slots(shard int) layout.Slots {
	return layout.NewSlots(s.shards[shard][layout.Main], int(s.header.MaxValue))
}

func (s *source) filters(shard int) layout.Filters {
	return layout.NewFilters(s.header, uint32(shard), uint32(len(s.shards)), s.shards[shard][layout.Main])
}

func (q *querier) Value(shard int, lookup request.Lookup, reply []byte) []byte {
	secret := q.secret(shard, lookup)
	var contents [][]byte
	for table, row := range q.rows(shard, lookup) {
		size := q.shards[shard][table].ReplySize()
		contents = append(contents, secret.Decrypt(reply[:size], row))
		reply = reply[size:]
	}
	switch q.header.Kind {
	case dataset.Keyed:
		return find(lookup.Key, contents)
	case dataset.Hashes:
		return findHash(lookup.Key, q.filters(shard), contents[layout.Main])
	}
	_, start := q.slots(shard).Locate(lookup.Offset)
	return bytes.Clone(contents[layout.Main][start:][:q.header.MaxValue])
}

// find returns a key's value from its rows, which it reads to their ends. An empty value is not nil.
func find(key []byte, rows [][]byte) (found []byte) {
	for _, row := range rows {
		for {
			other, value, rest, ok := dataset.CutEntry(row)
			if !ok {
				break
			}
			if bytes.Equal(other, key) {
				found = value
			}
			row = rest
		}
	}
	return bytes.Clone(found)
}

// findHash returns an empty value if a key's own filter has it. It searches all the row's filters alike.
func findHash(key []byte, filters layout.Filters, row []byte) []byte {
	bucket, tail := dataset.SplitHash(dataset.KeyHash(key))
	_, position := filters.Locate(bucket)
	found := 0
	for i := range filters.PerRow() {
		var filter layout.Filter
		filter, row = layout.CutFilter(row)
		found |= filter.Match(tail) & subtle.ConstantTimeEq(int32(i), int32(position))
	}
	if found == 0 {
		return nil
	}
	return []byte{}
}
