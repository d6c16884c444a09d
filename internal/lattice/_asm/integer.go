package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// A field is one way to compute modulo q. "Residue" means an integer in [0, q); "value" means the
// field's own lazy form.
type field interface {
	base() *machine
	suffix() string
	// hot lists the constants that butterflies use, and warm those that products add.
	hot() []constant
	warm() []constant

	// enter turns an integer below 2q into a value.
	enter(x Register) Register
	// twiddle loads count factors, repeated across the lanes.
	twiddle(w, quotient Mem, count int) twiddle
	// forward and inverse are the butterflies. first marks the first stage of a pass over memory.
	forward(x, y Register, w twiddle, first bool) (Register, Register)
	inverse(x, y Register, w twiddle) (Register, Register)
	// leave turns an output of forward into a residue.
	leave(x Register) Register
	// cross returns x+y and x-y, for outputs of inverse, fit for scale.
	cross(x, y Register) (Register, Register)
	// scale and product multiply values and return a residue.
	scale(x Register, w twiddle) Register
	product(a, b Register) Register

	// An accumulator takes up to 4096 products of entered residues; total returns a residue.
	accumulator() []Register
	accumulate(sum []Register, a, b Register)
	total(sum []Register) Register
}

type twiddle struct{ w, quotient Register }

// harvey has the butterflies of the integer fields: forward keeps [0, 4q) and inverse [0, 2q).
type harvey struct {
	*machine
	times func(x Register, w twiddle) Register // Shoup's product, in [0, 2q)
}

func (h harvey) enter(x Register) Register { return x }
func (h harvey) leave(x Register) Register { return h.fold(h.fold(x, cTwoQ), cQ) }

func (h harvey) twiddle(w, quotient Mem, count int) twiddle {
	return twiddle{h.repeated(w, count), h.repeated(quotient, count)}
}

func (h harvey) cross(x, y Register) (Register, Register) {
	return h.add(x, y), h.sub(h.add(x, h.constant(cTwoQ)), y)
}

func (h harvey) forward(x, y Register, w twiddle, _ bool) (Register, Register) {
	y = h.times(y, w)
	return h.cross(h.fold(x, cTwoQ), y)
}

func (h harvey) inverse(x, y Register, w twiddle) (Register, Register) {
	x, y = h.cross(x, y)
	return h.fold(x, cTwoQ), h.times(y, w)
}

func (h harvey) scale(x Register, w twiddle) Register { return h.fold(h.times(x, w), cQ) }

// ifma multiplies in 52 bits, for q < 2^50.
type ifma struct{ harvey }

func newIFMA(m *machine) *ifma {
	f := &ifma{}
	f.harvey = harvey{m, f.shoup}
	return f
}

func (f *ifma) suffix() string  { return "IFMA" }
func (f *ifma) hot() []constant { return []constant{cQ, cTwoQ, cNegQ52, cLow52} }
func (f *ifma) warm() []constant {
	return []constant{cShift, cCoShift52, cBarrett52}
}

func (f *ifma) half(instruction func(...Op), a Register, b Op) Register {
	v := f.zero()
	instruction(b, a, v)
	return v
}

// remainder returns low - estimate·q mod 2^52. It overwrites low.
func (f *ifma) remainder(low, estimate Register) Register {
	VPMADD52LUQ(f.constant(cNegQ52), estimate, low)
	return f.and(low, f.constant(cLow52))
}

// shoupBy reads the low 52 bits of x.
func (f *ifma) shoupBy(x Register, w, quotient Op) Register {
	estimate := f.half(VPMADD52HUQ, x, quotient)
	return f.remainder(f.half(VPMADD52LUQ, x, w), estimate)
}

func (f *ifma) shoup(x Register, w twiddle) Register { return f.shoupBy(x, w.w, w.quotient) }

func (f *ifma) product(a, b Register) Register {
	high, low := f.half(VPMADD52HUQ, a, b), f.half(VPMADD52LUQ, a, b)
	top := f.or(f.apply(VPSLLVQ, high, f.constant(cCoShift52)), f.apply(VPSRLVQ, low, f.constant(cShift)))
	estimate := f.half(VPMADD52HUQ, top, f.constant(cBarrett52))
	return f.leave(f.remainder(low, estimate))
}

