// Package foldclient is the client's half of the scheme rlwe-fold/1. Give [Parse] to package request.
//
// A lookup fetches one bin of each table. Its size and cost do not depend on which.
package foldclient

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/lattice"
	"github.com/argos/argos/pir/internal/fold/layout"
	"github.com/argos/argos/pir/internal/fold/scheme"
	"github.com/argos/argos/pir/internal/request"
	"github.com/argos/argos/transcript"
)

// Name is the scheme's name in a statement.
const Name = scheme.Name

// A source is one version of a dataset.
type source struct {
	header dataset.Header
	shards []layout.Layout
}

// Parse is the scheme's [request.Parser].
func Parse(statements []transcript.Statement) (dataset.Header, request.Layout, error) {
	s := &source{shards: make([]layout.Layout, len(statements))}
	for i, statement := range statements {
		var err error
		s.header, s.shards[i], err = layout.Parse(statement)
		if err != nil {
			return dataset.Header{}, nil, err
		}
	}
	return s.header, s, nil
}

func (s *source) ReplySize(shard int) int {
	l := s.shards[shard]
	return l.Tables * l.Shape().ReplySize()
}

func (s *source) NewQuerier(key, random lattice.Seed) request.Querier {
	return &querier{source: s, secret: scheme.NewSecret(key), random: random}
}

type querier struct {
	*source
	secret *scheme.Secret
	random lattice.Seed
}

var _ request.KeyUploader = (*querier)(nil)

func (q *querier) KeysInput() []byte {
	return append([]byte{layout.CallKeys}, q.secret.PublicKeys()...)
}

func (q *querier) Input(keys transcript.Digest, shard int, lookups []request.Lookup) []byte {
	l := q.shards[shard]
	call := lookups[0].Number / request.MaxLookups
	random := lattice.NewStream(q.random, fmt.Sprintf("pir/shard %d/call %d", shard, call))

	input := slices.Grow(layout.StartLookups(keys), len(lookups)*l.Tables*scheme.QuerySize)
	for _, lookup := range lookups {
		for table := range l.Tables {
			input = q.secret.AppendQuery(input, l.Shape(), q.bin(l, table, lookup), random)
		}
	}
	return input
}

// bin returns the bin of a table that may hold what is looked up.
func (s *source) bin(l layout.Layout, table int, lookup request.Lookup) int {
	if s.header.Kind == dataset.Keyed {
		return l.Candidate(layout.NewFingerprint(dataset.KeyHash(lookup.Key)), table)
	}
	bin, _ := l.Locate(lookup.Offset, int(s.header.MaxValue))
	return bin
}

func (q *querier) Value(shard int, lookup request.Lookup, reply []byte) []byte {
	if q.header.Kind == dataset.Keyed {
		half := len(reply) / 2
		return find(lookup.Key, q.content(reply[:half]), q.content(reply[half:]))
	}
	size := int(q.header.MaxValue)
	_, start := q.shards[shard].Locate(lookup.Offset, size)
	return bytes.Clone(q.content(reply)[start:][:size])
}

// content returns what the bin in one table's reply holds.
func (q *querier) content(reply []byte) []byte { return layout.Unmask(q.secret.Decrypt(reply)) }

// find returns a key's value from its bins, which it reads to their ends. An empty value is not nil.
func find(key []byte, bins ...[]byte) (found []byte) {
	for _, content := range bins {
		for {
			other, value, rest, ok := dataset.CutEntry(content)
			if !ok {
				break
			}
			if bytes.Equal(other, key) {
				found = append([]byte{}, value...)
			}
			content = rest
		}
	}
	return found
}
