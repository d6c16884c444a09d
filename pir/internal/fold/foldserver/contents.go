package foldserver

import (
	"github.com/argos/argos/internal/base/parallel"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/pir/internal/fold/layout"
	"github.com/argos/argos/pir/internal/fold/matrix"
)

// contents are the records of one version. The tables are their only copy.
type contents struct {
	state  *dataset.State
	layout layout.Layout
	tables []*matrix.Version
	sizes  layout.Sizes // of a Keyed dataset's entries
}

// allocate returns contents whose bins are all still to be filled.
func allocate(l layout.Layout) (*contents, error) {
	c := &contents{layout: l}
	for range l.Tables {
		table, err := matrix.New(l.Shape())
		if err != nil {
			c.close()
			return nil, err
		}
		c.tables = append(c.tables, table)
	}
	return c, nil
}

func (c *contents) close() {
	for _, table := range c.tables {
		table.Close()
	}
}

// bin returns what a bin holds, with its trailing zeros.
func (c *contents) bin(table, bin int) []byte { return layout.Unmask(c.tables[table].Bin(bin)) }

// fill sets a table's bins from first on, on all cores, to what content appends for each.
func (c *contents) fill(table, first int, content func(dst []byte, bin int) []byte) {
	const binsPerTask = 256 // neighbouring bins share cache lines
	parallel.Ranges(c.layout.Bins-first, binsPerTask, func(from, to int) {
		var plain, masked []byte
		for bin := first + from; bin < first+to; bin++ {
			plain = content(plain[:0], bin)
			masked = c.layout.Mask(masked[:0], plain)
			c.tables[table].Fill(bin, masked)
		}
	})
}

// patchable reports whether a delta that leads to a layout should reuse these tables. While both
// versions are open, each changed bin is held twice and slows the older one's queries, so a large
// delta is better off with tables of its own.
func (c *contents) patchable(next layout.Layout, changes int) bool {
	return next == c.layout && changes <= c.layout.Tables*c.layout.Bins/8
}

// patch returns contents that differ from c in the given bins of each table.
func (c *contents) patch(state *dataset.State, bins ...map[int][]byte) *contents {
	next := &contents{state: state, layout: c.layout}
	for i, table := range c.tables {
		for bin, content := range bins[i] {
			bins[i][bin] = c.layout.Mask(nil, content)
		}
		next.tables = append(next.tables, table.With(bins[i]))
	}
	return next
}
