package dataset

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
)

var (
	// ErrNoDelta says that two versions differ in more than their records: in
	// kind, columns, rules, salt, shard or the positions that a bucket holds.
	// The new one must be sent whole.
	ErrNoDelta = errors.New("no delta leads from the one version to the other")
	// ErrWrongBase says that a delta was made from another version.
	ErrWrongBase = errors.New("the delta was made from another version")
)

// A Change is one record that a delta adds (Old is nil), removes (New is nil)
// or gives another value.
type Change struct{ Old, New *Record }

func (p *preamble) leadsTo(next *preamble) bool {
	return p.Header.sameRules(next.Header) && p.Salt == next.Salt &&
		p.Shard.Index == next.Shard.Index && p.Shard.Count == next.Shard.Count && p.span() == next.span()
}

// Update checks a delta, and returns the next version and the changes that
// lead to it, in the order of Hash or Index. It leaves s as it is.
//
// Nothing in the delta is trusted. It holds the old and new content of each
// bucket that changes. The old must match the hash that s kept, the new is
// validated like a file's, and the changes are the difference between them. So
// the records of s, with the changes, are exactly what the next root commits to.
func (s *State) Update(delta io.Reader) (*State, []Change, error) {
	u, err := newUpdate(delta, &s.preamble)
	if err != nil {
		return nil, nil, err
	}
	var changes []Change
	next, err := s.follow(u, func(before, after content) error {
		changes = appendChanges(changes, before.records, after.records)
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	return next, changes, nil
}

// follow checks a delta, and visits each bucket while u stands on it.
func (s *State) follow(u *update, visit func(before, after content) error) (*State, error) {
	if u.base != s.Commitment() {
		return nil, fmt.Errorf("%w: %v", ErrWrongBase, u.base)
	}
	next := &State{preamble: u.preamble, leaves: slices.Clone(s.leaves), longest: slices.Clone(s.longest), sum: s.sum}
	for {
		if err := u.advance(); err != nil {
			return nil, err
		}
		if u.bucket == endMark {
			return next, next.check(u.trailer)
		}
		if leaf(u.bucket, u.old.Bytes()) != s.leaves[u.bucket] {
			return nil, invalid("the delta misstates the old content of bucket %d", u.bucket)
		}
		before, err := s.content(u.bucket, u.old.Bytes())
		if err != nil {
			return nil, err
		}
		after, err := next.content(u.bucket, u.new.Bytes())
		if err != nil {
			return nil, err
		}
		next.sum.records -= before.sum.records
		next.sum.bytes -= before.sum.bytes
		next.add(u.bucket, u.new.Bytes(), after.sum)
		if err := visit(before, after); err != nil {
			return nil, err
		}
	}
}

// A content is one bucket, decoded.
type content struct {
	records []Record
	sum     tally
}

func (p *preamble) content(bucket uint32, data []byte) (c content, err error) {
	c.sum, err = p.scan(bucket, data, func(r Record) error {
		c.records = append(c.records, r)
		return nil
	})
	return c, err
}

// appendChanges merges two sorted lists, and copies the records that differ.
func appendChanges(changes []Change, before, after []Record) []Change {
	take := func(list *[]Record) *Record {
		r := (*list)[0]
		*list = (*list)[1:]
		r.Key, r.Value = bytes.Clone(r.Key), bytes.Clone(r.Value)
		return &r
	}
	for len(before)+len(after) > 0 {
		order := cmp.Compare(len(after), len(before))
		if len(before) > 0 && len(after) > 0 {
			order = cmp.Or(bytes.Compare(before[0].Hash[:], after[0].Hash[:]), cmp.Compare(before[0].Index, after[0].Index))
		}
		switch {
		case order < 0:
			changes = append(changes, Change{Old: take(&before)})
		case order > 0:
			changes = append(changes, Change{New: take(&after)})
		case bytes.Equal(before[0].Value, after[0].Value):
			before, after = before[1:], after[1:]
		default:
			changes = append(changes, Change{take(&before), take(&after)})
		}
	}
	return changes
}

// Diff validates two files, and writes the delta from old to new. It fails with
// [ErrNoDelta] before it writes anything. After any other error, drop the output.
func Diff(delta io.Writer, old, new io.ReaderAt, oldSize, newSize int64) error {
	base, err := Stat(old, oldSize)
	if err != nil {
		return err
	}
	from, err := newCursor(io.NewSectionReader(old, 0, oldSize))
	if err != nil {
		return err
	}
	to, err := newCursor(io.NewSectionReader(new, 0, newSize))
	if err != nil {
		return err
	}
	if !from.leadsTo(&to.preamble) {
		return ErrNoDelta
	}
	e := newEncoder(delta, deltaMagic, &to.preamble)
	e.write(base.Commitment[:])
	for bucket := min(from.bucket, to.bucket); bucket != endMark; bucket = min(from.bucket, to.bucket) {
		if before, after := from.at(bucket), to.at(bucket); !bytes.Equal(before, after) {
			err = e.bucket(bucket, before, after)
		}
		if err = cmp.Or(err, from.pass(bucket), to.pass(bucket)); err != nil {
			return err
		}
	}
	return e.close(&to.preamble, to.trailer)
}

// Apply writes the file that a delta turns old into, validating all three. The
// result has the bytes of a fresh build. After an error, drop the output.
func Apply(file io.Writer, old, delta io.Reader) (*State, error) {
	from, err := newCursor(old)
	if err != nil {
		return nil, err
	}
	u, err := newUpdate(delta, &from.preamble)
	if err != nil {
		return nil, err
	}
	if err := u.advance(); err != nil {
		return nil, err
	}
	next, e := newState(u.preamble), newEncoder(file, fileMagic, &u.preamble)
	for bucket := min(from.bucket, u.bucket); bucket != endMark; bucket = min(from.bucket, u.bucket) {
		data := from.at(bucket)
		if bucket == u.bucket {
			if !bytes.Equal(data, u.old.Bytes()) {
				return nil, fmt.Errorf("%w: %v", ErrWrongBase, u.base)
			}
			data = u.new.Bytes()
		}
		t, err := next.scan(bucket, data, nil)
		if err == nil && len(data) > 0 {
			next.add(bucket, data, t)
			err = e.bucket(bucket, data)
		}
		if err == nil && bucket == u.bucket {
			err = u.advance()
		}
		if err = cmp.Or(err, from.pass(bucket)); err != nil {
			return nil, err
		}
	}
	if u.base != from.trailer.commitment {
		return nil, fmt.Errorf("%w: %v", ErrWrongBase, u.base)
	}
	if err := next.check(u.trailer); err != nil {
		return nil, err
	}
	return next, e.close(&u.preamble, u.trailer)
}
