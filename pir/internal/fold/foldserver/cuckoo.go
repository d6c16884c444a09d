package foldserver

import (
	"math/rand/v2"
	"slices"

	"github.com/argos/argos/pir/internal/fold/layout"
)

// An entry is one encoded record.
type entry struct {
	fingerprint layout.Fingerprint
	bytes       []byte
}

// A place names one bin.
type place struct{ table, bin int }

// A packedBin is the entries that a packing has put in one bin.
type packedBin struct {
	entries         []*entry
	used            int
	loaded, changed bool
}

// A packing assigns entries of any size to the bins of a keyed layout, by cuckoo hashing over its two
// tables. It is deterministic, and not safe for concurrent changes.
type packing struct {
	layout layout.Layout
	bins   [2][]packedBin
	load   func(place) []*entry
	random *rand.Rand
}

// newPacking returns a packing that calls load for a bin's entries when it first needs them. With a nil
// load, bins start empty.
func newPacking(l layout.Layout, load func(place) []*entry) *packing {
	return &packing{
		layout: l,
		bins:   [2][]packedBin{make([]packedBin, l.Bins), make([]packedBin, l.Bins)},
		load:   load,
		random: rand.New(rand.NewPCG(0, 0)),
	}
}

// candidate returns the bin of a table that may hold a key.
func (p *packing) candidate(f layout.Fingerprint, table int) *packedBin {
	at := place{table: table, bin: p.layout.Candidate(f, table)}
	b := &p.bins[table][at.bin]
	if p.load != nil && !b.loaded {
		b.entries = p.load(at)
		b.loaded = true
		for _, e := range b.entries {
			b.used += len(e.bytes)
		}
	}
	return b
}

func (b *packedBin) add(e *entry) {
	b.entries = append(b.entries, e)
	b.used += len(e.bytes)
	b.changed = true
}

// take removes an entry, and puts the last one in its place.
func (b *packedBin) take(i int) *entry {
	e := b.entries[i]
	last := len(b.entries) - 1
	b.entries[i] = b.entries[last]
	b.entries = b.entries[:last]
	b.used -= len(e.bytes)
	b.changed = true
	return e
}

// maxEvictions bounds the search for one entry's room. The longest chains, in the largest tables of
// entries that need a bin each, are a few hundred long.
const maxEvictions = 5000

// insert adds an entry, moving others between their two bins as needed. If it finds no room it
// returns false, and the packing is of no more use. Inserting long entries first packs best.
func (p *packing) insert(e *entry) bool {
	type visit struct {
		*packedBin
		table int
	}
	capacity := p.layout.Capacity()
	start := visit{p.candidate(e.fingerprint, 0), 0}
	if other := p.candidate(e.fingerprint, 1); other.used < start.used {
		start = visit{other, 1}
	}
	start.add(e)

	overfull := []visit{start} // a stack of bins that may be over capacity
	evictions := 0
	for len(overfull) > 0 {
		b := overfull[len(overfull)-1]
		// First move entries whose other bin has room.
		for i := len(b.entries) - 1; i >= 0 && b.used > capacity; i-- {
			other := p.candidate(b.entries[i].fingerprint, 1-b.table)
			if other.used+len(b.entries[i].bytes) <= capacity {
				other.add(b.take(i))
			}
		}
		if b.used <= capacity {
			overfull = overfull[:len(overfull)-1]
			continue
		}

		evictions++
		if evictions > maxEvictions {
			return false
		}
		// Nothing moves for free, so push the problem on. The last entry has usually just come.
		victim := b.take(p.random.IntN(len(b.entries) - 1))
		next := visit{p.candidate(victim.fingerprint, 1-b.table), 1 - b.table}
		next.add(victim)
		overfull = append(overfull, next)
	}
	return true
}

// remove takes out the entry that is equal to e, and reports whether there was one.
func (p *packing) remove(e *entry) bool {
	for table := range p.bins {
		b := p.candidate(e.fingerprint, table)
		i := slices.IndexFunc(b.entries, func(other *entry) bool { return slices.Equal(other.bytes, e.bytes) })
		if i >= 0 {
			b.take(i)
			return true
		}
	}
	return false
}

// changed reports whether a bin's entries may differ from those it started with.
func (p *packing) changed(at place) bool { return p.bins[at.table][at.bin].changed }

// appendContent appends the entries of a bin that is changed, or that started empty.
func (p *packing) appendContent(dst []byte, at place) []byte {
	for _, e := range p.bins[at.table][at.bin].entries {
		dst = append(dst, e.bytes...)
	}
	return dst
}
