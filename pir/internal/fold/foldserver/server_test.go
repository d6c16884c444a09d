package foldserver

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/argos/argos/enclave"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/test/simdtest"
	"github.com/argos/argos/pir/internal/fold/layout"
	"github.com/argos/argos/pir/internal/fold/matrix"
	"github.com/argos/argos/pir/internal/fold/scheme"
)

// sample returns the first, last and some other questions of count, and two that are absent.
func sample(count int, question func(int) string) []string {
	random := rand.New(rand.NewPCG(uint64(count), 0))
	questions := []string{question(0), question(max(count-1, 0)), question(count), question(count + 1<<40)}
	for range min(count, 4) {
		questions = append(questions, question(random.IntN(count)))
	}
	return questions
}

func checkModel(t *testing.T, m *model, shardCount int, question func(int) string) layout.Layout {
	t.Helper()
	s := load(t, m.encode(t), shardCount)
	defer s.close()
	s.check(t, m, 0, sample(len(m.values), question)...)
	return s[0].layout
}

func TestRowCounts(t *testing.T) {
	t.Parallel()
	for _, count := range []int{0, 1, 2, 100, 1000} {
		t.Run(fmt.Sprint(count), func(t *testing.T) {
			size := count * 128
			zeros, ones := make([]byte, size), bytes.Repeat([]byte{0xFF}, size)
			for _, data := range [][]byte{randomBytes(count, size), zeros, ones} {
				checkModel(t, indexedModel(count, 128, data), 1, index)
			}
			checkModel(t, keyedModel(count, func(i int) int { return i * i % 300 }), 1, key)
			checkModel(t, keyedModel(count, func(int) int { return 0 }), 1, key)

			bare := keyedModel(count, func(int) int { return 0 })
			bare.header.Columns = nil
			for k := range bare.values {
				bare.values[k] = nil
			}
			checkModel(t, bare, 1, key)
		})
	}
}

func TestEveryRecordComesBackOnEveryKernel(t *testing.T) {
	simdtest.Each(t, func(t *testing.T) {
		for m, question := range map[*model]func(int) string{
			indexedModel(60, 700, randomBytes(1, 60*700)):     index,
			keyedModel(40, func(i int) int { return 20 * i }): key,
		} {
			var all []string
			for i := range len(m.values) + 1 {
				all = append(all, question(i))
			}
			s := load(t, m.encode(t), 1)
			s.check(t, m, 0, all...)
			s.close()
		}
	})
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
		checkModel(t, indexedModel(count, size, randomBytes(seed, count*size)), 1, index)
	}
	checkKeyed := func(t *testing.T, count, size int) {
		checkModel(t, keyedModel(count, func(int) int { return size }), 1, key)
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
				encoded := layout.AppendEntry(nil, []byte(key(0)), text(0, size))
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

func TestExtremeSizes(t *testing.T) {
	t.Parallel()
	checkModel(t, indexedModel(5000, 1, randomBytes(1, 5000)), 1, index)
	checkModel(t, indexedModel(5, 65536, randomBytes(2, 5*65536)), 1, index)
	checkModel(t, keyedModel(12, func(int) int { return 65536 }), 1, key)

	m := keyedModel(500, func(int) int { return 10 })
	long := string(bytes.Repeat([]byte{'k'}, dataset.MaxKey))
	m.values[long] = text(1, dataset.MaxValue-3)
	s := load(t, m.encode(t), 1)
	defer s.close()
	s.check(t, m, 0, long, long[1:], long+"k", key(7))
}

// Tables of over 128 rows are the only ones that use the last level's key.
func TestDeepestExpansion(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	const count, size = 4800, 9000
	l := checkModel(t, indexedModel(count, size, bytes.Repeat([]byte{0xFF}, count*size)), 1, index)
	if l.Shape().Rows <= 128 {
		t.Errorf("%+v does not reach the last level", l.Shape())
	}
}

func TestKeysThatFindNoRoomGetAnotherLayout(t *testing.T) {
	l, err := layout.Keyed(layout.Sizes{20017: 3}, 0)
	must(t, err)
	m := keyedModel(0, nil)
	for i := 0; len(m.values) < 3; i++ {
		f := layout.NewFingerprint(dataset.KeyHash([]byte(key(i))))
		if l.Candidate(f, 0) == 0 && l.Candidate(f, 1) == 0 {
			m.values[key(i)] = text(i, 20000)
		}
	}
	s := load(t, m.encode(t), 1)
	defer s.close()
	if s[0].layout.Attempt == 0 {
		t.Error("three entries fitted two bins")
	}
	for k := range m.values {
		s.check(t, m, 0, k)
	}
}

func TestShards(t *testing.T) {
	t.Parallel()
	counts := []int{0, 2, 1000}
	if testing.Short() {
		counts = []int{100}
	}
	for _, count := range counts {
		for _, shardCount := range []int{3, 4} {
			checkModel(t, indexedModel(count, 100, randomBytes(1, count*100)), shardCount, index)
			checkModel(t, keyedModel(count, func(i int) int { return 3000 / (i + 1) }), shardCount, key)
		}
	}
}

func TestClientsAtOnce(t *testing.T) {
	m := keyedModel(2000, func(int) int { return 100 })
	s := load(t, m.encode(t), 1)
	defer s.close()
	var wg sync.WaitGroup
	for client := range 12 {
		wg.Go(func() {
			t.Run(fmt.Sprint(client), func(t *testing.T) {
				s.check(t, m, byte(client), key(client), key(-client), key(1999-client))
			})
		})
	}
	wg.Wait()
}

func TestWaitingQueriesShareAPass(t *testing.T) {
	m := keyedModel(100, func(int) int { return 100 })
	s := load(t, m.encode(t), 1)
	defer s.close()
	r, digest := s.prepare(t, 0, key(1))
	keys := scheme.NewKeys()
	must(t, keys.Parse(keysInput(r)[1:]))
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
	s.check(t, m, 0, key(5))
}

func TestBadCallsAreRefused(t *testing.T) {
	m := keyedModel(10, func(int) int { return 10 })
	s := load(t, m.encode(t), 1)
	defer s.close()
	r, digest := s.prepare(t, 0, key(1))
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
	s.check(t, m, 0, key(1))
}

func TestMemoryCoversTheTables(t *testing.T) {
	for _, m := range []*model{
		indexedModel(300, 30000, make([]byte, 300*30000)),
		keyedModel(300, func(int) int { return 20000 }),
	} {
		file := m.encode(t)
		s := load(t, file, 1)
		l := s[0].layout
		s.close()
		used := uint64(l.Tables*matrix.Size(l.Shape()) + layout.MaxLookups*l.Shape().ScratchSize())
		if got, err := Memory(open(t, file)); err != nil || got < used || got > used+40<<20 {
			t.Errorf("estimated %d bytes (%v) where %d are mapped", got, err, used)
		}
	}
}

func FuzzCall(f *testing.F) {
	s := load(f, indexedModel(40, 128, make([]byte, 40*128)).encode(f), 1)
	f.Cleanup(s.close)
	r, digest := s.prepare(f, 0, index(1))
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
