package foldserver

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/argos/argos/pir/internal/fold/layout"
	"github.com/argos/argos/pir/internal/pirtest"
)

// The first layout must have room for large honest datasets, or their deltas would all be rebuilds.
func TestFirstLayoutHasRoom(t *testing.T) {
	for name, c := range map[string]struct {
		count   int
		size    func(*rand.Rand) int
		minFill float64
	}{
		"tiny":         {200000, func(*rand.Rand) int { return 9 }, 0.9},
		"128 bytes":    {100000, func(*rand.Rand) int { return 140 }, 0.88},
		"eight a bin":  {50000, func(*rand.Rand) int { return 287 }, 0.88},
		"three a bin":  {20000, func(*rand.Rand) int { return 1533 }, 0.8},
		"two a bin":    {20000, func(*rand.Rand) int { return 2296 }, 0.75},
		"one a bin":    {20000, func(*rand.Rand) int { return 65536 }, 0.35},
		"uniform":      {50000, func(r *rand.Rand) int { return 5 + r.IntN(2000) }, 0.6},
		"uniform, big": {20000, func(r *rand.Rand) int { return 5 + r.IntN(65536) }, 0.3},
		"skewed":       {100000, func(r *rand.Rand) int { return min(65536, int(30/(r.Float64()+1e-9))) }, 0.5},
		"two sizes":    {50000, func(r *rand.Rand) int { return []int{287, 229}[r.IntN(2)] }, 0.85},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if testing.Short() && c.count > 20000 {
				t.Skip("long: run without -short")
			}
			p, total := packRandomEntries(t, c.count, c.size)
			placed := countPlaced(t, p)
			fill := float64(total) / float64(2*p.layout.Bins*p.layout.Capacity())
			t.Logf("%.0f%% full", 100*fill)
			if placed != c.count || fill < c.minFill {
				t.Errorf("%d of %d entries fill %.2f", placed, c.count, fill)
			}
		})
	}
}

// packRandomEntries fills the first layout, and also returns the bytes of the entries.
func packRandomEntries(t *testing.T, count int, nextSize func(*rand.Rand) int) (p *packing, total int) {
	blank := make([]byte, 70000)
	random := rand.New(rand.NewPCG(1, 2))
	entries := make([]*entry, count)
	sizes := layout.Sizes{}
	for i := range entries {
		size := nextSize(random)
		entries[i] = &entry{layout.Fingerprint{random.Uint64(), random.Uint64()}, blank[:size]}
		sizes[size]++
		total += size
	}
	l, err := layout.Keyed(sizes, 0)
	pirtest.Must(t, err)

	// A thousand come last and unsorted, as in a delta.
	slices.SortStableFunc(entries[1000:], func(a, b *entry) int { return len(a.bytes) - len(b.bytes) })
	p = newPacking(l, nil)
	for i, e := range slices.Backward(entries) {
		if !p.insert(e) {
			t.Fatalf("no room with %d entries to go", i)
		}
	}
	return p, total
}

// countPlaced also checks that the packing is a valid one.
func countPlaced(t *testing.T, p *packing) int {
	placed := map[*entry]bool{}
	for table, bins := range p.bins {
		for i, b := range bins {
			used := 0
			for _, e := range b.entries {
				used += len(e.bytes)
				if used > p.layout.Capacity() {
					t.Fatal("a bin overflows")
				}
				if placed[e] || p.layout.Candidate(e.fingerprint, table) != i {
					t.Fatal("an entry is repeated or misplaced")
				}
				placed[e] = true
			}
		}
	}
	return len(placed)
}

func TestInsertGivesUp(t *testing.T) {
	l := layout.Layout{Tables: 2, Bins: 100, Planes: 1}
	p := newPacking(l, nil)
	for i, want := range []bool{true, true, false} {
		if p.insert(&entry{bytes: make([]byte, l.Capacity())}) != want {
			t.Fatalf("entry %d for the same two bins: want %v", i, want)
		}
	}
}
