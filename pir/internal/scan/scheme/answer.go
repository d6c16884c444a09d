package scheme

import (
	"fmt"
	"sync"

	"github.com/argos/argos/internal/base/parallel"
	"github.com/argos/argos/internal/lattice"
	"github.com/argos/argos/pir/internal/scan/kernel"
)

// Keys are the packing keys of one lookup.
type Keys struct {
	high, low   [digits]kernel.Vector // 256·K_d and K_d, rounded
	conjugation [][]uint64            // the NTTs of K′_d
}

// ParseKeys reads keys, and refuses a coefficient that is not reduced.
func ParseKeys(data *[KeysSize]byte) (*Keys, error) {
	r := ring()
	polys := r.NewPolys(2 * digits)
	rest := data[:]
	for _, poly := range polys {
		var err error
		if rest, err = r.Decode(poly, rest); err != nil {
			return nil, fmt.Errorf("the packing keys: %w", err)
		}
	}

	k := &Keys{conjugation: polys[digits:]}
	rounded := r.NewPoly()
	for d, key := range polys[:digits] {
		r.Compress(rounded, key, kernel.Bits)
		k.low[d].Set(rounded, 0)
		r.MulScalar(key, key, 256)
		r.Compress(rounded, key, kernel.Bits)
		k.high[d].Set(rounded, 0)
	}
	return k, nil
}

// A Query selects one row of one table.
type Query struct {
	keys  *Keys
	bands []kernel.Vector
}

// ParseQuery reads [Shape.QuerySize] bytes, of which every bit pattern is valid.
func ParseQuery(data []byte, shape Shape, keys *Keys) *Query {
	q := &Query{keys: keys, bands: make([]kernel.Vector, shape.Bands)}
	values := ring().NewPoly()
	for band := range q.bands {
		data = mustUnpack(values, data, shape.queryBits())
		q.bands[band].Set(values, kernel.Bits-shape.queryBits())
	}
	return q
}

// columnsPerTask keeps a task's sums in the cache, and still has it read long runs of memory.
const columnsPerTask = 128

// Answer writes the reply to each query, of BlockReplySize bytes. It reads the block once, on all cores.
func (b *Block) Answer(replies [][]byte, queries []*Query) {
	for i, poly := range b.evaluate(queries) {
		ring().Compress(poly, poly, replyBBits)
		start := copy(replies[i], b.replyStart)
		lattice.AppendPacked(replies[i][:start:BlockReplySize], poly, replyBBits)
	}
}

// evaluate returns the coefficients of each query's B.
func (b *Block) evaluate(queries []*Query) [][]uint64 {
	r := ring()
	ys := r.NewPolys(len(queries))
	parallel.Ranges(N, columnsPerTask, func(from, _ int) { b.scan(ys, queries, from) })

	switched := r.NewPoly()
	for i, y := range ys {
		r.Dot(switched, b.lastDigits, queries[i].keys.conjugation)
		r.INTT(switched, switched)
		r.Decompress(y, y, kernel.Bits)
		r.Add(y, y, switched)
	}
	return ys
}

var taskSums = sync.Pool{New: func() any { return new([columnsPerTask]kernel.Sum) }}

// scan computes one task's columns of each query's y.
func (b *Block) scan(ys [][]uint64, queries []*Query, from int) {
	sums := make([][]kernel.Sum, len(queries))
	for i := range sums {
		pooled := taskSums.Get().(*[columnsPerTask]kernel.Sum)
		defer taskSums.Put(pooled)
		sums[i] = pooled[:]
		clear(sums[i])
	}
	vectors := make([]*kernel.Vector, len(queries))
	each := func(pick func(*Query) *kernel.Vector) []*kernel.Vector {
		for i, q := range queries {
			vectors[i] = pick(q)
		}
		return vectors
	}

	to := from + columnsPerTask
	for band, cells := range b.cells {
		kernel.MulAdd(sums, cells[from:to], each(func(q *Query) *kernel.Vector { return &q.bands[band] }))
	}
	for d := range digits {
		kernel.MulAdd(sums, b.high[d][from:to], each(func(q *Query) *kernel.Vector { return &q.keys.high[d] }))
		kernel.MulAdd(sums, b.low[d][from:to], each(func(q *Query) *kernel.Vector { return &q.keys.low[d] }))
	}

	for i, y := range ys {
		for c := range sums[i] {
			y[from+c] = sums[i][c].Value()
		}
	}
}
