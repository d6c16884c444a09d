package server

import (
	"crypto/rand"
	"errors"
	"runtime/debug"
	"slices"

	"github.com/argos/argos/internal/base/parallel"
	"github.com/argos/argos/internal/lattice"
	"github.com/argos/argos/internal/lattice/offheap"
	"github.com/argos/argos/psi/internal/cuckoo"
	"github.com/argos/argos/psi/internal/interpolate"
	"github.com/argos/argos/psi/internal/protocol"
)

// errCrowded is all but impossible unless the items were chosen with the OPRF's help.
var errCrowded = errors.New(
	"too many items fall in one bin under this OPRF key: publish the whole dataset again, which draws a new one")

// A builder holds the members as rows, in the order of their points. A row is an item's point, its
// bin in each table, and its value.
type builder struct {
	*tables
	rows    []uint32
	padding []uint32 // a row of zeros
	// slots has one group's coefficients, by power and then plane.
	slots [][protocol.N]uint32
}

const (
	pointColumn = 0
	binColumn   = 1
	valueColumn = binColumn + cuckoo.Tables
)

func (b *builder) row(i uint32) []uint32 {
	width := len(b.padding)
	return b.rows[int(i)*width:][:width]
}

func buildTables(layout protocol.Layout, m *members) (*tables, error) {
	t := &tables{layout: layout}
	t.workspaces.New = t.newWorkspace
	rand.Read(t.nonce[:]) // never an earlier version's, which a delta's author may know

	width := valueColumn + layout.Planes
	b := builder{
		tables:  t,
		rows:    make([]uint32, len(m.tokens)*width),
		padding: make([]uint32, width),
		slots:   make([][protocol.N]uint32, layout.Planes*layout.Powers),
	}
	b.fillRows(m)

	var bins [cuckoo.Tables][]bin
	for i := range bins {
		bins[i] = b.sortIntoBins(i, len(m.tokens))
		groups := mostGroups(bins[i])
		if groups > layout.MaxGroups() {
			return nil, errCrowded
		}
		t.tables[i] = table{columns: groups * layout.Planes, powers: layout.Powers}
	}

	debug.FreeOSMemory() // the garbage so far would otherwise add to the peak
	if err := t.allocate(); err != nil {
		return nil, err
	}
	for i := range bins {
		table := &t.tables[i]
		for group := range table.columns / layout.Planes {
			b.interpolate(bins[i], group)
			b.encode(table, group)
		}
	}
	return t, nil
}

// allocate gives each table, whose shape is set, its part of one block of memory.
func (t *tables) allocate() error {
	size := lattice.PackedSlack
	for i := range t.tables {
		size += t.tables[i].size()
	}
	memory, err := offheap.Alloc(size)
	if err != nil {
		return err
	}
	t.memory = memory
	for i := range t.tables {
		t.tables[i].packed = memory
		memory = memory[t.tables[i].size():]
	}
	return nil
}

// countingSort returns the rank of each of n items in a stable order by key, and where each key ends.
func countingSort(n, keys int, key func(i int) uint32) (ranks, ends []uint32) {
	ranks = make([]uint32, n)
	ends = make([]uint32, keys+1)
	for i := range ranks {
		ranks[i] = key(i)
		ends[ranks[i]+1]++
	}
	for k := range keys {
		ends[k+1] += ends[k]
	}
	for i, k := range ranks {
		ranks[i] = ends[k]
		ends[k]++
	}
	return ranks, ends[:keys]
}

func (b *builder) fillRows(m *members) {
	ranks, _ := countingSort(len(m.tokens), protocol.T, func(i int) uint32 { return m.tokens[i].Point })
	parallel.Ranges(len(ranks), batchSize, func(from, to int) {
		values := b.layout.Values(b.nonce)
		for i := from; i < to; i++ {
			row := b.row(ranks[i])
			token := &m.tokens[i]
			row[pointColumn] = token.Point
			for table, bin := range token.Bins {
				row[binColumn+table] = uint32(bin)
			}
			for plane, value := range values.Make(token, m.label(i)) {
				row[valueColumn+plane] = uint32(value)
			}
		}
	})
}

