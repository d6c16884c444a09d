package foldserver

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/argos/argos/enclave"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/pir/internal/fold/layout"
	"github.com/argos/argos/pir/internal/fold/matrix"
	"github.com/argos/argos/pir/internal/fold/scheme"
	"github.com/argos/argos/pir/internal/pirtest"
)

func checkModel(t *testing.T, m *pirtest.Model) layout.Layout {
	t.Helper()
	s := load(t, m.Encode(t), 1)
	defer s.close()
	pirtest.Check(t, s, m, 0, m.Sample()...)
	return s[0].layout
}

// boundaries calls check on both sides of each n from 1 to limit at which describe's result changes.
func boundaries[T comparable](limit int, describe func(n int) T, check func(n int)) (found int) {
	for n := 2; n <= limit; n++ {
		if describe(n-1) != describe(n) {
			check(n - 1)
			check(n)
			found++
		}
	}
	return found
}

func TestBothSidesOfLayoutBoundaries(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	planes := func(l layout.Layout, _ error) int { return l.Planes }
	shape := func(l layout.Layout, _ error) scheme.Shape { return l.Shape() }
	checkIndexed := func(t *testing.T, seed, count, size int) {
		checkModel(t, pirtest.Indexed(count, size, pirtest.Bytes(seed, count*size)))
	}
	checkKeyed := func(t *testing.T, count, size int) {
		checkModel(t, pirtest.Keyed(count, func(int) int { return size }))
	}
	for name, test := range map[string]func(t *testing.T) int{
		"record size": func(t *testing.T) int {
			describe := func(size int) int { return planes(layout.Indexed(9, size)) }
			return boundaries(7000, describe, func(size int) { checkIndexed(t, size, 9, size) })
		},
		"record count": func(t *testing.T) int {
			describe := func(count int) scheme.Shape { return shape(layout.Indexed(uint64(count), 1100)) }
			return boundaries(150, describe, func(count int) { checkIndexed(t, count, count, 1100) })
		},
		"value size": func(t *testing.T) int {
			describe := func(size int) int {
				encoded := dataset.AppendEntry(nil, []byte(pirtest.Key(0)), pirtest.Text(0, size))
				return planes(layout.Keyed(layout.Sizes{len(encoded): 9}, 0))
			}
			return boundaries(5000, describe, func(size int) { checkKeyed(t, 9, size) })
		},
		"key count": func(t *testing.T) int {
			describe := func(count int) scheme.Shape { return shape(layout.Keyed(layout.Sizes{215: uint64(count)}, 0)) }
			return boundaries(250, describe, func(count int) { checkKeyed(t, count, 200) })
		},
	} {
		t.Run(name, func(t *testing.T) {
			if found := test(t); found < 3 {
				t.Errorf("only %d boundaries were crossed", found)
			}
		})
	}
}

// Tables of over 128 rows are the only ones that use the last level's key.
func TestDeepestExpansion(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	const count, size = 4800, 9000
	l := checkModel(t, pirtest.Indexed(count, size, bytes.Repeat([]byte{0xFF}, count*size)))
	if l.Shape().Rows <= 128 {
		t.Errorf("%+v does not reach the last level", l.Shape())
	}
}

func TestKeysThatFindNoRoomGetAnotherLayout(t *testing.T) {
	l, err := layout.Keyed(layout.Sizes{20017: 3}, 0)
	pirtest.Must(t, err)
	m := pirtest.Keyed(0, nil)
	for i := 0; len(m.Values) < 3; i++ {
		f := layout.NewFingerprint(dataset.KeyHash([]byte(pirtest.Key(i))))
		if l.Candidate(f, 0) == 0 && l.Candidate(f, 1) == 0 {
			m.Values[pirtest.Key(i)] = pirtest.Text(i, 20000)
		}
	}
	s := load(t, m.Encode(t), 1)
	defer s.close()
	if s[0].layout.Attempt == 0 {
		t.Error("three entries fitted two bins")
	}
	for k := range m.Values {
		pirtest.Check(t, s, m, 0, k)
	}
}

// Three keys that share both bins defeat an attempt, and each public attempt gets its own three.
func TestChosenKeysCannotStopALoad(t *testing.T) {
	t.Parallel()
	const count, size = 3 * layout.PublicAttempts, 20000
	sizes := layout.Sizes{len(dataset.AppendEntry(nil, []byte(pirtest.Key(0)), pirtest.Text(0, size))): count}
	m := pirtest.Keyed(0, nil)
	var chosen []string
	next := 0
	for attempt := range layout.PublicAttempts {
		l, err := layout.Keyed(sizes, attempt)
		pirtest.Must(t, err)
		for ; len(chosen) < 3*(attempt+1); next++ {
			f := layout.NewFingerprint(dataset.KeyHash([]byte(pirtest.Key(next))))
			if l.Candidate(f, 0) == 0 && l.Candidate(f, 1) == 0 {
				chosen = append(chosen, pirtest.Key(next))
				m.Values[pirtest.Key(next)] = pirtest.Text(next, size)
			}
		}
	}
	s := load(t, m.Encode(t), 1)
	defer s.close()
	if s[0].layout.Attempt < layout.PublicAttempts {
		t.Fatalf("attempt %d had room", s[0].layout.Attempt)
	}
	pirtest.Check(t, s, m, 0, append(chosen[:15], "absent")...)
}

