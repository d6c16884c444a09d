package scheme

import (
	"math/bits"
	"sync"

	"github.com/argos/argos/internal/base/parallel"
)

// A grid is N lines of N residues. A cache line of padding keeps a column out of one set of the cache.
type grid []uint64

const (
	// strip is how many columns are copied at a time: two cache lines of each line.
	strip      = 16
	gridStride = N + 8
	gridWords  = N * gridStride

	linesPerTask = 128
)

func (g grid) line(i int) []uint64 { return g[i*gridStride:][:N] }

// eachLine calls f for each line, on all cores, with a polynomial to spare.
func (g grid) eachLine(f func(i int, line, spare []uint64)) {
	parallel.Ranges(N, linesPerTask, func(from, to int) {
		spare := ring().NewPoly()
		for i := from; i < to; i++ {
			f(i, g.line(i), spare)
		}
	})
}

// transformColumns replaces each column with its transform, on all cores.
func (g grid) transformColumns(transform func(dst, src []uint64)) {
	parallel.For(N/strip, func(i int) {
		columns := strips.Get().(*columnStrip)
		defer strips.Put(columns)
		g.load(columns, i*strip)
		for c := range columns {
			transform(columns.column(c), columns.column(c))
		}
		g.store(columns, i*strip)
	})
}

// A columnStrip is neighbouring columns of a grid, each contiguous.
type columnStrip [strip][gridStride]uint64

var strips = sync.Pool{New: func() any { return new(columnStrip) }}

func (s *columnStrip) column(c int) []uint64 { return s[c][:N] }

func (g grid) load(s *columnStrip, first int) {
	for i := range N {
		part := (*[strip]uint64)(g[i*gridStride+first:])
		for c := 0; c < strip; c += 4 {
			s[c][i], s[c+1][i], s[c+2][i], s[c+3][i] = part[c], part[c+1], part[c+2], part[c+3]
		}
	}
}

func (g grid) store(s *columnStrip, first int) {
	for i := range N {
		part := (*[strip]uint64)(g[i*gridStride+first:])
		for c := 0; c < strip; c += 4 {
			part[c], part[c+1], part[c+2], part[c+3] = s[c][i], s[c+1][i], s[c+2][i], s[c+3][i]
		}
	}
}

// Exponents are odd, and taken modulo 2N.
const (
	minusOne = 2*N - 1
	oneFifth = 3277
)

// galois relates the places of an NTT, and the columns of a grid, to exponents.
type galois struct {
	// exponent[i] is the power of ψ at which an NTT's i-th value is taken, and place[e/2] undoes that.
	exponent, place [N]uint16
	// element[c] is the g that column c stands for: 5^c in the first half, and −5^c in the second.
	element [N]uint16
}

var group = sync.OnceValue(func() *galois {
	g := new(galois)
	power := 1
	for i := range N {
		reversed := bits.Reverse16(uint16(i)) >> (16 - bits.TrailingZeros(N))
		g.exponent[i] = 2*reversed + 1
		g.place[reversed] = uint16(i)
		g.element[i] = uint16(power)
		if i >= N/2 {
			g.element[i] = uint16(2*N - power)
		}
		power = power * 5 % (2 * N)
	}
	return g
})

// placeOf returns where an NTT has its value at ψ^(a·b).
func (g *galois) placeOf(a, b uint16) uint16 { return g.place[a*b%(2*N)/2] }
