package dataset

import (
	"encoding/binary"
	"io"
)

// A Hashes dataset keeps the first HashSize bytes of each [KeyHash]. The bucket's number stands for
// two of them, and the bucket holds the rest, which are the tail.
const (
	HashSize = 2 + tailSize
	tailSize = 8
)

// SplitHash returns the bucket and the tail of a record's Hash.
func SplitHash(hash [32]byte) (bucket uint32, tail uint64) {
	return bucketOf(hash), binary.BigEndian.Uint64(hash[2:])
}

// JoinHash undoes [SplitHash]. The bytes that are not kept are zero.
func JoinHash(bucket uint32, tail uint64) (hash [32]byte) {
	binary.BigEndian.PutUint16(hash[:], uint16(bucket))
	binary.BigEndian.PutUint64(hash[2:], tail)
	return hash
}

// Tails is the content of one bucket of a Hashes dataset, in strictly rising order.
type Tails []byte

// Len returns the number of tails.
func (t Tails) Len() int { return len(t) / tailSize }

// At returns the i-th tail.
func (t Tails) At(i int) uint64 { return binary.BigEndian.Uint64(t[i*tailSize:]) }

// A TailsVisitor gets buckets in rising order. The tails are valid only during the call.
type TailsVisitor func(bucket uint32, tails Tails) error

func scanHashes(bucket uint32, tails Tails, visit func(Record) error) (tally, error) {
	if len(tails)%tailSize != 0 {
		return tally{}, invalid("bucket %d holds a part of a hash", bucket)
	}
	for i := 1; i < tails.Len(); i++ {
		if tails.At(i-1) >= tails.At(i) {
			return tally{}, invalid("bucket %d holds a repeated or misplaced hash", bucket)
		}
	}
	for i := 0; visit != nil && i < tails.Len(); i++ {
		if err := visit(Record{Hash: JoinHash(bucket, tails.At(i))}); err != nil {
			return tally{}, err
		}
	}
	return tally{records: uint64(tails.Len())}, nil
}

// ReadTails is [Reader.Read] for a Hashes dataset, a bucket at a time. It skips the empty ones.
func (r *Reader) ReadTails(visit TailsVisitor) (*State, error) {
	for {
		bucket, data, _, err := r.next(nil)
		if err != nil {
			return nil, err
		}
		if bucket == endMark {
			return r.state, nil
		}
		if err := visit(bucket, data); err != nil {
			return nil, err
		}
	}
}

// UpdateTails is [State.Update] for a Hashes dataset. It visits the new content, which may be empty,
// of each bucket that changes, and keeps none of it. If it fails, drop them all.
func (s *State) UpdateTails(delta io.Reader, visit TailsVisitor) (*State, error) {
	u, err := newUpdate(delta, &s.preamble)
	if err != nil {
		return nil, err
	}
	return s.follow(u, func(_, _ tally) error { return visit(u.bucket, u.new.Bytes()) })
}