func TestWaitingQueriesShareAPass(t *testing.T) {
	m := pirtest.Keyed(100, func(int) int { return 100 })
	s := load(t, m.Encode(t), 1)
	defer s.close()
	r, digest := pirtest.Prepare(t, s, 0, pirtest.Key(1))
	keys := scheme.NewKeys()
	pirtest.Must(t, keys.Parse(keysInput(r)[1:]))
	q := s[0].queue
	done := make(chan error, 20)
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	for i := range 20 {
		j := &job{
			table: s[0].tables[i%2],
			keys:  keys,
			query: (*[scheme.QuerySize]byte)(r.Input(digest, 0, 0)[33:]),
			reply: make([]byte, s[0].layout.Shape().ReplySize()),
			ctx:   t.Context(),
			done:  done,
		}
		if i == 2 {
			j.ctx = gone
		}
		q.waiting = append(q.waiting, j)
	}
	for _, want := range []int{1 + 8, 1 + 16, 19, 20} {
		q.pass(q.nextTable())
		if len(done) != want {
			t.Fatalf("%d jobs are over, want %d", len(done), want)
		}
	}
	if err := <-done; !errors.Is(err, context.Canceled) {
		t.Errorf("the abandoned job ended with %v", err)
	}
	q.releaseScratch()
	if slices.ContainsFunc(q.scratch[:], func(b []byte) bool { return b != nil }) {
		t.Error("scratch memory was kept")
	}
	pirtest.Check(t, s, m, 0, pirtest.Key(5))
}

func TestBadCallsAreRefused(t *testing.T) {
	m := pirtest.Keyed(10, func(int) int { return 10 })
	s := load(t, m.Encode(t), 1)
	defer s.close()
	r, digest := pirtest.Prepare(t, s, 0, pirtest.Key(1))
	good, keys := r.Input(digest, 0, 0), keysInput(r)
	unreduced := bytes.Clone(keys)
	copy(unreduced[100:], bytes.Repeat([]byte{0xFF}, 14))
	for name, input := range map[string][]byte{
		"empty":          nil,
		"unknown kind":   {3},
		"no digest":      good[:1],
		"no lookups":     good[:33],
		"short":          good[:len(good)-1],
		"long":           append(bytes.Clone(good), 0),
		"one table":      good[:33+scheme.QuerySize],
		"nine lookups":   slices.Concat(good, bytes.Repeat(good[33:], 8)),
		"short keys":     keys[:len(keys)-1],
		"long keys":      append(bytes.Clone(keys), 0),
		"unreduced keys": unreduced,
	} {
		if _, err := s[0].Open().Call(t.Context(), input); err == nil || errors.Is(err, enclave.ErrKeysMissing) {
			t.Errorf("%s: %v", name, err)
		}
	}
	// Another client's upload must not take the place of these keys, however alike.
	keys = bytes.Clone(keys)
	keys[len(keys)-7] ^= 1
	if other, err := s[0].Open().Call(t.Context(), keys); err != nil || bytes.Equal(other, digest[:]) {
		t.Errorf("changed keys are named %x, %v", other, err)
	}
	digest[0]++
	if _, err := s[0].Open().Call(t.Context(), r.Input(digest, 0, 0)); !errors.Is(err, enclave.ErrKeysMissing) {
		t.Errorf("unknown keys: %v", err)
	}
	pirtest.Check(t, s, m, 0, pirtest.Key(1))
}

func TestMemoryCoversTheTables(t *testing.T) {
	for _, m := range []*pirtest.Model{
		pirtest.Indexed(300, 30000, make([]byte, 300*30000)),
		pirtest.Keyed(300, func(int) int { return 20000 }),
	} {
		file := m.Encode(t)
		s := load(t, file, 1)
		l := s[0].layout
		s.close()
		used := uint64(l.Tables*matrix.Size(l.Shape()) + layout.MaxLookups*l.Shape().ScratchSize())
		if got, err := Memory(pirtest.Open(t, file)); err != nil || got < used || got > used+40<<20 {
			t.Errorf("estimated %d bytes (%v) where %d are mapped", got, err, used)
		}
	}
}

func FuzzCall(f *testing.F) {
	s := load(f, pirtest.Indexed(40, 128, make([]byte, 40*128)).Encode(f), 1)
	f.Cleanup(s.close)
	r, digest := pirtest.Prepare(f, s, 0, pirtest.Index(1))
	good := r.Input(digest, 0, 0)
	f.Add(good)
	f.Add(append(good[:33:33], bytes.Repeat([]byte{0xFF}, scheme.QuerySize)...))
	f.Add([]byte{layout.CallKeys, 0})
	f.Fuzz(func(t *testing.T, input []byte) {
		output, err := s[0].Open().Call(t.Context(), input)
		if err != nil || input[0] != layout.CallLookups {
			return
		}
		if len(output) != len(input)/scheme.QuerySize*scheme.PlaneReplySize {
			t.Fatalf("%d bytes in, %d out", len(input), len(output))
		}
	})
}
