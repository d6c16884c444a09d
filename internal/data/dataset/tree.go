package dataset

import (
	"crypto/sha256"
	"encoding/binary"
	"math/bits"

	"github.com/argos/argos/transcript"
)

// The number of buckets is fixed, so that a commitment depends on content alone.
// With 2^16, an enclave keeps 2 MiB of hashes for each version, and a changed row
// among a million is sent and rehashed with about 16 neighbours.
const (
	bucketBits = 16
	buckets    = 1 << bucketBits
	maxBucket  = 256 << 20 // bytes
)

const (
	labelKey      = "argos/v1/dataset/key"
	labelItem     = "argos/v1/dataset/item"
	labelBucket   = "argos/v1/dataset/bucket"
	labelNode     = "argos/v1/dataset/node"
	labelSalted   = "argos/v1/dataset/salted"
	labelChecksum = "argos/v1/dataset/checksum"
)

// appendLabel appends a hash's label after its length.
func appendLabel(dst []byte, name string) []byte {
	dst = append(dst, byte(len(name)))
	return append(dst, name...)
}

// hash needs no more lengths, because the label decides that of fixed.
func hash(name string, fixed, variable []byte) (d transcript.Digest) {
	h := sha256.New()
	h.Write(append(appendLabel(make([]byte, 0, 64), name), fixed...))
	h.Write(variable)
	h.Sum(d[:0])
	return d
}

// leaf and node give the zero digest to a subtree with no records, which makes
// small datasets cheap. Nobody can find bytes that hash to it.
func leaf(bucket uint32, data []byte) transcript.Digest {
	if len(data) == 0 {
		return transcript.Digest{}
	}
	return hash(labelBucket, binary.BigEndian.AppendUint32(make([]byte, 0, 4), bucket), data)
}

func node(left, right transcript.Digest) transcript.Digest {
	if left == (transcript.Digest{}) && right == left {
		return left
	}
	return hash(labelNode, left[:], right[:])
}

// A span is the buckets from start up to, but without, end.
type span struct{ start, end uint32 }

var everything = span{0, buckets}

func (s span) halves() (span, span) {
	middle := (s.start + s.end) / 2
	return span{s.start, middle}, span{middle, s.end}
}

func (s span) holds(bucket uint32) bool { return s.start <= bucket && bucket < s.end }

func (s span) overlaps(tree span) bool { return max(s.start, tree.start) < min(s.end, tree.end) }

func (s span) covers(tree span) bool { return s.start <= tree.start && tree.end <= s.end }

// siblings lists, from left to right, the largest subtrees of tree that lie
// outside s. They follow from s alone, so a sibling's hash can never stand in
// for a bucket of s: a shard that gives the right root is complete.
func (s span) siblings(tree span) []span {
	switch {
	case !s.overlaps(tree):
		return []span{tree}
	case s.covers(tree):
		return nil
	}
	left, right := tree.halves()
	return append(s.siblings(left), s.siblings(right)...)
}

// root hashes a subtree of a whole dataset.
func root(leaves []transcript.Digest, tree span) transcript.Digest {
	if tree.end-tree.start == 1 {
		return leaves[tree.start]
	}
	left, right := tree.halves()
	return node(root(leaves, left), root(leaves, right))
}

// root hashes tree from the leaves inside s, and consumes the hashes of its siblings.
func (s span) root(leaves []transcript.Digest, tree span, siblings *[]transcript.Digest) transcript.Digest {
	switch {
	case !s.overlaps(tree):
		sibling := (*siblings)[0]
		*siblings = (*siblings)[1:]
		return sibling
	case s.covers(tree):
		return root(leaves, tree)
	}
	left, right := tree.halves()
	return node(s.root(leaves, left, siblings), s.root(leaves, right, siblings))
}

func bucketOf(keyHash [32]byte) uint32 { return uint32(binary.BigEndian.Uint16(keyHash[:])) }

// shift is the base-2 logarithm of the number of positions in a bucket.
func (h *Header) shift() int {
	lastIndex := max(h.Records, 1) - 1
	return max(0, bits.Len64(lastIndex)-bucketBits)
}

func (h *Header) firstIndex(bucket uint32) uint64 { return min(uint64(bucket)<<h.shift(), h.Records) }

// span shares out evenly the buckets that can hold records. The last shard also
// takes those that cannot.
func (h *Header) span(shard, shards uint32) span {
	used := uint32(buckets)
	if !h.Kind.HasKeys() {
		used = uint32((h.Records + 1<<h.shift() - 1) >> h.shift())
	}
	if shard == shards-1 {
		return span{shard * used / shards, buckets}
	}
	return span{shard * used / shards, (shard + 1) * used / shards}
}

func (h *Header) shardOf(bucket, shards uint32) (shard uint32) {
	for shard+1 < shards && !h.span(shard, shards).holds(bucket) {
		shard++
	}
	return shard
}

// ShardOfKey returns the shard of a Keyed dataset that would hold key. A client
// must still ask every shard alike.
func (h Header) ShardOfKey(key []byte, shards uint32) uint32 {
	return h.shardOf(bucketOf(KeyHash(key)), shards)
}

// ShardOfIndex returns the shard of an Indexed dataset that holds a position.
func (h Header) ShardOfIndex(index uint64, shards uint32) uint32 {
	return h.shardOf(uint32(min(index>>h.shift(), buckets-1)), shards)
}

// Buckets returns the buckets of one shard: from first up to, but without, end. A
// key's bucket is the first two bytes of its hash.
func (h Header) Buckets(shard, shards uint32) (first, end uint32) {
	s := h.span(shard, shards)
	return s.start, s.end
}

// Span returns the positions that one shard of an Indexed dataset holds: from
// first up to, but without, end.
func (h Header) Span(shard, shards uint32) (first, end uint64) {
	s := h.span(shard, shards)
	return h.firstIndex(s.start), h.firstIndex(s.end)
}
