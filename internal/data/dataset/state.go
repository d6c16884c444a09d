package dataset

import (
	"slices"

	"github.com/argos/argos/transcript"
)

// A Shard says which part of a dataset a file holds. A whole dataset is shard 0 of 1.
type Shard struct {
	Index, Count uint32
	// Records and Bytes are the number of records in this part, and the total
	// length of their values.
	Records, Bytes uint64
}

// A State is the hashes of one validated version, without its records. It takes
// 2.25 MiB, never changes, and is safe for concurrent use.
type State struct {
	preamble
	// Root is the root of the whole dataset, salted for a Set or a Model.
	Root transcript.Digest

	leaves  []transcript.Digest
	longest []uint32 // the longest value in each bucket
	sum     tally
}

func newState(p preamble) *State {
	return &State{preamble: p, leaves: make([]transcript.Digest, buckets), longest: make([]uint32, buckets)}
}

// Commitment returns the commitment to the whole dataset.
func (s *State) Commitment() transcript.Digest { return transcript.Commit(s.Header.Marshal(), s.Root) }

// Statement returns an enclave's statement for this version.
func (s *State) Statement(application, scheme string, layout []byte) transcript.Statement {
	return transcript.Statement{
		Application: application,
		Scheme:      scheme,
		Layout:      layout,
		Header:      s.Header.Marshal(),
		Root:        s.Root,
		Shard:       s.Shard.Index,
		Shards:      s.Shard.Count,
	}
}

// add accounts for the content of a bucket that was empty.
func (s *State) add(bucket uint32, data []byte, t tally) {
	s.leaves[bucket] = leaf(bucket, data)
	s.longest[bucket] = t.longest
	s.sum.records += t.records
	s.sum.bytes += t.bytes
}

// seal computes the root. It takes one sibling for each that the shard needs.
func (s *State) seal(siblings []transcript.Digest) {
	s.Root = s.span().root(s.leaves, everything, &siblings)
	if s.Header.Kind.Salted() {
		s.Root = hash(labelSalted, s.Salt[:], s.Root[:])
	}
}

// check seals s, and compares it with what its file claims.
func (s *State) check(t trailer) error {
	s.seal(t.siblings)
	if s.Commitment() != t.commitment {
		return invalid("the content does not match its commitment: the file is damaged")
	}
	if s.sum.records != s.Shard.Records || s.sum.bytes != s.Shard.Bytes || !s.longestAgrees() {
		return invalid("the content does not match the header's counts")
	}
	return nil
}

// longestAgrees compares the longest value with the header's. A shard need not
// hold it, and a dataset without keys has a MaxValue even if it is empty.
func (s *State) longestAgrees() bool {
	longest := slices.Max(s.longest)
	if s.Shard.Count == 1 && s.Header.Kind.HasKeys() {
		return longest == s.Header.MaxValue
	}
	return longest <= s.Header.MaxValue
}
