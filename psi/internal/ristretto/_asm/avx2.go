package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// avx2 works on four lanes. Its multiplier reads 32 bits of a factor, so a product cuts each limb
// into low + 2^26·high, and takes three convolutions of five terms, by Karatsuba's method.
//
// A wrapped term counts 19 times, so column k of a convolution has the weight 77 - 18k. With ε for
// the slack of a tight limb:
//
//	             a, tight     b       19·b       a column
//	low          2^26         2^26    < 2^31     77·2^52
//	high         2^25 + ε     2^26    < 2^31     77·2^51 + ε
//	low + high   3·2^25 + ε   2^27    < 2^32     231·2^52 + ε < 2^60
//
// Limb 0 of the result is the largest: the first column of the lows, 38 times the last of the highs,
// and under 2^51 + 2^40 from the middle terms. That is below 346·2^51 < 2^59.5. In a square the
// highs are half of that, which gives 251·2^51 < 2^59.
//
// With sixteen registers, constants stay in memory, and products keep their parts on the stack.
type avx2 struct {
	stack Mem // aligned
	used  int
}

// stackVectors is enough for a kernel with four products.
const stackVectors = 4 * 35

func newAVX2() field {
	f := new(avx2)
	base := GP64()
	LEAQ(AllocLocal((stackVectors+1)*f.vectorSize()).Offset(f.vectorSize()-1), base)
	ANDQ(I8(-f.vectorSize()), base)
	f.stack = Mem{Base: base}
	return f
}

func (*avx2) vectorSize() int { return 32 }

// spill copies a register to the stack.
func (f *avx2) spill(v Op) Op {
	if f.used == stackVectors {
		panic("the kernel's stack is full")
	}
	slot := f.stack.Offset(f.used * f.vectorSize())
	f.used++
	VMOVDQU(v, slot)
	return slot
}

var constants = map[uint64]Mem{}

// constant returns four lanes of a value, in memory.
func constant(value uint64) Mem {
	if m, ok := constants[value]; ok {
		return m
	}
	constants[value] = GLOBL(fmt.Sprintf("lanes%x", value), RODATA|NOPTR)
	for lane := range 4 {
		DATA(8*lane, U64(value))
	}
	return constants[value]
}

func inRegister(v Op) Op {
	if !IsMem(v) {
		return v
	}
	loaded := YMM()
	VMOVDQU(v, loaded)
	return loaded
}

// apply returns the result of an instruction on a and b, in that order, in a new register.
func apply(instruction func(...Op), a, b Op) VecVirtual {
	c := YMM()
	instruction(b, inRegister(a), c)
	return c
}

func and(ops ...Op) { VPAND(ops[0], ops[1], ops[2]) }
func or(ops ...Op)  { VPOR(ops[0], ops[1], ops[2]) }
func xor(ops ...Op) { VPXOR(ops[0], ops[1], ops[2]) }

func lowBits(v Op, n int) Op { return apply(and, v, constant(1<<n-1)) }
func twice(v Op) Op          { return apply(VPADDQ, v, v) }

// times19 takes lanes below 2^32.
func times19(v Op) Op { return apply(VPMULUDQ, v, constant(19)) }

func wideTimes19(v Op) Op {
	return apply(VPADDQ, apply(VPADDQ, twice(v), v), apply(VPSLLQ, v, U8(4)))
}

// accumulate returns sum + term, where a nil sum is zero.
func accumulate(instruction func(...Op), sum, term Op) Op {
	if sum == nil {
		return term
	}
	return apply(instruction, sum, term)
}

func (*avx2) load(m Mem) (a limbs) {
	for i := range a {
		a[i] = inRegister(m.Offset(i * limbSize))
	}
	return a
}

func (*avx2) store(m Mem, a limbs) {
	for i := range a {
		VMOVDQU(inRegister(a[i]), m.Offset(i*limbSize))
	}
}

func (*avx2) add(a, b limbs) (c limbs) {
	for i := range c {
		c[i] = apply(VPADDQ, a[i], b[i])
	}
	return c
}

func (*avx2) sub(a, b limbs) (c limbs) {
	for i, limb := range [5]uint64{bias0, bias, bias, bias, bias} {
		c[i] = apply(VPSUBQ, apply(VPADDQ, a[i], constant(limb)), b[i])
	}
	return c
}

func (*avx2) carry(a limbs) (c limbs) {
	var high Op
	for i := range c {
		limb := inRegister(a[i])
		c[i] = accumulate(VPADDQ, high, lowBits(limb, 51))
		high = apply(VPSRLQ, limb, U8(51))
	}
	c[0] = apply(VPADDQ, c[0], times19(high))
	return c
}

// halves are the two parts of each limb, on the stack.
type halves struct{ low, high limbs }

func (f *avx2) cut(a limbs) (h halves) {
	for i := range a {
		h.low[i] = f.spill(lowBits(a[i], 26))
		h.high[i] = f.spill(apply(VPSRLQ, a[i], U8(26)))
	}
	return h
}

