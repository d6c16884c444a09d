package vectorserver

import (
	"github.com/argos/argos/fhe/internal/vectors"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/lattice"
)

// A builder fills a matrix with vectors, in order.
type builder struct {
	matrix *matrix
	block  *block // the one being filled
	added  int

	vector []float64
	values []int64
}

func newBuilder(l vectors.Layout) *builder {
	return &builder{
		matrix: &matrix{layout: l},
		block:  newBlock(l),
		vector: make([]float64, l.Dimension),
		values: make([]int64, l.Dimension),
	}
}

// addRecord is where the dataset's values enter. The noise bound rests on their length being set here.
func (b *builder) addRecord(record dataset.Record) error {
	if err := vectors.ParseRecord(b.vector, record); err != nil {
		return err
	}
	norm := vectors.Quantize(b.values, b.vector, vectors.VectorScale)
	return b.add(b.values, float32(norm))
}

func (b *builder) add(values []int64, norm float32) error {
	m := b.matrix
	block, slot := b.added/m.layout.PerBlock(), b.added%m.layout.PerBlock()
	if block/tileBlocks == len(m.tiles) {
		t, err := newTile(m.layout, block)
		if err != nil {
			return err
		}
		b.use(t)
	}

	t := m.tiles[block/tileBlocks]
	t.norms = append(t.norms, norm)
	b.block.set(slot, values)
	b.added++
	if b.added == m.layout.First(block+1) {
		b.block.moveTo(t, block%tileBlocks)
	}
	return nil
}

func (b *builder) use(t *tile) {
	t.users.Add(1)
	b.matrix.tiles = append(b.matrix.tiles, t)
}

// addChanged adds every vector of the version after old. It shares the tiles that stay as they are.
func (b *builder) addChanged(old *matrix, changes []dataset.Change) error {
	l := b.matrix.layout
	changed := map[int]*dataset.Record{}
	changedTiles := map[int]bool{}
	for _, change := range changes {
		index := changedIndex(change) - l.Start // no delta moves the start
		changed[index] = change.New
		changedTiles[index/l.PerBlock()/tileBlocks] = true
	}

	unchanged := &reader{matrix: old, block: newBlock(old.layout), loaded: -1}
	for b.added < l.Count {
		var err error
		switch tile := b.added / l.PerBlock() / tileBlocks; {
		case l.Width == old.layout.Width && !changedTiles[tile]:
			b.use(old.tiles[tile])
			b.added = l.First((tile + 1) * tileBlocks)
		case changed[b.added] != nil:
			err = b.addRecord(*changed[b.added])
		default:
			err = b.add(b.values, unchanged.read(b.values, b.added))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func changedIndex(c dataset.Change) int {
	if c.New != nil {
		return int(c.New.Index)
	}
	return int(c.Old.Index)
}

// A reader takes vectors back out of a matrix.
type reader struct {
	matrix *matrix
	block  *block
	loaded int // which block that is
}

func (r *reader) read(values []int64, index int) (norm float32) {
	perBlock := r.matrix.layout.PerBlock()
	block := index / perBlock
	t := r.matrix.tiles[block/tileBlocks]
	if block != r.loaded {
		r.block.copyFrom(t, block%tileBlocks)
		r.loaded = block
	}
	r.block.get(values, index%perBlock)
	return t.norms[index%(perBlock*tileBlocks)]
}

// A block holds the coefficients of one block's plaintexts.
type block struct {
	layout  vectors.Layout
	polys   [][]uint64 // one for each chunk
	encoded [vectors.PolySize]byte
}

func newBlock(l vectors.Layout) *block {
	return &block{layout: l, polys: vectors.Ring().NewPolys(l.Chunks())}
}

func (b *block) set(slot int, values []int64) {
	r, width, position := vectors.Ring(), b.layout.Width, b.layout.Position(slot)
	for chunk, poly := range b.polys {
		for j, x := range values[chunk*width : min((chunk+1)*width, len(values))] {
			poly[position-j] = r.Residue(x)
		}
	}
}

func (b *block) get(values []int64, slot int) {
	r, width, position := vectors.Ring(), b.layout.Width, b.layout.Position(slot)
	for i := range values {
		values[i] = r.Centered(b.polys[i/width][position-i%width])
	}
}

type packedRun = [lattice.RunBytes]byte

// moveTo stores the plaintexts in a tile, and leaves the block empty.
func (b *block) moveTo(t *tile, block int) {
	r := vectors.Ring()
	for chunk, poly := range b.polys {
		r.NTT(poly, poly)
		r.Append(b.encoded[:0], poly)
		clear(poly)
		data := t.run(0, block, chunk)
		for stripe := range stripes {
			piece := packedRun(b.encoded[stripe*lattice.RunBytes:])
			*(*packedRun)(data[stripe*t.stride:]) = piece
		}
	}
}

func (b *block) copyFrom(t *tile, block int) {
	r := vectors.Ring()
	for chunk, poly := range b.polys {
		data := t.run(0, block, chunk)
		for stripe := range stripes {
			*(*packedRun)(b.encoded[stripe*lattice.RunBytes:]) = packedRun(data[stripe*t.stride:])
		}
		if _, err := r.Decode(poly, b.encoded[:]); err != nil {
			panic(err) // only moveTo writes plaintexts
		}
		r.INTT(poly, poly)
	}
}
