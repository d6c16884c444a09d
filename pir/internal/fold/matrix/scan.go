package matrix

import (
	"sync"

	"github.com/argos/argos/internal/base/parallel"
	"github.com/argos/argos/internal/lattice"
	"github.com/argos/argos/pir/internal/fold/scheme"
)

// A Product is one query against one version. Slots is as in [scheme.Evaluation].
type Product struct {
	Version *Version
	Slots   []scheme.Ciphertext
}

// stripesPerTask is small enough to balance the cores, and large enough that they rarely touch
// neighbouring cache lines of a slot.
const stripesPerTask = 4

// Scan replaces each product's rows with their sums over each column, in one pass over memory, on all
// cores. The versions must share their memory.
func Scan(products []Product) {
	s := products[0].Version.store
	s.mu.RLock()
	defer s.mu.RUnlock()

	// Corrections need the rows, which the scan overwrites.
	corrections := make([]map[int]scheme.Ciphertext, len(products))
	parallel.For(len(products), func(i int) { corrections[i] = products[i].corrections() })

	parallel.For(stripes/stripesPerTask, func(task int) {
		rows := rowBuffers.Get().(*[]lattice.Pair)
		defer rowBuffers.Put(rows)
		if need := len(products) * s.shape.Rows; len(*rows) < need {
			*rows = make([]lattice.Pair, need)
		}
		for stripe := range stripesPerTask {
			s.scanStripe(task*stripesPerTask+stripe, products, *rows)
		}
	})

	r := scheme.Ring()
	for i, p := range products {
		for slot, c := range corrections[i] {
			r.Add(p.Slots[slot].A, p.Slots[slot].A, c.A)
			r.Add(p.Slots[slot].B, p.Slots[slot].B, c.B)
		}
	}
}

var rowBuffers = sync.Pool{New: func() any { return new([]lattice.Pair) }}

type values = [lattice.RunLength]uint64

// scanStripe copies out the stripe's run of every row first, so the sums can take their place.
func (s *store) scanStripe(stripe int, products []Product, rows []lattice.Pair) {
	r := scheme.Ring()
	height := s.shape.Rows
	slots := s.shape.Columns * s.shape.Planes
	at := stripe * lattice.RunLength
	for i, p := range products {
		for row, c := range p.Slots[:height] {
			rows[i*height+row] = lattice.Pair{values(c.A[at:]), values(c.B[at:])}
		}
	}

	var sums [lattice.PackedColumns]lattice.Pair
	for first := 0; first < slots; first += len(sums) {
		packed := s.data[stripe*s.stride+first*height*lattice.RunBytes:]
		for i, p := range products {
			r.DotPacked(&sums, rows[i*height:][:height], packed)
			for j, c := range p.Slots[first:min(first+len(sums), slots)] {
				*(*values)(c.A[at:]), *(*values)(c.B[at:]) = sums[j][0], sums[j][1]
			}
		}
	}
}

// corrections returns, by slot, what the store's sums lack for a version that has plaintexts of its own.
func (p Product) corrections() map[int]scheme.Ciphertext {
	v := p.Version
	if len(v.own) == 0 {
		return nil
	}
	b := buffers.Get().(*buffer)
	defer buffers.Put(b)
	r := scheme.Ring()
	difference := r.NewPoly()
	sums := map[int]scheme.Ciphertext{}
	for i, own := range v.own {
		decode(difference, own)
		decode(b.poly, v.read(&b.encoded, i))
		r.Sub(difference, difference, b.poly)

		slot := i / v.shape.Rows
		row := p.Slots[i%v.shape.Rows]
		sum, ok := sums[slot]
		if !ok {
			sum = scheme.Ciphertext{A: r.NewPoly(), B: r.NewPoly()}
			sums[slot] = sum
		}
		r.MulAdd(sum.A, row.A, difference)
		r.MulAdd(sum.B, row.B, difference)
	}
	return sums
}
