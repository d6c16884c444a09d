package main

import (
	"fmt"
	"slices"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// The kernels of this file take n, a positive multiple of 64 values.

// each emits a loop over n values of the named vectors.
func (m *machine) each(names []string, body func(at []Mem)) {
	offset := GP64()
	XORQ(offset, offset)
	at := make([]Mem, len(names))
	for i, name := range names {
		at[i] = Mem{Base: argument(name), Index: offset, Scale: 1}
	}
	repeat("loop", argument("n"), m.lanes, func() {
		body(at)
		advance(m.bytes(), offset)
	})
	end()
}

const binaryParameters = "dst, a, b *uint64, n int"

var binary = []string{"dst", "a", "b"}

func addKernels(m *machine) {
	m.begin("add"+m.name, binaryParameters, cQ)
	m.each(binary, func(at []Mem) { m.store(at[0], m.addMod(m.load(at[1]), at[2])) })

	m.begin("sub"+m.name, binaryParameters, cQ)
	m.each(binary, func(at []Mem) {
		difference := m.sub(m.load(at[1]), at[2])
		m.store(at[0], m.addMod(difference, m.constant(cQ)))
	})
}

func productKernels(f field) {
	m := f.base()
	hold := slices.Concat(f.hot(), f.warm())
	read := func(at Mem) Register { return f.enter(m.load(at)) }

	m.begin("mul"+f.suffix(), binaryParameters, hold...)
	m.each(binary, func(at []Mem) { m.store(at[0], f.product(read(at[1]), read(at[2]))) })

	m.begin("mulAdd"+f.suffix(), binaryParameters, hold...)
	m.each(binary, func(at []Mem) {
		product := f.product(read(at[1]), read(at[2]))
		m.store(at[0], m.addMod(product, at[0]))
	})

	m.begin("scale"+f.suffix(), "dst, a *uint64, w, quotient uint64, n int", f.hot()...)
	w := twiddle{m.broadcastArgument("w"), m.broadcastArgument("quotient")}
	m.each([]string{"dst", "a"}, func(at []Mem) { m.store(at[0], f.scale(read(at[1]), w)) })

	m.begin("scaleAdd"+f.suffix(), "dst, a *uint64, w, quotient uint64, n int", f.hot()...)
	w = twiddle{m.broadcastArgument("w"), m.broadcastArgument("quotient")}
	m.each([]string{"dst", "a"}, func(at []Mem) {
		product := f.scale(read(at[1]), w)
		m.store(at[0], m.addMod(product, at[0]))
	})

	// Karatsuba: the middle term is (a0+a1)(b0+b1) less the outer two.
	m.begin("tensor"+f.suffix(), "d0, d1, d2, a0, a1, b0, b1 *uint64, n int", hold...)
	m.each([]string{"d0", "d1", "d2", "a0", "a1", "b0", "b1"}, func(at []Mem) {
		a0, a1, b0, b1 := m.load(at[3]), m.load(at[4]), m.load(at[5]), m.load(at[6])
		d1 := f.product(f.enter(m.addMod(a0, a1)), f.enter(m.addMod(b0, b1)))
		d0 := f.product(f.enter(a0), f.enter(b0))
		d2 := f.product(f.enter(a1), f.enter(b1))
		d1 = m.sub(m.add(d1, m.constant(cTwoQ)), m.add(d0, d2))
		m.store(at[0], d0)
		m.store(at[1], m.fold(m.fold(d1, cTwoQ), cQ))
		m.store(at[2], d2)
	})
}

// digitKernel sets dst to ((a + half mod q) + offset) >> shift & mask + bias.
func digitKernel(m *machine) {
	m.begin("digit"+m.name, "dst, a *uint64, half, offset, shift, mask, bias uint64, n int", cQ)
	half, offset := m.broadcastArgument("half"), m.broadcastArgument("offset")
	shift, mask, bias := m.broadcastArgument("shift"), m.broadcastArgument("mask"), m.broadcastArgument("bias")
	m.each([]string{"dst", "a"}, func(at []Mem) {
		x := m.add(m.addMod(half, at[1]), offset)
		m.store(at[0], m.add(m.and(m.apply(VPSRLVQ, x, shift), mask), bias))
	})
}

// compressKernel sets dst to round(a·ratio / 2^64) & mask.
func compressKernel(m *machine) {
	m.begin("compress"+m.name, "dst, a *uint64, ratio, mask uint64, n int", cLow32)
	ratio, mask := m.broadcastArgument("ratio"), m.broadcastArgument("mask")
	ratioUpper := m.shr(ratio, 32)
	half := m.broadcast(words("halfWord", 1<<31))
	m.each([]string{"dst", "a"}, func(at []Mem) {
		a := m.load(at[1])
		aUpper := m.shr(a, 32)
		first := m.add(m.mul32(a, ratioUpper), m.shr(m.mul32(a, ratio), 32))
		second := m.add(m.add(m.mul32(aUpper, ratio), half), m.and(first, m.constant(cLow32)))
		high := m.add(m.mul32(aUpper, ratioUpper), m.add(m.shr(first, 32), m.shr(second, 32)))
		m.store(at[0], m.and(high, mask))
	})
}

// permuteKernel relies on an automorphism's moving aligned runs of eight values together.
func permuteKernel(m *machine) {
	m.begin("permute"+m.name, "dst, a *uint64, index *uint32, n int")
	dst, a, index, n := argument("dst"), argument("a"), argument("index"), argument("n")
	runs := GP64()
	LEAQ(Mem{Base: n, Disp: -8}, runs) // n is a power of two, so this mask also keeps reads in bounds
	repeat("loop", n, 8, func() {
		from := GP64()
		order := m.vector()
		MOVLQZX(Mem{Base: index}, from)
		ANDQ(runs, from)
		VPMOVZXDQ(Mem{Base: index}, order)
		m.store(Mem{Base: dst}, m.apply(VPERMQ, order, Mem{Base: a, Index: from, Scale: 8}))
		advance(32, index)
		advance(64, dst)
	})
	end()
}

// eachTerm emits a loop over "terms" slices of each named list. The body gets their addresses at
// the given byte offset.
func eachTerm(lists []string, offset Register, body func(at []Mem)) {
	const sliceHeader = 24
	headers := make([]Register, len(lists))
	for i, name := range lists {
		headers[i] = argument(name)
	}
	repeat("term", argument("terms"), 1, func() {
		at := make([]Mem, len(lists))
		for i, header := range headers {
			data := GP64()
			MOVQ(Mem{Base: header}, data)
			ADDQ(offset, data)
			at[i] = Mem{Base: data}
		}
		body(at)
		advance(sliceHeader, headers...)
	})
}

// prefetchNext asks for the bytes that a term's next turn will read: there are more terms than the
// processor follows by itself.
func prefetchNext(at Mem, turn int) {
	for line := 0; line < turn; line += 64 {
		PREFETCHT0(at.Offset(max(turn, 256) + line))
	}
}

func sumKernel(m *machine) {
	const unroll = 8
	m.begin("sum"+m.name, "dst *uint64, a *[]uint64, terms, n int", cQ)
	dst := argument("dst")
	offset := GP64()
	XORQ(offset, offset)
	repeat("loop", argument("n"), unroll*m.lanes, func() {
		var sums [unroll]Register
		for i := range sums {
			sums[i] = m.zero()
		}
		eachTerm([]string{"a"}, offset, func(at []Mem) {
			prefetchNext(at[0], unroll*m.bytes())
			for i, sum := range sums {
				m.store(sum, m.addMod(sum, at[0].Offset(i*m.bytes())))
			}
		})
		for i, sum := range sums {
			m.store(Mem{Base: dst, Disp: i * m.bytes()}, sum)
		}
		advance(unroll*m.bytes(), dst, offset)
	})
	end()
}

// dotKernel makes one or two sums of products that share their second factors.
func dotKernel(f field, outputs int) {
	m := f.base()
	unroll := m.lanes / 2
	const parameters = "dst0, dst1 *uint64, a0, a1, b *[]uint64, terms, n int"
	m.begin(fmt.Sprint("dot", outputs, f.suffix()), parameters, slices.Concat(f.hot(), f.warm())...)
	lists := []string{"b", "a0"}
	if outputs == 2 {
		lists = append(lists, "a1")
	}

	offset := GP64()
	XORQ(offset, offset)
	repeat("loop", argument("n"), unroll*m.lanes, func() {
		sums := make([][]Register, outputs*unroll)
		for i := range sums {
			sums[i] = f.accumulator()
		}
		eachTerm(lists, offset, func(at []Mem) {
			prefetchNext(at[0], unroll*m.bytes())
			for i := range unroll {
				b := f.enter(m.load(at[0].Offset(i * m.bytes())))
				for out := range outputs {
					a := f.enter(m.load(at[1+out].Offset(i * m.bytes())))
					f.accumulate(sums[out*unroll+i], a, b)
				}
			}
		})
		for out := range outputs {
			dst := Mem{Base: argument(fmt.Sprint("dst", out)), Index: offset, Scale: 1}
			for i := range unroll {
				m.store(dst.Offset(i*m.bytes()), f.total(sums[out*unroll+i]))
			}
		}
		advance(unroll*m.bytes(), offset)
	})
	end()
}
