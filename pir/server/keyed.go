package server

import (
	"errors"
	"maps"
	"slices"

	"github.com/argos/argos/internal/base/parallel"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/pir/internal/cuckoo"
	"github.com/argos/argos/pir/internal/layout"
)

func newEntry(dst []byte, r *dataset.Record) cuckoo.Entry {
	return cuckoo.Entry{Fingerprint: layout.NewFingerprint(r.Hash), Bytes: layout.AppendEntry(dst, r.Key, r.Value)}
}

// loadKeyed holds all entries until they are placed, since their sizes decide the layout.
func loadKeyed(r *dataset.Reader) (*contents, error) {
	const chunk = 1 << 20
	var entries []cuckoo.Entry
	var free []byte
	state, err := r.Read(func(record dataset.Record) error {
		if cap(free) < len(record.Key)+len(record.Value)+8 {
			free = make([]byte, 0, chunk)
		}
		e := newEntry(free, &record)
		entries, free = append(entries, e), e.Bytes[len(e.Bytes):]
		return nil
	})
	if err != nil {
		return nil, err
	}
	return buildKeyed(state, entries)
}

// buildKeyed places entries, which are in the dataset's order, in the first layout that has room.
func buildKeyed(state *dataset.State, entries []cuckoo.Entry) (*contents, error) {
	bySize := map[int][]*cuckoo.Entry{}
	for i, e := range entries {
		bySize[len(e.Bytes)] = append(bySize[len(e.Bytes)], &entries[i])
	}
	sizes := layout.Sizes{}
	for size, group := range bySize {
		sizes[size] = uint64(len(group))
	}
	for attempt := range layout.MaxAttempts {
		l, err := layout.Keyed(sizes, attempt)
		if err != nil {
			return nil, err
		}
		packing := cuckoo.New(l, nil)
		if !insertLongestFirst(packing, bySize) {
			continue
		}
		c, err := allocate(l)
		if err != nil {
			return nil, err
		}
		c.state, c.sizes = state, sizes
		for table := range c.tables {
			c.fill(table, 0, func(dst []byte, bin int) []byte {
				return packing.AppendContent(dst, cuckoo.Place{Table: table, Bin: bin})
			})
		}
		return c, nil
	}
	return nil, errors.New("the keys fit in no layout")
}

func insertLongestFirst(packing *cuckoo.Packing, bySize map[int][]*cuckoo.Entry) bool {
	for _, size := range slices.Backward(slices.Sorted(maps.Keys(bySize))) {
		for _, e := range bySize[size] {
			if !packing.Insert(e) {
				return false
			}
		}
	}
	return true
}

// eachRecord reads the records of one bin back.
func (c *contents) eachRecord(at cuckoo.Place, visit func(hash [32]byte, e cuckoo.Entry)) {
	for content := c.bin(at.Table, at.Bin); ; {
		key, _, rest, ok := layout.CutEntry(content)
		if !ok {
			return
		}
		hash := dataset.KeyHash(key)
		visit(hash, cuckoo.Entry{Fingerprint: layout.NewFingerprint(hash), Bytes: content[:len(content)-len(rest)]})
		content = rest
	}
}

// minPatchedBins is the size of table below which every delta places all keys afresh. Replicas must
// agree on the layout whatever their history, and in small tables luck decides which attempt succeeds.
const minPatchedBins = 256

func (c *contents) updateKeyed(state *dataset.State, changes []dataset.Change) (*contents, error) {
	var removed []*cuckoo.Entry
	added, sizes := map[int][]*cuckoo.Entry{}, maps.Clone(c.sizes)
	for _, change := range changes {
		if change.Old != nil {
			e := newEntry(nil, change.Old)
			removed = append(removed, &e)
			sizes[len(e.Bytes)]--
		}
		if change.New != nil {
			e := newEntry(nil, change.New)
			added[len(e.Bytes)] = append(added[len(e.Bytes)], &e)
			sizes[len(e.Bytes)]++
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
func (c *contents) repack(removed []*cuckoo.Entry, added map[int][]*cuckoo.Entry) []map[int][]byte {
	packing := cuckoo.New(c.layout, func(at cuckoo.Place) (entries []*cuckoo.Entry) {
		c.eachRecord(at, func(_ [32]byte, e cuckoo.Entry) { entries = append(entries, &e) })
		return entries
	})
	for _, e := range removed {
		if !packing.Remove(e) {
			panic("pir: a committed record is not in its bins")
		}
	}
	if !insertLongestFirst(packing, added) {
		return nil
	}
	bins := []map[int][]byte{{}, {}}
	for table := range bins {
		for bin := range c.layout.Bins {
			if at := (cuckoo.Place{Table: table, Bin: bin}); packing.Changed(at) {
				bins[table][bin] = packing.AppendContent(nil, at)
			}
		}
	}
	return bins
}

// entriesAfter returns the next version's entries in the dataset's order, as loading it would.
func (c *contents) entriesAfter(changes []dataset.Change) []cuckoo.Entry {
	type hashed struct {
		hash [32]byte
		cuckoo.Entry
	}
	stale := make(map[[32]byte]bool, len(changes))
	groups := make([][]hashed, 2*c.layout.Bins+1)
	for _, change := range changes {
		if stale[changed(change).Hash] = true; change.New != nil {
			groups[0] = append(groups[0], hashed{change.New.Hash, newEntry(nil, change.New)})
		}
	}
	parallel.For(2*c.layout.Bins, func(i int) {
		c.eachRecord(cuckoo.Place{Table: i / c.layout.Bins, Bin: i % c.layout.Bins}, func(hash [32]byte, e cuckoo.Entry) {
			if !stale[hash] {
				groups[i+1] = append(groups[i+1], hashed{hash, e})
			}
		})
	})
	all := slices.Concat(groups...)
	slices.SortFunc(all, func(a, b hashed) int { return slices.Compare(a.hash[:], b.hash[:]) })
	entries := make([]cuckoo.Entry, len(all))
	for i, h := range all {
		entries[i] = h.Entry
	}
	return entries
}
