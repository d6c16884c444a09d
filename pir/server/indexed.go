package server

import (
	"sort"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/pir/internal/layout"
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
	bin, full := 0, l.PerBin(size)*size
	c.state, err = r.Read(func(record dataset.Record) error {
		if plain = append(plain, record.Value...); len(plain) == full {
			masked = l.Mask(masked[:0], plain)
			c.tables[0].Fill(bin, masked)
			bin, plain = bin+1, plain[:0]
		}
		return nil
	})
	if err != nil {
		c.close()
		return nil, err
	}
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
	if oldFirst, _ := c.state.Header.Span(state.Shard.Index, state.Shard.Count); first != oldFirst || size != int(c.state.Header.MaxValue) {
		return nil, dataset.ErrNoDelta
	}
	l, err := layout.Indexed(state.Shard.Records, size)
	if err != nil {
		return nil, err
	}
	locate := func(i int) (bin, start int) { return l.Locate(changed(changes[i]).Index-first, size) }
	content := func(dst []byte, bin int) []byte {
		if bin < c.layout.Bins {
			dst = append(dst, c.bin(0, bin)...)
		} else {
			dst = append(dst, make([]byte, l.Capacity())...)
		}
		i := sort.Search(len(changes), func(i int) bool { at, _ := locate(i); return at >= bin })
		for ; i < len(changes); i++ {
			at, start := locate(i)
			if at != bin {
				break
			}
			if clear(dst[start:][:size]); changes[i].New != nil {
				copy(dst[start:], changes[i].New.Value)
			}
		}
		return dst
	}

	touched := map[int][]byte{}
	for i := range changes {
		bin, _ := locate(i)
		touched[bin] = nil
	}
	if c.patchable(l, len(touched)) {
		for bin := range touched {
			touched[bin] = content(nil, bin)
		}
		return c.patch(state, touched), nil
	}
	next, err := allocate(l)
	if err != nil {
		return nil, err
	}
	next.state = state
	next.fill(0, 0, content)
	return next, nil
}

// changed returns either of a change's records, which have the same key or position.
func changed(c dataset.Change) *dataset.Record {
	if c.New != nil {
		return c.New
	}
	return c.Old
}
