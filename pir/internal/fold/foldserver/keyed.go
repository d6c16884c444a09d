package foldserver

import (
	"errors"
	"maps"
	"slices"

	"github.com/argos/argos/internal/base/parallel"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/pir/internal/fold/layout"
)

func newEntry(dst []byte, r *dataset.Record) entry {
	return entry{fingerprint: layout.NewFingerprint(r.Hash), bytes: dataset.AppendEntry(dst, r.Key, r.Value)}
}

// loadKeyed holds all entries until they are placed, since their sizes decide the layout.
func loadKeyed(r *dataset.Reader) (*contents, error) {
	const chunk = 1 << 20 // entries share allocations of this size
	var entries []entry
	var free []byte
	state, err := r.Read(func(record dataset.Record) error {
		if cap(free) < len(record.Key)+len(record.Value)+8 {
			free = make([]byte, 0, chunk)
		}
		e := newEntry(free, &record)
		entries = append(entries, e)
		free = e.bytes[len(e.bytes):]
		return nil
	})
	if err != nil {
		return nil, err
	}
	return buildKeyed(state, entries)
}

// buildKeyed places entries, which are in the dataset's order, in the first layout that has room.
func buildKeyed(state *dataset.State, entries []entry) (*contents, error) {
	bySize := map[int][]*entry{}
	for i, e := range entries {
		bySize[len(e.bytes)] = append(bySize[len(e.bytes)], &entries[i])
	}
	sizes := layout.Sizes{}
	for size, group := range bySize {
		sizes[size] = uint64(len(group))
	}

	for attempt := range layout.MaxAttempts {
		l, err := layout.Keyed(sizes, attempt)
		if err != nil && attempt > 0 && attempt < layout.PublicAttempts {
			continue // the salted attempts start small again
		}
		if err != nil {
			return nil, err
		}
		l = l.Salted(state.Root)
		p := newPacking(l, nil)
		if !insertLongestFirst(p, bySize) {
			continue
		}
		c, err := allocate(l)
		if err != nil {
			return nil, err
		}
		c.state = state
		c.sizes = sizes
		for table := range c.tables {
			c.fill(table, 0, func(dst []byte, bin int) []byte {
				return p.appendContent(dst, place{table: table, bin: bin})
			})
		}
		return c, nil
	}
	return nil, errors.New("the keys fit in no layout")
}

func insertLongestFirst(p *packing, bySize map[int][]*entry) bool {
	for _, size := range slices.Backward(slices.Sorted(maps.Keys(bySize))) {
		for _, e := range bySize[size] {
			if !p.insert(e) {
				return false
			}
		}
	}
	return true
}

// eachRecord reads the records of one bin back.
func (c *contents) eachRecord(at place, visit func(hash [32]byte, e entry)) {
	content := c.bin(at.table, at.bin)
	for {
		key, _, rest, ok := dataset.CutEntry(content)
		if !ok {
			return
		}
		hash := dataset.KeyHash(key)
		visit(hash, entry{fingerprint: layout.NewFingerprint(hash), bytes: content[:len(content)-len(rest)]})
		content = rest
	}
}

// minPatchedBins is the size of table below which every delta places all keys afresh. Replicas must
// agree on the layout whatever their history, and in small tables luck decides which attempt succeeds.
const minPatchedBins = 256

func (c *contents) updateKeyed(state *dataset.State, changes []dataset.Change) (*contents, error) {
	var removed []*entry
	added := map[int][]*entry{} // by size
	sizes := maps.Clone(c.sizes)
	for _, change := range changes {
		if change.Old != nil {
			e := newEntry(nil, change.Old)
			removed = append(removed, &e)
			sizes[len(e.bytes)]--
		}
		if change.New != nil {
			e := newEntry(nil, change.New)
			added[len(e.bytes)] = append(added[len(e.bytes)], &e)
			sizes[len(e.bytes)]++
		}
	}
	maps.DeleteFunc(sizes, func(_ int, count uint64) bool { return count == 0 })

	l, err := layout.Keyed(sizes, 0)
	if err != nil {
		return nil, err
	}
	if l.Bins >= minPatchedBins && c.patchable(l, len(changes)) {
		if bins := c.repack(removed, added); bins != nil {
			next := c.patch(state, bins...)
			next.sizes = sizes
			return next, nil
		}
	}
	return buildKeyed(state, c.entriesAfter(changes))
}

// repack returns the new content of each table's changed bins, or nil if the entries find no room.
func (c *contents) repack(removed []*entry, added map[int][]*entry) []map[int][]byte {
	p := newPacking(c.layout, func(at place) (entries []*entry) {
		c.eachRecord(at, func(_ [32]byte, e entry) { entries = append(entries, &e) })
		return entries
	})
	for _, e := range removed {
		if !p.remove(e) {
			panic("pir: a committed record is not in its bins")
		}
	}
	if !insertLongestFirst(p, added) {
		return nil
	}

	bins := []map[int][]byte{{}, {}}
	for table := range bins {
		for bin := range c.layout.Bins {
			at := place{table: table, bin: bin}
			if p.changed(at) {
				bins[table][bin] = p.appendContent(nil, at)
			}
		}
	}
	return bins
}

// entriesAfter returns the next version's entries in the dataset's order, as loading it would.
func (c *contents) entriesAfter(changes []dataset.Change) []entry {
	type hashed struct {
		hash [32]byte
		entry
	}
	stale := make(map[[32]byte]bool, len(changes))
	// The first group has the new records, and each of the others what remains of one bin.
	groups := make([][]hashed, 1+2*c.layout.Bins)
	for _, change := range changes {
		stale[changed(change).Hash] = true
		if change.New != nil {
			groups[0] = append(groups[0], hashed{change.New.Hash, newEntry(nil, change.New)})
		}
	}
	parallel.For(2*c.layout.Bins, func(i int) {
		at := place{table: i / c.layout.Bins, bin: i % c.layout.Bins}
		c.eachRecord(at, func(hash [32]byte, e entry) {
			if !stale[hash] {
				groups[i+1] = append(groups[i+1], hashed{hash, e})
			}
		})
	})

	all := slices.Concat(groups...)
	slices.SortFunc(all, func(a, b hashed) int { return slices.Compare(a.hash[:], b.hash[:]) })
	entries := make([]entry, len(all))
	for i, h := range all {
		entries[i] = h.entry
	}
	return entries
}
