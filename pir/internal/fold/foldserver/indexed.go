package foldserver

import (
	"sort"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/pir/internal/fold/layout"
)

// loadIndexed fills each bin as its records stream past.
func loadIndexed(r *dataset.Reader) (*contents, error) {
	size := int(r.Header.MaxValue)
	l, err := layout.Indexed(r.Shard.Records, size)
	if err != nil {
		return nil, err
	}
	c, err := allocate(l)
	if err != nil {
		return nil, err
	}

	var plain, masked []byte
	bin := 0
	full := l.PerBin(size) * size
	c.state, err = r.Read(func(record dataset.Record) error {
		plain = append(plain, record.Value...)
		if len(plain) == full {
			masked = l.Mask(masked[:0], plain)
			c.tables[0].Fill(bin, masked)
			plain = plain[:0]
			bin++
		}
		return nil
	})
	if err != nil {
		c.close()
		return nil, err
	}

	// The last records fill part of a bin, and the bins after it are empty.
	c.fill(0, bin, func(dst []byte, i int) []byte {
		if i == bin {
			return append(dst, plain...)
		}
		return dst
	})
	return c, nil
}

// updateIndexed relies on a delta's keeping the size of records, and so the positions in each bin.
func (c *contents) updateIndexed(state *dataset.State, changes []dataset.Change) (*contents, error) {
	size := int(state.Header.MaxValue)
	first, _ := state.Header.Span(state.Shard.Index, state.Shard.Count)
	oldFirst, _ := c.state.Header.Span(state.Shard.Index, state.Shard.Count)
	if first != oldFirst || size != int(c.state.Header.MaxValue) {
		return nil, dataset.ErrNoDelta
	}
	l, err := layout.Indexed(state.Shard.Records, size)
	if err != nil {
		return nil, err
	}
	delta := &indexedDelta{old: c, layout: l, changes: changes, first: first, size: size}

	touched := map[int][]byte{}
	for i := range changes {
		bin, _ := delta.locate(i)
		touched[bin] = nil
	}
	if c.patchable(l, len(touched)) {
		for bin := range touched {
			touched[bin] = delta.content(nil, bin)
		}
		return c.patch(state, touched), nil
	}

	next, err := allocate(l)
	if err != nil {
		return nil, err
	}
	next.state = state
	next.fill(0, 0, delta.content)
	return next, nil
}

// An indexedDelta gives the bins of the next version of an Indexed dataset.
type indexedDelta struct {
	old     *contents
	layout  layout.Layout    // of the next version
	changes []dataset.Change // in order of position
	first   uint64           // the position of the shard's first record
	size    int              // of a record
}

// locate returns the bin of the i-th change's record, and where it starts in the bin.
func (d *indexedDelta) locate(i int) (bin, start int) {
	return d.layout.Locate(changed(d.changes[i]).Index-d.first, d.size)
}

// content appends a bin's next content to dst, which must be empty.
func (d *indexedDelta) content(dst []byte, bin int) []byte {
	if bin < d.old.layout.Bins {
		dst = append(dst, d.old.bin(0, bin)...)
	} else {
		dst = append(dst, make([]byte, d.layout.Capacity())...)
	}

	firstChange := sort.Search(len(d.changes), func(i int) bool {
		at, _ := d.locate(i)
		return at >= bin
	})
	for i := firstChange; i < len(d.changes); i++ {
		at, start := d.locate(i)
		if at != bin {
			break
		}
		clear(dst[start:][:d.size])
		if record := d.changes[i].New; record != nil {
			copy(dst[start:], record.Value)
		}
	}
	return dst
}

// changed returns either of a change's records, which have the same key or position.
func changed(c dataset.Change) *dataset.Record {
	if c.New != nil {
		return c.New
	}
	return c.Old
}