func (f *ifma) accumulator() []Register { return []Register{f.zero(), f.zero()} }

func (f *ifma) accumulate(sum []Register, a, b Register) {
	VPMADD52LUQ(a, b, sum[0])
	VPMADD52HUQ(a, b, sum[1])
}

// total reduces the sum's three 52-bit limbs to below 2q each.
func (f *ifma) total(sum []Register) Register {
	high := f.add(sum[1], f.shr(sum[0], 52))
	x := f.remainder(sum[0], f.half(VPMADD52HUQ, sum[0], f.constant(cReciprocal52)))
	x = f.add(x, f.shoupBy(high, f.constant(cLimb), f.constant(cLimbQuotient)))
	x = f.add(x, f.shoupBy(f.shr(high, 52), f.constant(cLimb2), f.constant(cLimb2Quotient)))
	return f.leave(f.fold(x, cFourQ))
}

// wide builds 64-bit products from 32-bit ones, for q < 2^61.
type wide struct{ harvey }

func newWide(m *machine) *wide {
	f := &wide{}
	f.harvey = harvey{m, f.shoup}
	return f
}

func (f *wide) suffix() string   { return "Wide" + f.name }
func (f *wide) hot() []constant  { return []constant{cQ, cTwoQ} }
func (f *wide) warm() []constant { return []constant{cFourQ, cShift, cCoShift, cBarrett} }

// upper brings each word's high half to where mul32 reads it.
func (f *wide) upper(x Op) Register {
	v := f.vector()
	VPSHUFD(U8(0xF5), x, v)
	return v
}

// high returns ⌊a·b / 2^64⌋, less at most 2.
func (f *wide) high(a Register, b Op) Register {
	aUpper, bUpper := f.upper(a), f.upper(b)
	sum := f.add(f.mul32(aUpper, bUpper), f.shr(f.mul32(a, bUpper), 32))
	return f.add(sum, f.shr(f.mul32(aUpper, b), 32))
}

func (f *wide) low(a Register, b Op) Register {
	if f.is512() {
		return f.apply(VPMULLQ, a, b)
	}
	middle := f.add(f.mul32(f.upper(a), b), f.mul32(a, f.upper(b)))
	return f.add(f.mul32(a, b), f.shl(middle, 32))
}

func (f *wide) shoup(x Register, w twiddle) Register {
	multiple := f.low(f.high(x, w.quotient), f.constant(cQ))
	return f.fold(f.sub(f.low(x, w.w), multiple), cTwoQ)
}

// reduce turns any 64-bit integer into a residue.
func (f *wide) reduce(x Register) Register {
	estimate := f.high(x, f.constant(cReciprocal))
	return f.leave(f.sub(x, f.low(estimate, f.constant(cQ))))
}

func (f *wide) product(a, b Register) Register {
	aUpper, bUpper := f.upper(a), f.upper(b)
	middle := f.add(f.mul32(aUpper, b), f.mul32(a, bUpper)) // below 2^62
	high, low := f.mul32(aUpper, bUpper), f.mul32(a, b)
	high = f.add(high, f.shr(f.add(middle, f.shr(low, 32)), 32))
	low = f.add(low, f.shl(middle, 32))

	top := f.or(f.apply(VPSLLVQ, high, f.constant(cCoShift)), f.apply(VPSRLVQ, low, f.constant(cShift)))
	estimate := f.high(top, f.constant(cBarrett))
	rest := f.sub(low, f.low(estimate, f.constant(cQ))) // below 5q
	return f.leave(f.fold(rest, cFourQ))
}

func (f *wide) accumulator() []Register       { return []Register{f.zero()} }
func (f *wide) total(sum []Register) Register { return sum[0] }

func (f *wide) accumulate(sum []Register, a, b Register) {
	f.store(sum[0], f.addMod(f.product(a, b), sum[0]))
}
