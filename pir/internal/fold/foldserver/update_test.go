package foldserver

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/pir/internal/pirtest"
)

// A generation is one version of a dataset, in all its forms.
type generation struct {
	*pirtest.Model
	file    []byte
	version *version
	edited  []string
}

// editor makes seeded changes to a dataset of one kind.
type editor struct {
	first    *pirtest.Model
	question func(int) string
	value    func(seed int) []byte
}

func editors() map[string]editor {
	return map[string]editor{
		"index": {
			first:    pirtest.Indexed(3000, 500, pirtest.Bytes(1, 3000*500)),
			question: pirtest.Index,
			value:    func(seed int) []byte { return pirtest.Bytes(seed, 500) },
		},
		"keyword": {
			first:    pirtest.Keyed(6000, func(i int) int { return 150 + i%100 }),
			question: pirtest.Key,
			value:    func(seed int) []byte { return pirtest.Text(seed, 150+seed%100) },
		},
	}
}

func (e editor) start(t *testing.T) *generation {
	file := e.first.Encode(t)
	return &generation{Model: e.first, file: file, version: load(t, file, 1)[0]}
}

// next changes some records, and adds or removes others at the end. The statement must be that of a
// fresh load.
func (e editor) next(t *testing.T, from *generation, seed, changes, growth int) *generation {
	t.Helper()
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	g := &generation{Model: from.Under(dataset.Fold)}
	count := len(from.Values)
	for i := range changes {
		q := e.question(random.IntN(count))
		g.Values[q] = e.value(seed + i)
		g.edited = append(g.edited, q)
	}
	for i := count; i < count+growth; i++ {
		g.Values[e.question(i)] = e.value(seed + i)
	}
	for i := count + growth; i < count; i++ {
		delete(g.Values, e.question(i))
	}
	g.edited = append(g.edited[:min(changes, 2)], e.question(count), e.question(max(count-1, 0)))
	g.file = g.Encode(t)
	g.version = update(t, from.version, pirtest.Diff(t, from.file, g.file))
	fresh := load(t, g.file, 1)
	defer fresh.close()
	if d := cmp.Diff(fresh[0].Statement(), g.version.Statement()); d != "" {
		t.Fatalf("the statement is not a fresh load's:\n%s", d)
	}
	return g
}

func (g *generation) check(t *testing.T, questions ...string) {
	t.Helper()
	pirtest.Check(t, shards{g.version}, g.Model, 0, questions...)
}

// checkAll reads every record straight from the tables.
func (g *generation) checkAll(t *testing.T) {
	t.Helper()
	c := g.version.contents
	if c.layout.Tables == 1 {
		for i := range len(g.Values) {
			bin, start := c.layout.Locate(uint64(i), int(g.Header.MaxValue))
			if !bytes.HasPrefix(c.bin(0, bin)[start:], g.Values[pirtest.Index(i)]) {
				t.Fatalf("record %d is wrong", i)
			}
		}
		return
	}
	entries := c.entriesAfter(nil)
	for _, e := range entries {
		if k, value, _, _ := dataset.CutEntry(e.bytes); !bytes.Equal(value, g.Values[string(k)]) {
			t.Fatalf("%s is wrong", k)
		}
	}
	if len(entries) != len(g.Values) {
		t.Fatalf("%d entries, want %d", len(entries), len(g.Values))
	}
}

func TestDeltasLeaveEveryOpenVersionAsItWas(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	for name, e := range editors() {
		t.Run(name, func(t *testing.T) {
			all := []*generation{e.start(t)}
			var questions []string
			for i, step := range []struct {
				from, changes, growth int
				shares                bool
			}{
				{0, 30, 0, true}, {1, 30, 3, true}, {2, 0, -5, true}, {3, 0, 0, true},
				{1, 20, 2, true}, // from an older version, as after a switch that failed
				{5, 2000, 0, false}, {6, 1, 500, false}, {7, 1, -2500, false},
			} {
				g := e.next(t, all[step.from], i*1000, step.changes, step.growth)
				shares := g.version.tables[0].SharesMemory(all[step.from].version.tables[0])
				if shares != step.shares {
					t.Errorf("step %d shares memory: %v", i, shares)
				}
				all = append(all, g)
				questions = append(questions, g.edited...)
			}
			for _, i := range []int{5, 0, 8, 2, 1, 7, 4, 3, 6} {
				all[i].check(t, questions[:16]...)
				all[i].check(t, append(all[i].edited, e.question(0))...)
				all[i].checkAll(t)
				pirtest.Must(t, all[i].version.Close())
			}
		})
	}
}

func TestDeltasToAndFromNothing(t *testing.T) {
	for name, e := range editors() {
		t.Run(name, func(t *testing.T) {
			first := e.start(t)
			empty := e.next(t, first, 1, 0, -len(first.Values))
			again := e.next(t, empty, 2, 0, 3)
			empty.check(t, e.question(0))
			again.check(t, e.question(2), e.question(3))
			shards{first.version, empty.version, again.version}.close()
		})
	}
}

func TestQueriesDuringDeltas(t *testing.T) {
	e := editors()["keyword"]
	first := e.start(t)
	defer shards{first.version}.close()
	var wg sync.WaitGroup
	defer wg.Wait()
	g := first
	for i := range 4 {
		g = e.next(t, g, i*1000, 40, 0)
		t.Cleanup(shards{g.version}.close)
		for j, asked := range []*generation{first, g} {
			edited := g.edited
			wg.Go(func() { t.Run(fmt.Sprint(i, j), func(t *testing.T) { asked.check(t, edited...) }) })
		}
	}
}

func TestDamagedDeltaChangesNothing(t *testing.T) {
	for name, e := range editors() {
		t.Run(name, func(t *testing.T) {
			first := e.start(t)
			second := e.next(t, first, 1, 5, 0)
			defer shards{first.version, second.version}.close()
			delta := pirtest.Diff(t, first.file, second.file)
			if _, err := second.version.Update(bytes.NewReader(delta)); err == nil {
				t.Error("a delta applied to the wrong version")
			}
			delta[len(delta)*3/4] ^= 1
			if _, err := first.version.Update(bytes.NewReader(delta)); err == nil {
				t.Error("a damaged delta applied")
			}
			first.check(t, second.edited...)
		})
	}
}
