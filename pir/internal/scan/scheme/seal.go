package scheme

import (
	"bytes"
	"crypto/rand"
	"slices"
	"sync/atomic"

	"github.com/argos/argos/internal/base/parallel"
	"github.com/argos/argos/internal/lattice"
	"github.com/argos/argos/internal/lattice/offheap"
)

// SealerSize is the bytes that a [Sealer] holds.
const SealerSize = digits * gridWords * 8

// A Sealer does all of packing that does not depend on a query, for one block at a time and on all
// cores. It must be closed.
type Sealer struct {
	memory []byte
	grids  [digits]grid
	// limit bounds the magnitude of the packing matrices' entries.
	limit int64
}

// NewSealer reserves a sealer's memory.
func NewSealer() (*Sealer, error) {
	memory, err := offheap.Alloc(SealerSize)
	if err != nil {
		return nil, err
	}
	s := &Sealer{memory: memory, limit: 1<<23 - 129} // what 16 and 8 signed bits hold
	for d := range s.grids {
		s.grids[d] = offheap.Words(memory)[d*gridWords:][:gridWords]
	}
	return s, nil
}

// Close releases the memory.
func (s *Sealer) Close() { offheap.Free(s.memory) }

// Seal turns a draft into a block of the given table, in the draft's own memory.
func (s *Sealer) Seal(d *Draft, table int) *Block {
	b := newBlock(d)
	for {
		rand.Read(b.nonce[:])
		parallel.For(d.bands, func(band int) {
			b.nonce.mask(d.band(band), band*N)
			transpose(b.cells[band])
		})
		s.multiplyMasks(b, table)
		s.aggregate()
		s.collapse(b)
		if s.buildMatrix(b, 0) && s.buildMatrix(b, 1) {
			d.memory = nil
			return b
		}

		// About one nonce in 2^50 gives an entry that does not fit.
		parallel.For(d.bands, func(band int) {
			transpose(b.cells[band])
			b.nonce.mask(d.band(band), band*N)
		})
	}
}

// multiplyMasks sets line c of the first grid to the NTT of h_c/N, where h_c = Σ_k D_{k,c}(X^−1)·a_k.
// X → X^−1 reverses an NTT, so it is cheaper to apply it to the masks and the sums.
func (s *Sealer) multiplyMasks(b *Block, table int) {
	r := ring()
	masks := r.NewPolys(len(b.cells))
	for band, mask := range masks {
		r.MulScalar(mask, bandMasks[table][band](), r.Inverse(N))
		slices.Reverse(mask)
	}
	s.grids[0].eachLine(func(c int, h, column []uint64) {
		clear(h)
		for band, mask := range masks {
			widen((*[N]uint64)(column), &b.cells[band][c])
			r.NTT(column, column)
			r.MulAdd(h, column, mask)
		}
		slices.Reverse(h)
	})
}

// widen returns residues below 2q, which an NTT accepts.
func widen(dst *[N]uint64, cells *[N]int16) {
	for i := 0; i < N; i += 4 {
		dst[i] = uint64(modulus + int64(cells[i]))
		dst[i+1] = uint64(modulus + int64(cells[i+1]))
		dst[i+2] = uint64(modulus + int64(cells[i+2]))
		dst[i+3] = uint64(modulus + int64(cells[i+3]))
	}
}

// aggregate turns the first grid's columns into the NTTs of A_g = Σ_c X^c·τ_g(h_c)/N. A transform along
// c gives M(ζ, ω) = Σ_c ζ^c·h_c(ω)/N, and A_g(ζ) is M(ζ, ζ^g).
func (s *Sealer) aggregate() {
	g := group()
	s.grids[0].transformColumns(ring().NTT)
	s.grids[0].eachLine(func(i int, line, m []uint64) {
		copy(m, line)
		for c, element := range &g.element {
			line[c] = m[g.placeOf(g.exponent[i], element)]
		}
	})
}

