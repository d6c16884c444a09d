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

func (t *table) from(run, column, power int) []byte {
	row := (run*t.blocks()+column/lattice.PackedColumns)*t.powers + power
	return t.packed[(row*lattice.PackedColumns+column%lattice.PackedColumns)*lattice.RunBytes:]
}

// set stores an encoded plaintext.
func (t *table) set(column, power int, encoded []byte) {
	for run := range runs {
		*(*[lattice.RunBytes]byte)(t.from(run, column, power)) = [lattice.RunBytes]byte(encoded[run*lattice.RunBytes:])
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
	return &workspace{make([]lattice.Pair, runs*t.layout.Powers), ring.NewPolys(columns), ring.NewPolys(columns)}
}

func runOf(poly []uint64, run int) *[lattice.RunLength]uint64 {
	return (*[lattice.RunLength]uint64)(poly[run*lattice.RunLength:])
}

// answer evaluates each polynomial of a table at the query's points.
func (t *tables) answer(index int, query []byte) ([]byte, error) {
	l, table := t.layout, &t.tables[index]
	w := t.workspaces.Get().(*workspace)
	defer t.workspaces.Put(w)
	body, mask := w.bodies[0], w.masks[0]
	err := l.DecodeQuery(query, body, mask, func(power int) {
		for run := range runs {
			w.query[run*l.Powers+power] = lattice.Pair{*runOf(body, run), *runOf(mask, run)}
		}
	})
	if err != nil {
		return nil, err
	}

	ring, _ := protocol.Rings()
	parallel.Ranges(runs, runs/16, func(from, to int) {
		var sums [lattice.PackedColumns]lattice.Pair
		for run := from; run < to; run++ {
			for first := 0; first < table.columns; first += len(sums) {
				ring.DotPacked(&sums, w.query[run*l.Powers:][:l.Powers], table.from(run, first, 0))
				for i := range min(len(sums), table.columns-first) {
					*runOf(w.bodies[first+i], run), *runOf(w.masks[first+i], run) = sums[i][0], sums[i][1]
				}
			}
		}
	})

	reply := make([]byte, l.ReplySize(table.columns/l.Planes))
	answers := reply[copy(reply, t.nonce[:]):]
	parallel.Ranges(table.columns, 1, func(i, _ int) {
		protocol.EncodeAnswer(answers[i*protocol.AnswerSize:], w.bodies[i], w.masks[i])
	})
	return reply, nil
}