func (f *avx2) mul(a, b limbs) limbs {
	x, y := f.cut(a), f.cut(b)
	lows := f.convolve(x.low, y.low)
	highs := f.convolve(x.high, y.high)
	return join(lows, highs, f.convolve(f.add(x.low, x.high), f.add(y.low, y.high)))
}

func (f *avx2) square(a limbs) limbs {
	x := f.cut(a)
	lows := f.convolveWithItself(x.low)
	highs := f.convolveWithItself(x.high)
	return join(lows, highs, f.convolveWithItself(f.add(x.low, x.high)))
}

// convolve returns, on the stack, the product of two polynomials modulo X^5 - 19.
func (f *avx2) convolve(a, b limbs) (c limbs) {
	for i := range a {
		a[i], b[i] = inRegister(a[i]), inRegister(b[i])
	}
	for k := 4; k >= 0; k-- {
		var sum Op
		for j := range b {
			sum = accumulate(VPADDQ, sum, apply(VPMULUDQ, a[(k-j+5)%5], b[j]))
		}
		c[k] = f.spill(sum)
		if k > 0 {
			b[k] = times19(b[k]) // it wraps around in every lower column
		}
	}
	return c
}

// convolveWithItself is convolve(a, a), with each product off the diagonal taken once and doubled.
func (f *avx2) convolveWithItself(a limbs) (c limbs) {
	for i := range a {
		a[i] = inRegister(a[i])
	}
	doubled := limbs{twice(a[0]), twice(a[1]), twice(a[2]), twice(a[3])}
	wrapped := limbs{3: times19(a[3]), 4: times19(a[4])}
	for k := 4; k >= 0; k-- {
		var sum Op
		for i := range a {
			j := (k - i + 5) % 5
			if i > j {
				continue
			}
			x, y := a[i], a[j]
			if i < j {
				x = doubled[i]
			}
			if i+j > k {
				y = wrapped[j]
			}
			sum = accumulate(VPADDQ, sum, apply(VPMULUDQ, x, y))
		}
		c[k] = f.spill(sum)
	}
	return c
}

// join writes lows + 2^26·middle + 2^52·highs over lows, where middle is sums - lows - highs.
func join(lows, highs, sums limbs) limbs {
	var c limbs
	var above Op // what a column adds to the next limb
	for k := range c {
		low, high := inRegister(lows[k]), inRegister(highs[k])
		middle := apply(VPSUBQ, apply(VPSUBQ, sums[k], low), high)
		below := apply(VPSLLQ, lowBits(middle, 25), U8(26))
		c[k] = accumulate(VPADDQ, above, apply(VPADDQ, low, below))
		above = apply(VPADDQ, apply(VPSRLQ, middle, U8(25)), twice(high))
	}
	c[0] = apply(VPADDQ, c[0], wideTimes19(above))
	for k := range c {
		VMOVDQU(c[k], lows[k])
	}
	return lows
}

func squareAVX2() {
	args := function("feSquareAVX2", []string{"dst", "a"}, "")
	f := newAVX2()
	eachVector(f, args, func() { f.store(args[0], f.carry(f.square(f.load(args[1])))) })
}

// lookupAVX2 reads all eight multiples for every lane, and keeps one with a mask.
func lookupAVX2() {
	args := function("lookupAVX2", []string{"dst", "table", "digits"}, "")
	dst, table, digits := args[0], args[1], args[2]
	eachVector(new(avx2), args, func() {
		negative := apply(VPCMPGTQ, constant(0), digits)
		magnitude := apply(VPSUBQ, apply(xor, negative, digits), negative)
		var wanted [9]Op
		for multiple := range wanted {
			wanted[multiple] = apply(VPCMPEQQ, magnitude, constant(uint64(multiple)))
		}
		choose := func(coordinate, limb int) (chosen Op) {
			if limb == 0 {
				identity := [4]uint64{1, 1, 2, 0}
				chosen = apply(and, wanted[0], constant(identity[coordinate]))
			}
			for i, mask := range wanted[1:] {
				chosen = accumulate(or, chosen, apply(and, mask, at(table, 4*i+coordinate).Offset(limb*limbSize)))
			}
			return chosen
		}

		// Negating a point swaps y+x with y-x, and negates t2d.
		for i, p := range [5]uint64{1<<51 - 19, 1<<51 - 1, 1<<51 - 1, 1<<51 - 1, 1<<51 - 1} {
			row := dst.Offset(i * limbSize)
			sum, difference := choose(0, i), choose(1, i)
			swap := apply(and, apply(xor, sum, difference), negative)
			VMOVDQU(apply(xor, sum, swap), at(row, 0))
			VMOVDQU(apply(xor, difference, swap), at(row, 1))
			VMOVDQU(choose(2, i), at(row, 2))
			t2d := choose(3, i)
			VPBLENDVB(negative, apply(VPSUBQ, constant(2*p), t2d), t2d, t2d)
			VMOVDQU(t2d, at(row, 3))
		}
	})
}
