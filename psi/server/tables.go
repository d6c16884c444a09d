package server

import (
	"sync"

	"github.com/argos/argos/internal/base/parallel"
	"github.com/argos/argos/internal/lattice"
	"github.com/argos/argos/psi/internal/cuckoo"
	"github.com/argos/argos/psi/internal/protocol"
)

// runs is the number of runs of lattice.RunLength values in a polynomial.
const runs = protocol.N / lattice.RunLength

// A table has a column of plaintexts, one for each power, for each plane of each group. They are
// packed in the order in which a query reads them: by run, block of columns, power and column.
type table struct {
	// packed goes on past the table's end, by at least lattice.PackedSlack.
	packed          []byte
	columns, powers int
}

func (t *table) blocks() int { return (t.columns + lattice.PackedColumns - 1) / lattice.PackedColumns }

func (t *table) size() int {
	return runs * t.blocks() * t.powers * lattice.PackedColumns * lattice.RunBytes
}

// from returns the memory from one run of a plaintext on.
func (t *table) from(run, column, power int) []byte {
	row := (run*t.blocks()+column/lattice.PackedColumns)*t.powers + power
	return t.packed[(row*lattice.PackedColumns+column%lattice.PackedColumns)*lattice.RunBytes:]
}

// set stores an encoded plaintext.
func (t *table) set(column, power int, encoded []byte) {
	for run := range runs {
		dst := (*[lattice.RunBytes]byte)(t.from(run, column, power))
		*dst = [lattice.RunBytes]byte(encoded[run*lattice.RunBytes:])
	}
}

type tables struct {
	layout protocol.Layout
	nonce  protocol.Nonce
	tables [cuckoo.Tables]table
	memory []byte // of the tables, off the heap

	workspaces sync.Pool
}

// A workspace holds one query, by run and then power, and the answer of each column.
type workspace struct {
	query         []lattice.Pair
	bodies, masks [][]uint64
}

func (t *tables) newWorkspace() any {
	ring, _ := protocol.Rings()
	columns := t.layout.MaxGroups() * t.layout.Planes
	return &workspace{
		query:  make([]lattice.Pair, runs*t.layout.Powers),
		bodies: ring.NewPolys(columns),
		masks:  ring.NewPolys(columns),
	}
}

func runOf(poly []uint64, run int) *[lattice.RunLength]uint64 {
	return (*[lattice.RunLength]uint64)(poly[run*lattice.RunLength:])
}

// answer evaluates each polynomial of a table at the query's points.
func (t *tables) answer(index int, query []byte) ([]byte, error) {
	w := t.workspaces.Get().(*workspace)
	defer t.workspaces.Put(w)
	if err := w.decode(&t.layout, query); err != nil {
		return nil, err
	}
	table := &t.tables[index]
	w.multiply(table)

	reply := make([]byte, t.layout.ReplySize(table.columns/t.layout.Planes))
	copy(reply, t.nonce[:])
	answers := reply[len(t.nonce):]
	parallel.For(table.columns, func(i int) {
		protocol.EncodeAnswer(answers[i*protocol.AnswerSize:], w.bodies[i], w.masks[i])
	})
	return reply, nil
}

// decode fills w.query. The first column's answer serves as working space.
func (w *workspace) decode(l *protocol.Layout, query []byte) error {
	body, mask := w.bodies[0], w.masks[0]
	powers := l.Powers
	return l.DecodeQuery(query, body, mask, func(power int) {
		for run := range runs {
			w.query[run*powers+power] = lattice.Pair{*runOf(body, run), *runOf(mask, run)}
		}
	})
}

// multiply sets each column's answer to the sum of its plaintexts times the query's powers.
func (w *workspace) multiply(t *table) {
	ring, _ := protocol.Rings()
	parallel.Ranges(runs, runs/16, func(from, to int) {
		var sums [lattice.PackedColumns]lattice.Pair
		for run := from; run < to; run++ {
			powers := w.query[run*t.powers:][:t.powers]
			for first := 0; first < t.columns; first += len(sums) {
				ring.DotPacked(&sums, powers, t.from(run, first, 0))
				for i := range min(len(sums), t.columns-first) {
					*runOf(w.bodies[first+i], run) = sums[i][0]
					*runOf(w.masks[first+i], run) = sums[i][1]
				}
			}
		}
	})
}
