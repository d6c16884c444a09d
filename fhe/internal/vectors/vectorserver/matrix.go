package vectorserver

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/argos/argos/fhe/internal/vectors"
	"github.com/argos/argos/internal/base/parallel"
	"github.com/argos/argos/internal/lattice"
	"github.com/argos/argos/internal/lattice/offheap"
)

const (
	// tileBlocks divides the blocks of a part. So many blocks reuse each stripe of a query from the cache.
	tileBlocks  = 16
	groupBlocks = lattice.PackedColumns
	stripes     = vectors.N / lattice.RunLength
)

// A matrix is a dataset as plaintexts. Once it is built it never changes.
type matrix struct {
	layout vectors.Layout
	tiles  []*tile
}

func (m *matrix) release() {
	for _, t := range m.tiles {
		if t.users.Add(-1) == 0 {
			offheap.Free(t.data)
		}
	}
	m.tiles = nil
}

// A tile is consecutive blocks, which versions share if they are equal. Its data is in the order that
// a scan reads it: a stripe for each run of eight NTT values, and in a stripe that run of every
// plaintext, four blocks at a time and chunk by chunk.
type tile struct {
	users  atomic.Int32
	data   []byte
	chunks int
	stride int // bytes from one stripe to the next
	norms  []float32
}

// tileSize returns the bytes in the tile that starts with the given block.
func tileSize(l vectors.Layout, first int) int {
	groups := (min(tileBlocks, l.Blocks()-first) + groupBlocks - 1) / groupBlocks
	return groups * groupBlocks * l.Chunks() * vectors.PolySize
}

func newTile(l vectors.Layout, first int) (*tile, error) {
	size := tileSize(l, first)
	data, err := offheap.Alloc(size + lattice.PackedSlack)
	if err != nil {
		return nil, err
	}
	return &tile{data: data, chunks: l.Chunks(), stride: size / stripes}, nil
}

// run returns the data from one run of a plaintext on. The block is counted within the tile.
func (t *tile) run(stripe, block, chunk int) []byte {
	group, column := block/groupBlocks, block%groupBlocks
	return t.data[stripe*t.stride+((group*t.chunks+chunk)*groupBlocks+column)*lattice.RunBytes:]
}

// A query holds, for each stripe, that run of every chunk's ciphertext.
type query [stripes][]lattice.Pair

type run = [lattice.RunLength]uint64

func newQuery(l vectors.Layout) *query {
	var q query
	for stripe := range q {
		q[stripe] = make([]lattice.Pair, l.Chunks())
	}
	return &q
}

func (q *query) set(chunk int, mask, body []uint64) {
	for stripe := range q {
		at := stripe * lattice.RunLength
		q[stripe][chunk] = lattice.Pair{run(mask[at:]), run(body[at:])}
	}
}

// products are the ciphertexts that a tile's blocks give.
type products struct{ masks, bodies [][]uint64 }

var productPool = sync.Pool{New: func() any {
	return &products{masks: vectors.Ring().NewPolys(tileBlocks), bodies: vectors.Ring().NewPolys(tileBlocks)}
}}

// scan writes a part's reply to the start of dst, on all cores.
func (m *matrix) scan(ctx context.Context, dst []byte, q *query, part int) error {
	l := m.layout
	start, end := l.Part(part)
	parallel.Ranges(end-start, tileBlocks, func(from, to int) {
		if ctx.Err() != nil {
			return
		}
		p := productPool.Get().(*products)
		defer productPool.Put(p)

		first := start + from
		t := m.tiles[first/tileBlocks]
		t.multiply(p, q, to-from)
		reply := dst[l.ReplySize(start, first):][:0]
		for block := range to - from {
			norms := t.norms[block*l.PerBlock():]
			reply = l.AppendBlock(reply, p.masks[block], p.bodies[block], norms[:min(len(norms), l.PerBlock())])
		}
	})
	return ctx.Err()
}

// multiply sets each block's product to the sum, over the chunks, of ciphertext times plaintext.
func (t *tile) multiply(p *products, q *query, blocks int) {
	r := vectors.Ring()
	var sums [groupBlocks]lattice.Pair
	for stripe, chunks := range q {
		at := stripe * lattice.RunLength
		for first := 0; first < blocks; first += groupBlocks {
			r.DotPacked(&sums, chunks, t.run(stripe, first, 0))
			for i := range sums {
				*(*run)(p.masks[first+i][at:]) = sums[i][0]
				*(*run)(p.bodies[first+i][at:]) = sums[i][1]
			}
		}
	}
}