// A bin's rows are dealt to its groups in turn. Rows with one point are neighbours, and there are at
// least as many groups as such rows, so no group has a point twice.
type bin struct {
	rows   []uint32
	groups int
}

func mostGroups(bins []bin) int {
	return slices.MaxFunc(bins, func(a, b bin) int { return a.groups - b.groups }).groups
}

// sortIntoBins returns a table's bins, each with enough groups for its load and its repeated points.
func (b *builder) sortIntoBins(table, items int) []bin {
	ranks, ends := countingSort(items, cuckoo.Bins, func(i int) uint32 { return b.row(uint32(i))[binColumn+table] })
	bins := make([]bin, cuckoo.Bins)
	sorted := make([]uint32, items)
	var start uint32
	for i, end := range ends {
		load := int(end - start)
		needed := (load + b.layout.Powers - 1) / b.layout.Powers
		bins[i] = bin{rows: sorted[start:end], groups: max(b.layout.Groups, needed)}
		start = end
	}

	// Rows come in the order of their points, so each bin meets equal points in a run.
	var runs [cuckoo.Bins]struct{ point, length uint32 }
	for i, rank := range ranks {
		sorted[rank] = uint32(i)
		row := b.row(uint32(i))
		at := row[binColumn+table]
		if runs[at].point != row[pointColumn] {
			runs[at].point = row[pointColumn]
			runs[at].length = 0
		}
		runs[at].length++
		bins[at].groups = max(bins[at].groups, int(runs[at].length))
	}
	return bins
}

// interpolate fills b.slots with the coefficients of one group's polynomials in each bin.
func (b *builder) interpolate(bins []bin, group int) {
	l := b.layout
	parallel.Ranges(cuckoo.Bins, cuckoo.Bins/8, func(from, to int) {
		solver := interpolate.NewSolver(l.Powers, l.Planes)
		for first := from; first < to; first += interpolate.Lanes {
			b.gather(solver, bins[first:][:interpolate.Lanes], group)
			solver.Solve(func(plane, power int, coefficients *interpolate.Row) {
				slots := (*[interpolate.Lanes]uint32)(b.slots[power*l.Planes+plane][first:])
				for lane := range slots {
					slots[lane] = uint32(interpolate.Residue(coefficients[lane]))
				}
			})
		}
	})
}

// gather gives the solver the points and values of one group of each bin.
func (b *builder) gather(solver *interpolate.Solver, lanes []bin, group int) {
	var rows [interpolate.Lanes][]uint32
	for i := range solver.X {
		for lane, bin := range lanes {
			rows[lane] = b.padding
			at := i*bin.groups + group
			if group < bin.groups && at < len(bin.rows) {
				rows[lane] = b.row(bin.rows[at])
			}
		}
		// Rows lie far apart. With the lanes innermost, their cache misses overlap.
		for lane := range rows {
			solver.X[i][lane] = float64(rows[lane][pointColumn])
		}
		for plane, y := range solver.Y {
			for lane := range rows {
				y[i][lane] = float64(rows[lane][valueColumn+plane])
			}
		}
	}
}

// encode turns b.slots into a group's plaintexts.
func (b *builder) encode(table *table, group int) {
	ring, _ := protocol.Rings()
	l := b.layout
	// A core takes every plane of a few powers, as those are neighbours in the table.
	parallel.Ranges(len(b.slots), 4*l.Planes, func(from, to int) {
		poly := ring.NewPoly()
		encoded := make([]byte, 0, ring.EncodedSize())
		for i := from; i < to; i++ {
			for bin, slot := range &b.slots[i] {
				poly[bin] = uint64(slot)
			}
			protocol.EncodeSlots(poly)
			power, plane := i/l.Planes, i%l.Planes
			table.set(group*l.Planes+plane, power, ring.Append(encoded, poly))
		}
	})
}
