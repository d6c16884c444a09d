package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// The kernels of Ring.DotPacked take rows of four 50-byte runs against two 64-byte ones.
const (
	columns            = 4
	runBytes           = 50
	packedDotArguments = "dst, pairs *uint64, packed *byte, rows int"
)

// packedDotKernel takes a whole row a step, with AVX-512.
//
// One sequential stream, fetched 8 KiB ahead into the first-level cache, runs within a tenth of the
// speed of a bare read. A stream for each column, or fetching into the second level, loses a third.
func packedDotKernel(f field) {
	const ahead = 8192
	m := f.base()
	m.begin("dotPacked"+f.suffix(), packedDotArguments, f.hot()...)
	unpack := newUnpacker(m)
	dst := argument("dst")
	var sums [2 * columns][]Register
	for i := range sums {
		sums[i] = f.accumulator()
	}
	pairs, packed := argument("pairs"), argument("packed")
	repeat("row", argument("rows"), 1, func() {
		at := Mem{Base: pairs}
		first, second := f.enter(m.load(at)), f.enter(m.load(at.Offset(64)))
		for column := range columns {
			PREFETCHT0(Mem{Base: packed, Disp: ahead + 64*column})
			x := f.enter(unpack(Mem{Base: packed, Disp: column * runBytes}))
			f.accumulate(sums[2*column], first, x)
			f.accumulate(sums[2*column+1], second, x)
		}
		advance(128, pairs)
		advance(columns*runBytes, packed)
	})
	for i, sum := range sums {
		m.store(Mem{Base: dst, Disp: 64 * i}, f.total(sum))
	}
	end()
}

// packedDotKernelFMA reduces only the sums. That takes two registers a sum, so it makes four passes,
// each over half the lanes of two columns. Each pass fetches a quarter of the next call's rows.
func packedDotKernelFMA(f fma) {
	f.begin("dotPacked"+f.suffix(), packedDotArguments)
	unpack := newUnpacker(f.machine)
	dst := argument("dst")
	ahead := GP64()
	IMUL3Q(U32(columns*runBytes), argument("rows"), ahead)
	for pass := range 4 {
		half, firstColumn := pass%2, pass/2*2
		sums := f.newExactSums(4, argument("rows"))
		pairs, packed := argument("pairs"), argument("packed")
		repeat(fmt.Sprint("row", pass), argument("rows"), 1, func() {
			PREFETCHT0(Mem{Base: packed, Index: ahead, Scale: 1, Disp: 64 * pass})
			at := Mem{Base: pairs, Disp: half * f.bytes()}
			first, second := f.enter(f.load(at)), f.enter(f.load(at.Offset(64)))
			for i := range 2 {
				x := f.enter(unpack(Mem{Base: packed, Disp: (firstColumn+i)*runBytes + half*runBytes/2}))
				sums.add(2*i, first, x)
				sums.add(2*i+1, second, x)
			}
			advance(128, pairs)
			advance(columns*runBytes, packed)
		})
		for i := range 4 {
			f.store(Mem{Base: dst, Disp: 64*(2*firstColumn+i) + half*f.bytes()}, sums.total(i))
		}
	}
	end()
}

// newUnpacker returns the emitter that reads one vector of 50-bit values. Each lane gathers the
// eight bytes in which its value starts, then shifts and masks them.
func newUnpacker(m *machine) func(at Mem) Register {
	const (
		ascending = 0x0706050403020100
		each      = 0x0101010101010101
		low50     = 1<<50 - 1
	)
	shifts := words("shifts50", 0, 2, 4, 6, 0, 2, 4, 6)
	mask := words("low50", low50, low50, low50, low50)
	if m.is512() {
		var starts []uint64
		for lane := range uint64(8) {
			starts = append(starts, ascending+lane*50/8*each)
		}
		order := m.load(words("bytes50", starts...))
		heldShifts := m.load(shifts)
		heldMask := m.broadcast(mask)
		return func(at Mem) Register {
			gathered := m.apply(VPERMB, order, at)
			return m.and(m.apply(VPSRLVQ, gathered, heldShifts), heldMask)
		}
	}
	order := words("halves50", ascending, ascending+6*each, ascending, ascending+6*each)
	return func(at Mem) Register {
		v := m.vector()
		VBROADCASTI128(at, v)
		VINSERTI128(U8(1), at.Offset(12), v, v)
		gathered := m.apply(VPSHUFB, v, order)
		return m.and(m.apply(VPSRLVQ, gathered, shifts), mask)
	}
}

// The codec's kernels take eight values, which fill width bytes, at a time.

// byteMask returns a mask of the first width bytes of a vector.
func byteMask(width Register) Register {
	ones := GP64()
	mask := K()
	MOVQ(I32(-1), ones)
	BZHIQ(width, ones, ones)
	KMOVQ(ones, mask)
	return mask
}

// newMover returns the emitter of the union of the moves in a kernel's table. Each is eight lane
// numbers and eight shift counts; the first shifts right and the rest left.
func newMover(m *machine, moves int) func(Register) Register {
	table := make([]Register, 2*moves)
	for i := range table {
		table[i] = m.load(Mem{Base: m.table, Disp: 64 * i})
	}
	return func(x Register) Register {
		result := m.apply(VPSRLVQ, m.apply(VPERMQ, table[0], x), table[1])
		for i := 2; i < len(table); i += 2 {
			moved := m.apply(VPSLLVQ, m.apply(VPERMQ, table[i], x), table[i+1])
			result = m.or(result, moved)
		}
		return result
	}
}

func packKernel(m *machine) {
	m.begin("pack"+m.name, "dst *byte, values *uint64, width, n int")
	width := argument("width")
	bytes := byteMask(width)
	move := newMover(m, 8)
	dst, values := argument("dst"), argument("values")
	repeat("loop", argument("n"), 8, func() {
		VMOVDQU8(move(m.load(Mem{Base: values})), bytes, Mem{Base: dst})
		ADDQ(width, dst)
		advance(64, values)
	})
	end()
}

func unpackKernel(m *machine) {
	m.begin("unpack"+m.name, "values *uint64, src *byte, largest *[8]uint64, mask uint64, width, n int")
	width := argument("width")
	bytes := byteMask(width)
	move := newMover(m, 2)
	values, src := argument("values"), argument("src")
	mask := m.broadcastArgument("mask")
	largest := m.zero()
	repeat("loop", argument("n"), 8, func() {
		raw := m.vector()
		VMOVDQU8_Z(Mem{Base: src}, bytes, raw)
		x := m.and(move(raw), mask)
		VPMAXUQ(x, largest, largest)
		m.store(Mem{Base: values}, x)
		ADDQ(width, src)
		advance(64, values)
	})
	m.store(Mem{Base: argument("largest")}, largest)
	end()
}
