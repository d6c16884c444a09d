package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// fma computes exactly in doubles, for q < 2^50. Values are signed integers of at most 4q, and
// twiddle factors are centred.
type fma struct{ *machine }

func newFMA(m *machine) fma { return fma{m} }

func (f fma) suffix() string   { return "FMA" }
func (f fma) hot() []constant  { return nil }
func (f fma) warm() []constant { return nil }

func (f fma) enter(x Register) Register {
	unit := f.constant(cFloatUnit)
	return f.apply(VSUBPD, f.or(x, unit), unit)
}

// integer returns x + q, in (0, 2q) for |x| < q.
func (f fma) integer(x Register) Register {
	return f.sub(f.apply(VADDPD, x, f.constant(cFloatUnitQ)), f.constant(cFloatUnit))
}

// centre subtracts from x the multiple of q that is nearest to it. It needs |x/q| < 2^51.
func (f fma) centre(x Register) Register {
	quotient := f.load(f.constant(cFloatRound))
	VFMADD231PD(f.constant(cFloatInverse), x, quotient)
	VSUBPD(f.constant(cFloatRound), quotient, quotient)
	VFNMADD132PD(f.constant(cFloatQ), x, quotient)
	return quotient
}

// times returns a·b mod q with a magnitude of at most q/2 + |a·b|/2^52. The fused multiply-subtract
// recovers exactly what the rounded product lost.
func (f fma) times(a, b Register) Register {
	rounded := f.apply(VMULPD, a, b)
	lost := f.load(rounded)
	VFMSUB231PD(a, b, lost)
	return f.apply(VADDPD, f.centre(rounded), lost)
}

func (f fma) twiddle(w, _ Mem, count int) twiddle { return twiddle{w: f.repeated(w, count)} }

func (f fma) cross(x, y Register) (Register, Register) {
	return f.apply(VADDPD, x, y), f.apply(VSUBPD, x, y)
}

// forward lets values grow by q a stage from q/2, and a pass has at most three stages.
func (f fma) forward(x, y Register, w twiddle, first bool) (Register, Register) {
	y = f.times(y, w.w)
	if first {
		x = f.centre(x)
	}
	return f.cross(x, y)
}

func (f fma) inverse(x, y Register, w twiddle) (Register, Register) {
	x, y = f.cross(x, y)
	return f.centre(x), f.times(y, w.w)
}

func (f fma) leave(x Register) Register            { return f.fold(f.integer(f.centre(x)), cQ) }
func (f fma) product(a, b Register) Register       { return f.fold(f.integer(f.times(a, b)), cQ) }
func (f fma) scale(x Register, w twiddle) Register { return f.product(x, w.w) }

func (f fma) accumulator() []Register       { return []Register{f.zero()} }
func (f fma) total(sum []Register) Register { return newWide(f.machine).reduce(sum[0]) }

func (f fma) accumulate(sum []Register, a, b Register) {
	VPADDQ(f.integer(f.times(a, b)), sum[0], sum[0])
}

// exactSums add up to 4096 products of numbers below 2^50, for a prime of 50 bits.
//
// A product is high·2^50 + low, with high ≤ 2^50 and |low| ≤ 2^49. One fused multiply-add leaves
// high in the mantissa of highBase, and another leaves low in that of lowBase. Both are added up as
// integers, from a start that cancels the bases and adds q to each low. So no sum passes 2^63.
type exactSums struct {
	fma
	highs, lows     []Register
	base, bothBases Register
}

const (
	highBase = 0x1p102
	lowBase  = 0x1.8p52
)

func (f fma) double(name string, value float64) Register {
	return f.broadcast(words(name, math.Float64bits(value)))
}

// newExactSums starts n sums that will each take the given number of terms.
func (f fma) newExactSums(n int, terms Register) exactSums {
	start := func(term Register) Register {
		lane := XMM()
		IMULQ(terms, term)
		VMOVQ(term, lane)
		return f.broadcast(lane)
	}
	highTerm, lowTerm := GP64(), GP64()
	MOVQ(U64(-math.Float64bits(highBase)), highTerm)
	MOVQ(U64(-math.Float64bits(lowBase)), lowTerm)
	ADDQ(f.constant(cQ), lowTerm)
	high, low := start(highTerm), start(lowTerm)

	s := exactSums{fma: f, base: f.double("highBase", highBase), bothBases: f.double("bothBases", highBase+lowBase)}
	for range n {
		s.highs = append(s.highs, f.load(high))
		s.lows = append(s.lows, f.load(low))
	}
	return s
}

func (s exactSums) add(i int, a, b Register) {
	high := s.load(s.base)
	VFMADD231PD(a, b, high)
	VPADDQ(high, s.highs[i], s.highs[i])
	low := s.apply(VSUBPD, s.bothBases, high)
	VFMADD231PD(a, b, low)
	VPADDQ(low, s.lows[i], s.lows[i])
}

func (s exactSums) total(i int) Register {
	reduce := newWide(s.machine).reduce
	high := s.times(s.enter(reduce(s.highs[i])), s.double("highUnit", 0x1p50))
	return reduce(s.machine.add(s.integer(high), s.lows[i]))
}
