package scanserver

import (
	"github.com/argos/argos/internal/base/parallel"
	"github.com/argos/argos/pir/internal/scan/scheme"
)

// A table is the only copy of its records. Versions share the blocks that a delta leaves alone.
type table struct {
	shape  scheme.Shape
	blocks []*scheme.Block
}

func (t *table) close() {
	for _, block := range t.blocks {
		block.Close()
	}
}

// eachRow reads the rows back, in order. The content is valid only during the call.
func (t *table) eachRow(visit func(row int, content []byte) error) error {
	r, err := t.newRowReader()
	if err != nil {
		return err
	}
	defer r.close()

	for row := range t.shape.Rows() {
		if err := visit(row, r.row(row)); err != nil {
			return err
		}
	}
	return nil
}

// A rowReader reads a table's rows back. It unmasks a band at a time, so ask for rows in order. It must
// be closed.
type rowReader struct {
	table   *table
	band    *draft
	held    int // the band's number, or -1
	content []byte
}

func (t *table) newRowReader() (*rowReader, error) {
	band, err := newDraft(scheme.Shape{Bands: 1, Blocks: t.shape.Blocks})
	if err != nil {
		return nil, err
	}
	return &rowReader{table: t, band: band, held: -1}, nil
}

// row returns content that is valid until the next call.
func (r *rowReader) row(row int) []byte {
	if r.held != row/scheme.N {
		r.held = row / scheme.N
		parallel.For(len(r.table.blocks), func(i int) { r.table.blocks[i].CopyBand(r.band.blocks[i], 0, r.held) })
	}
	r.content = r.content[:0]
	for _, block := range r.band.blocks {
		r.content = append(r.content, block.Row(row%scheme.N)...)
	}
	return r.content
}

func (r *rowReader) close() { r.band.close() }

// A draft is a table that is being written. Close it, whether or not it is sealed.
type draft struct {
	shape  scheme.Shape
	blocks []*scheme.Draft
	// base, if set, supplies each block until it is first written to.
	base    *table
	written []bool
}

func newDraft(shape scheme.Shape) (*draft, error) {
	d := &draft{shape: shape, written: make([]bool, shape.Blocks)}
	for range shape.Blocks {
		block, err := scheme.NewDraft(shape.Bands)
		if err != nil {
			d.close()
			return nil, err
		}
		d.blocks = append(d.blocks, block)
	}
	return d, nil
}

// edit returns a draft that starts with the table's content.
func (t *table) edit() (*draft, error) {
	d, err := newDraft(t.shape)
	if err != nil {
		return nil, err
	}
	d.base = t
	return d, nil
}

func (d *draft) close() {
	for _, block := range d.blocks {
		block.Close()
	}
}

// write puts data in a row from start on, across blocks if need be.
func (d *draft) write(row, start int, data []byte) {
	for len(data) > 0 {
		block := d.writable(start / scheme.BlockRowSize)
		n := copy(block.Row(row)[start%scheme.BlockRowSize:], data)
		data = data[n:]
		start += n
	}
}

func (d *draft) writable(i int) *scheme.Draft {
	if d.base != nil && !d.written[i] {
		parallel.For(d.shape.Bands, func(band int) { d.base.blocks[i].CopyBand(d.blocks[i], band, band) })
		d.written[i] = true
	}
	return d.blocks[i]
}

// seal masks each new block afresh. number is the table's place in its layout.
func (d *draft) seal(sealer *scheme.Sealer, number int) *table {
	t := &table{shape: d.shape}
	for i, block := range d.blocks {
		if d.base != nil && !d.written[i] {
			t.blocks = append(t.blocks, d.base.blocks[i].Share())
		} else {
			t.blocks = append(t.blocks, sealer.Seal(block, number))
		}
	}
	return t
}