// collapse switches every A_g to the key s. It leaves the NTT of t_{g,d} in column g of grid d, and
// gives the block its A and t′_d.
func (s *Sealer) collapse(b *Block) {
	r := ring()
	var ends [2][]uint64 // A_1 and A_−1
	parallel.For(len(ends), func(half int) { ends[half] = s.collapseHalf(half) })

	a := ends[0]
	b.lastDigits = r.NewPolys(digits)
	r.INTT(ends[1], ends[1])
	r.Decompose(b.lastDigits, ends[1], gadget)
	for d, t := range b.lastDigits {
		r.MulAdd(a, t, keyMasks()[conjugation][d])
	}
	r.INTT(a, a)
	r.Compress(a, a, replyABits)
	b.replyStart = lattice.AppendPacked(bytes.Clone(b.nonce[:]), a, replyABits)
}

// collapseHalf walks down the powers of 5, or their negatives, and returns the NTT of A_1 or A_−1.
func (s *Sealer) collapseHalf(half int) []uint64 {
	r := ring()
	first, last := half*N/2, (half+1)*N/2-1
	chain := newChain(int(group().element[last]))
	var columns [digits]columnStrip
	t := make([][]uint64, digits)
	for c := last; c >= first; c-- {
		if c%strip == strip-1 {
			s.grids[0].load(&columns[0], c-c%strip)
		}
		for d := range t {
			t[d] = columns[d].column(c % strip)
		}
		r.Add(chain.a, chain.a, t[0])
		if c > first {
			chain.switchKey(t)
		} else {
			clear(t[0])
			clear(t[1])
		}
		if c%strip == 0 {
			s.grids[0].store(&columns[0], c)
			s.grids[1].store(&columns[1], c)
		}
	}
	return chain.a
}

// A chain is a mask under the key τ_g(s), as g steps down by factors of 5. All are NTTs.
type chain struct {
	a     []uint64
	masks [][]uint64 // τ_g(u_d)
	spare []uint64
	down  []uint32 // τ_{1/5}
}

func newChain(g int) *chain {
	r := ring()
	c := &chain{a: r.NewPoly(), masks: r.NewPolys(digits), spare: r.NewPoly(), down: r.Automorphism(oneFifth)}
	for d, mask := range c.masks {
		r.Permute(mask, keyMasks()[rotation][d], r.Automorphism(g))
	}
	return c
}

// switchKey decomposes the mask into t, and replaces it with Σ_d t_d·τ_{g/5}(u_d).
func (c *chain) switchKey(t [][]uint64) {
	r := ring()
	r.INTT(c.a, c.a)
	r.Decompose(t, c.a, gadget)
	for d := range c.masks {
		r.Permute(c.spare, c.masks[d], c.down)
		c.masks[d], c.spare = c.spare, c.masks[d]
	}
	r.Dot(c.a, t, c.masks)
}

// buildMatrix gives the block P_d, whose column j is Σ_g t_{g,d}·X^(jg/5), and reports whether it fits.
// That is N times the inverse transform, both ways, of a grid with t_{g,d}(ζ) at (ζ, ζ^(−g/5)).
func (s *Sealer) buildMatrix(b *Block, d int) bool {
	r, g := ring(), group()
	s.grids[d].eachLine(func(i int, line, placed []uint64) {
		exponent := g.exponent[i] * (minusOne * oneFifth % (2 * N))
		for c, element := range &g.element {
			placed[g.placeOf(exponent, element)] = line[c]
		}
		r.INTT(line, placed)
		r.MulScalar(line, line, N)
	})
	s.grids[d].transformColumns(r.INTT)

	var overflow atomic.Bool
	s.grids[d].eachLine(func(c int, line, _ []uint64) {
		if split(&b.high[d][c], &b.low[d][c], line) > s.limit {
			overflow.Store(true)
		}
	})
	return !overflow.Load()
}

// split writes centred residues as 256·high + low, and returns the largest magnitude among them.
func split(high *[N]int16, low *[N]int8, residues []uint64) (largest int64) {
	r := ring()
	for j, residue := range residues[:N] {
		x := r.Centered(residue)
		low[j] = int8(x)
		high[j] = int16((x + 128) >> 8)
		largest = max(largest, x, -x)
	}
	return largest
}
