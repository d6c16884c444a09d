package dataset

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"
)

var (
	// ErrNoDelta says that two versions differ in more than their records: in
	// kind, columns, rules, scheme, salt, shard, a model's details or the
	// positions that a bucket holds. The new one must be sent whole.
	ErrNoDelta = errors.New("no delta leads from the one version to the other")
	// ErrWrongBase says that a delta was made from another version.
	ErrWrongBase = errors.New("the delta was made from another version")
)

// A Change is one record that a delta adds (Old is nil), removes (New is nil)
// or gives another value.
type Change struct{ Old, New *Record }

// leadsTo reports whether a delta can turn p's version into next's.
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
	next, err := s.follow(u, func(_, _ tally) error {
		before, err := s.records(u.bucket, u.old.Bytes())
		if err != nil {
			return err
		}
		after, err := u.records(u.bucket, u.new.Bytes())
		changes = appendChanges(changes, before, after)
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	return next, changes, nil
}

// follow checks a delta, and visits each bucket while u stands on it.
func (s *State) follow(u *update, visit func(before, after tally) error) (*State, error) {
	if u.base != s.Commitment() {
		return nil, u.wrongBase()
	}
	next := &State{
		preamble: u.preamble,
		leaves:   slices.Clone(s.leaves),
		longest:  slices.Clone(s.longest),
		sum:      s.sum,
	}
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
		before, err := s.scan(u.bucket, u.old.Bytes(), nil)
		if err != nil {
			return nil, err
		}
		after, err := next.scan(u.bucket, u.new.Bytes(), nil)
		if err != nil {
			return nil, err
		}

		next.sum.records -= before.records
		next.sum.bytes -= before.bytes
		next.add(u.bucket, u.new.Bytes(), after)
		if err := visit(before, after); err != nil {
			return nil, err
		}
	}
}

// records decodes one bucket.
func (p *preamble) records(bucket uint32, data []byte) (records []Record, err error) {
	_, err = p.scan(bucket, data, func(r Record) error {
		records = append(records, r)
		return nil
	})
	return records, err
}

// appendChanges merges two sorted lists, and copies the records that differ.
func appendChanges(changes []Change, before, after []Record) []Change {
	for len(before) > 0 || len(after) > 0 {
		switch order := compareHeads(before, after); {
		case order < 0:
			changes = append(changes, Change{Old: before[0].clone()})
			before = before[1:]
		case order > 0:
			changes = append(changes, Change{New: after[0].clone()})
			after = after[1:]
		default:
			if !bytes.Equal(before[0].Value, after[0].Value) {
				changes = append(changes, Change{Old: before[0].clone(), New: after[0].clone()})
			}
			before, after = before[1:], after[1:]
		}
	}
	return changes
}

// compareHeads orders two lists by their first records. An empty list comes last.
func compareHeads(a, b []Record) int {
	switch {
	case len(a) == 0:
		return 1
	case len(b) == 0:
		return -1
	}
	return cmp.Or(bytes.Compare(a[0].Hash[:], b[0].Hash[:]), cmp.Compare(a[0].Index, b[0].Index))
}

func (r Record) clone() *Record {
	r.Key, r.Value = bytes.Clone(r.Key), bytes.Clone(r.Value)
	return &r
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
	for from.bucket != endMark || to.bucket != endMark {
		if err := diffBucket(e, from, to); err != nil {
			return err
		}
	}
	return e.close(&to.preamble, to.trailer)
}

// diffBucket writes the next bucket of either file if it differs, and moves past it.
func diffBucket(e *encoder, from, to *cursor) error {
	bucket := min(from.bucket, to.bucket)
	if before, after := from.at(bucket), to.at(bucket); !bytes.Equal(before, after) {
		if err := e.bucket(bucket, before, after); err != nil {
			return err
		}
	}
	if err := from.pass(bucket); err != nil {
		return err
	}
	return to.pass(bucket)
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

	next := newState(u.preamble)
	e := newEncoder(file, fileMagic, &u.preamble)
	for from.bucket != endMark || u.bucket != endMark {
		if err := applyBucket(e, next, from, u); err != nil {
			return nil, err
		}
	}

	if u.base != from.trailer.commitment {
		return nil, u.wrongBase()
	}
	if err := next.check(u.trailer); err != nil {
		return nil, err
	}
	return next, e.close(&u.preamble, u.trailer)
}

// applyBucket writes the new content of the next bucket that the old file or the
// delta has, and moves past it.
func applyBucket(e *encoder, next *State, from *cursor, u *update) error {
	bucket := min(from.bucket, u.bucket)
	changed := bucket == u.bucket
	data := from.at(bucket)
	if changed {
		if !bytes.Equal(data, u.old.Bytes()) {
			return u.wrongBase()
		}
		data = u.new.Bytes()
	}

	t, err := next.scan(bucket, data, nil)
	if err != nil {
		return err
	}
	if len(data) > 0 {
		next.add(bucket, data, t)
		if err := e.bucket(bucket, data); err != nil {
			return err
		}
	}

	if changed {
		if err := u.advance(); err != nil {
			return err
		}
	}
	return from.pass(bucket)
}
