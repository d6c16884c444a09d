package scheme

import (
	"sync/atomic"
	"unsafe"

	"github.com/argos/argos/internal/lattice/offheap"
	"github.com/argos/argos/pir/internal/scan/kernel"
)

// A square is N lines of N cells.
type square[C kernel.Cell] [N][N]C

// squareAt views the start of memory, which comes from package offheap. Cells are little-endian, as is
// every processor that runs an enclave.
func squareAt[C kernel.Cell](memory []byte) *square[C] {
	return (*square[C])(unsafe.Pointer(&memory[:unsafe.Sizeof(square[C]{})][0]))
}

// A Draft is a block whose content is still being written. It starts as zeros. Seal it or close it.
type Draft struct {
	bands  int
	memory []byte // the rows in order, and then room for the packing matrices
}

// NewDraft reserves a block's memory. The system supplies each page when it is first written.
func NewDraft(bands int) (*Draft, error) {
	memory, err := offheap.Alloc(bands*BandSize + packingSize)
	if err != nil {
		return nil, err
	}
	return &Draft{bands: bands, memory: memory}, nil
}

// Row returns a row's BlockRowSize bytes, to write to.
func (d *Draft) Row(row int) []byte {
	return d.memory[:d.bands*BandSize][row*BlockRowSize : (row+1)*BlockRowSize]
}

func (d *Draft) band(band int) []byte { return d.memory[band*BandSize:][:BandSize] }

// Close releases the memory, unless a block has taken it over.
func (d *Draft) Close() {
	offheap.Free(d.memory)
	d.memory = nil
}

// A Block is N columns of a table, ready for queries. It never changes, and is safe for concurrent use.
type Block struct {
	memory []byte
	owners atomic.Int32
	nonce  nonce

	cells []*square[int16] // D, by band, column and row
	// The packing matrices are P_d = 256·high[d] + low[d].
	high [digits]*square[int16]
	low  [digits]*square[int8]

	lastDigits [][]uint64 // the NTTs of t′_d
	replyStart []byte     // the nonce and A, which are the same in every reply
}

// newBlock lays a block over a draft's memory.
func newBlock(d *Draft) *Block {
	b := &Block{memory: d.memory}
	b.owners.Store(1)
	for band := range d.bands {
		b.cells = append(b.cells, squareAt[int16](d.band(band)))
	}
	packing := d.memory[d.bands*BandSize:]
	for i := range digits {
		part := packing[i*packingSize/digits:]
		b.high[i] = squareAt[int16](part)
		b.low[i] = squareAt[int8](part[BandSize:])
	}
	return b
}

// Share returns the block for one more owner, who must close it too.
func (b *Block) Share() *Block {
	b.owners.Add(1)
	return b
}

// Close releases the memory once every owner has called it.
func (b *Block) Close() {
	if b.owners.Add(-1) == 0 {
		offheap.Free(b.memory)
	}
}

// CopyBand writes the content of one of the block's bands to a band of a draft.
func (b *Block) CopyBand(dst *Draft, to, from int) {
	rows := squareAt[int16](dst.band(to))
	*rows = *b.cells[from]
	transpose(rows)
	b.nonce.mask(dst.band(to), from*N)
}
