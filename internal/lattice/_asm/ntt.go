package main

import (
	"fmt"
	"math/bits"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// A transform is a tree of blocks. The whole vector is block 1, block i has the halves 2i and 2i+1,
// and its butterflies use twiddle factor i. Every kernel works on count consecutive blocks of size
// bytes, the first of which is numbered index.
const passParameters = "dst, src, roots, quotients *uint64, index, count, size int"

func transformKernels(f field) {
	for _, inverse := range []bool{false, true} {
		name := "forward"
		if inverse {
			name = "inverse"
		}
		branchKernel(f, name+"Root2", inverse, 1, true)
		branchKernel(f, name+"Root4", inverse, 2, true)
		branchKernel(f, name+"Branch", inverse, 2, false)
		leafKernel(f, name+"Leaf", inverse)
	}
}

// A pass is the arguments of the kernel that is being emitted.
type pass struct {
	field
	dst, src, roots, quotients, index, count Register
}

func beginPass(f field, name string) pass {
	f.base().begin(name+f.suffix(), passParameters, f.hot()...)
	return pass{
		field:     f,
		dst:       argument("dst"),
		src:       argument("src"),
		roots:     argument("roots"),
		quotients: argument("quotients"),
		index:     argument("index"),
		count:     argument("count"),
	}
}

// factors loads count twiddle factors, starting offset places after the current block's first
// descendant at the given depth.
func (p pass) factors(depth, offset, count int) twiddle {
	index := p.index
	if depth > 0 {
		index = duplicate(index)
		SHLQ(U8(depth), index)
	}
	at := func(table Register) Mem { return Mem{Base: table, Index: index, Scale: 8, Disp: 8 * offset} }
	return p.twiddle(at(p.roots), at(p.quotients), count)
}

// branchKernel does one or two stages between whole vectors. At the root, the forward transform
// takes integers in, and the inverse one divides by N and gives residues out: its table holds 1/N
// in place 0, and has that folded into place 1.
func branchKernel(f field, name string, inverse bool, stages int, root bool) {
	b := branch{pass: beginPass(f, name), undo: inverse, stages: stages, root: root}
	b.stride = argument("size")
	SHRQ(U8(stages), b.stride)
	b.triple = GP64()
	LEAQ(Mem{Base: b.stride, Index: b.stride, Scale: 2}, b.triple)

	repeat("block", b.count, 1, func() {
		b.held = b.holdFactors()
		repeat("vector", duplicate(b.stride), f.base().bytes(), b.vectors)
		if !root {
			ADDQ(b.triple, b.src)
			ADDQ(b.triple, b.dst)
			INCQ(b.index)
		}
	})
	end()
}

// A branch is a pass that cuts each block into 2^stages parts, its ways.
type branch struct {
	pass
	undo   bool // whether this is the inverse transform
	stages int
	root   bool

	stride, triple Register  // the bytes of one way, and of three
	held           []twiddle // the block's factors in tree order, or nil
}

// holdFactors loads a block's factors once, unless the field needs all the registers.
func (b *branch) holdFactors() (held []twiddle) {
	if _, isWide := b.field.(*wide); isWide && !b.base().is512() {
		return nil
	}
	for depth := range b.stages {
		for offset := range 1 << depth {
			held = append(held, b.factors(depth, offset, 1))
		}
	}
	return held
}

func (b *branch) factor(depth, offset int) twiddle {
	if b.held == nil {
		return b.factors(depth, offset, 1)
	}
	return b.held[1<<depth-1+offset]
}

func (b *branch) at(base Register, way int) Mem {
	switch way {
	case 0:
		return Mem{Base: base}
	case 1, 2:
		return Mem{Base: base, Index: b.stride, Scale: uint8(way)}
	default:
		return Mem{Base: base, Index: b.triple, Scale: 1}
	}
}

// vectors takes one vector of each way through all the stages.
func (b *branch) vectors() {
	m := b.base()
	v := make([]Register, 1<<b.stages)
	for way := range v {
		v[way] = m.load(b.at(b.src, way))
		if b.root && !b.undo {
			v[way] = b.enter(v[way])
		}
	}
	for stage := range b.stages {
		b.butterflies(v, stage)
	}
	for way := range v {
		m.store(b.at(b.dst, way), v[way])
	}
	advance(m.bytes(), b.src, b.dst)
}

func (b *branch) butterflies(v []Register, stage int) {
	depth := stage
	if b.undo {
		depth = b.stages - 1 - stage
	}
	half := len(v) >> (depth + 1)
	for x := range v {
		if x&half != 0 {
			continue
		}
		y := x + half
		w := b.factor(depth, x/(2*half))
		switch {
		case !b.undo:
			v[x], v[y] = b.forward(v[x], v[y], w, stage == 0)
		case b.root && depth == 0:
			v[x], v[y] = b.cross(v[x], v[y])
			v[x] = b.scale(v[x], b.factors(0, -1, 1))
			v[y] = b.scale(v[y], w)
		default:
			v[x], v[y] = b.inverse(v[x], v[y], w)
		}
	}
}

// leafKernel does every stage of blocks of two vectors. Interleaving the two after each stage
// rotates the bits of an element's position, so the next stage again pairs one vector with the
// other, and its factors repeat across the lanes in table order.
func leafKernel(f field, name string, inverse bool) {
	p := beginPass(f, name)
	m := f.base()
	stages := bits.Len(uint(m.lanes))
	together := m.lanes / 2 // independent blocks, to hide latency
	shuffle := newShuffle(m, inverse)
	butterfly := func(x, y Register, stage, block int) (Register, Register) {
		if !inverse {
			w := p.factors(stage, block<<stage, 1<<stage)
			return shuffle(f.forward(x, y, w, stage == 0))
		}
		depth := stages - 1 - stage
		x, y = shuffle(x, y)
		return f.inverse(x, y, p.factors(depth, block<<depth, 1<<depth))
	}

	repeat("blocks", p.count, together, func() {
		v := make([]Register, 2*together)
		for i := range v {
			v[i] = m.load(Mem{Base: p.src, Disp: i * m.bytes()})
			if inverse {
				v[i] = f.enter(v[i])
			}
		}
		for stage := range stages {
			for block := range together {
				v[2*block], v[2*block+1] = butterfly(v[2*block], v[2*block+1], stage, block)
			}
		}
		for i, x := range v {
			if !inverse {
				x = f.leave(x)
			}
			m.store(Mem{Base: p.dst, Disp: i * m.bytes()}, x)
		}
		advance(len(v)*m.bytes(), p.src, p.dst)
		advance(together, p.index)
	})
	end()
}

// newShuffle returns the emitter that interleaves two vectors, or the one that undoes that.
func newShuffle(m *machine, undo bool) func(x, y Register) (Register, Register) {
	if m.is512() {
		orders := [2][]uint64{{0, 8, 1, 9, 2, 10, 3, 11}, {4, 12, 5, 13, 6, 14, 7, 15}}
		if undo {
			orders = [2][]uint64{{0, 2, 4, 6, 8, 10, 12, 14}, {1, 3, 5, 7, 9, 11, 13, 15}}
		}
		first := m.load(words(fmt.Sprint("order", orders[0][1]), orders[0]...))
		second := m.load(words(fmt.Sprint("order", orders[1][1]), orders[1]...))
		return func(x, y Register) (Register, Register) {
			other := m.load(x)
			VPERMT2Q(y, first, other)
			VPERMT2Q(y, second, x)
			return other, x
		}
	}
	swapWords := func(x, y Register) (Register, Register) {
		return m.apply(VPUNPCKLQDQ, x, y), m.apply(VPUNPCKHQDQ, x, y)
	}
	swapHalves := func(x, y Register) (Register, Register) {
		low, high := m.vector(), m.vector()
		VPERM2I128(U8(0x20), y, x, low)
		VPERM2I128(U8(0x31), y, x, high)
		return low, high
	}
	if undo {
		return func(x, y Register) (Register, Register) { return swapWords(swapHalves(x, y)) }
	}
	return func(x, y Register) (Register, Register) { return swapHalves(swapWords(x, y)) }
}
