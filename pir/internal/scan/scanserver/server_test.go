package scanserver

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/pir/internal/pirtest"
	"github.com/argos/argos/pir/internal/scan/layout"
	"github.com/argos/argos/pir/internal/scan/scheme"
)

// Package pir/server has the tests that both schemes share.

func load(t testing.TB, file []byte) *version {
	t.Helper()
	v, err := Load(pirtest.Open(t, file))
	pirtest.Must(t, err)
	t.Cleanup(func() { _ = v.(*version).Close() })
	return v.(*version)
}

func update(t testing.TB, v *version, delta []byte) *version {
	t.Helper()
	next, err := v.Update(bytes.NewReader(delta))
	pirtest.Must(t, err)
	t.Cleanup(func() { _ = next.(*version).Close() })
	return next.(*version)
}

func check(t testing.TB, v *version, m *pirtest.Model, questions ...string) {
	t.Helper()
	pirtest.Check(t, []*version{v}, m, 0, questions...)
}

func indexed(count, size int) *pirtest.Model {
	return pirtest.Indexed(count, size, pirtest.Bytes(1, count*size)).Under(dataset.Scan)
}

func keyed(count, size int) *pirtest.Model {
	return pirtest.Keyed(count, func(int) int { return size }).Under(dataset.Scan)
}

// A mass of keys from the first buckets all want the same few rows of the main table.
func TestChosenKeysCannotStopALoad(t *testing.T) {
	t.Parallel()
	m := keyed(0, 0)
	var chosen []string
	for i := 0; len(chosen) < 1000; i++ {
		if dataset.KeyHash([]byte(pirtest.Key(i)))[0] == 0 {
			chosen = append(chosen, pirtest.Key(i))
			m.Values[pirtest.Key(i)] = pirtest.Text(i, 500)
		}
	}
	v := load(t, m.Encode(t))
	spilled := 0
	pirtest.Must(t, v.tables[layout.Side].eachRecord(func(dataset.Record) error {
		spilled++
		return nil
	}))
	if spilled < 900 || v.layout.Memory() > 80<<20 {
		t.Errorf("%d entries are in the side table of %v", spilled, v.layout)
	}
	check(t, v, m, append(chosen[:15], "absent")...)
}

func TestWaitingQueriesShareAPass(t *testing.T) {
	t.Parallel()
	first, second := new(scheme.Block), new(scheme.Block)
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	done := make(chan error, 1)
	q := &queue{working: true}
	for range 10 {
		q.waiting = append(q.waiting, job{block: first, ctx: t.Context()}, job{block: second, ctx: t.Context()})
	}
	q.waiting[2].ctx = gone
	q.waiting[2].done = done

	for _, want := range []struct {
		block *scheme.Block
		count int
	}{{first, 8}, {second, 8}, {second, 2}, {first, 1}, {nil, 0}} {
		jobs := q.take()
		if len(jobs) != want.count || slices.ContainsFunc(jobs, func(j job) bool { return j.block != want.block }) {
			t.Fatalf("a pass has %d jobs, want %d of one block", len(jobs), want.count)
		}
	}
	if err := <-done; !errors.Is(err, context.Canceled) || q.working {
		t.Errorf("the abandoned job ended with %v, and working is %v", err, q.working)
	}
}

func TestBadCallsAreRefused(t *testing.T) {
	t.Parallel()
	m := keyed(10, 10)
	v := load(t, m.Encode(t))
	r, keys := pirtest.Prepare(t, []*version{v}, 0, pirtest.Key(1))
	good := r.Input(keys, 0, 0)
	unreduced := bytes.Clone(good)
	copy(unreduced[100:], bytes.Repeat([]byte{0xFF}, 14))
	for name, input := range map[string][]byte{
		"empty":          nil,
		"another kind":   slices.Concat([]byte{2}, good[1:]),
		"no lookups":     good[:1],
		"only keys":      good[:1+scheme.KeysSize],
		"short":          good[:len(good)-1],
		"long":           append(bytes.Clone(good), 0),
		"nine lookups":   slices.Concat(good, bytes.Repeat(good[1:], 8)),
		"unreduced keys": slices.Concat(good, unreduced[1:]),
	} {
		if _, err := v.Open().Call(t.Context(), input); err == nil {
			t.Errorf("%s: accepted", name)
		}
	}
	check(t, v, m, pirtest.Key(1))
}

func TestMemoryCoversTheTables(t *testing.T) {
	t.Parallel()
	for _, m := range []*pirtest.Model{indexed(10, 5000), keyed(300, 100)} {
		file := m.Encode(t)
		used := load(t, file).layout.Memory() + scheme.SealerSize
		if got, err := Memory(pirtest.Open(t, file)); err != nil || got < used || got > used+40<<20 {
			t.Errorf("estimated %d bytes (%v) where %d are mapped", got, err, used)
		}
	}
}

func FuzzCall(f *testing.F) {
	v := load(f, indexed(40, 128).Encode(f))
	r, keys := pirtest.Prepare(f, []*version{v}, 0, pirtest.Index(1))
	good := r.Input(keys, 0, 0)
	f.Add(good)
	f.Add(slices.Concat(good[:1+scheme.KeysSize], bytes.Repeat([]byte{0xFF}, v.layout[0].QuerySize())))
	f.Fuzz(func(t *testing.T, input []byte) {
		output, err := v.Open().Call(t.Context(), input)
		if err == nil && len(output) != len(input)/v.layout.LookupSize()*scheme.BlockReplySize {
			t.Fatalf("%d bytes in, %d out", len(input), len(output))
		}
	})
}
