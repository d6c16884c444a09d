package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// An element in memory is five limbs of 51 bits, each a row of two vectors. The code here works on
// one half, eight lanes, at a time.
const (
	vectorSize  = 64
	limbSize    = 2 * vectorSize
	elementSize = 5 * limbSize
)

// limbs are eight field elements in registers. They are tight when every limb is below
// 2^51 + 2^18, as in memory, and loose otherwise. IFMA reads 52 bits of a factor.
type limbs [5]VecVirtual

// field holds the constants that the arithmetic keeps in registers.
type field struct{ zero, mask, nineteen, bias0, bias VecVirtual }

func broadcast(value uint64) VecVirtual {
	scalar, vector := GP64(), ZMM()
	MOVQ(U64(value), scalar)
	VPBROADCASTQ(scalar, vector)
	return vector
}

func newField() field {
	return field{
		zero:     broadcast(0),
		mask:     broadcast(1<<51 - 1),
		nineteen: broadcast(19),
		// The bias is 2^10·p, whose limbs exceed the sum of two products' limbs.
		bias0: broadcast((1<<51 - 19) << 10),
		bias:  broadcast((1<<51 - 1) << 10),
	}
}

// clone stands in for VPXORQ too, which avo takes to read its register.
func clone(v VecVirtual) VecVirtual {
	c := ZMM()
	VMOVDQA64(v, c)
	return c
}

func load(m Mem) (a limbs) {
	for i := range a {
		a[i] = ZMM()
		VMOVDQU64(m.Offset(i*limbSize), a[i])
	}
	return a
}

func store(m Mem, a limbs) {
	for i := range a {
		VMOVDQU64(a[i], m.Offset(i*limbSize))
	}
}

// add returns a + b, loose.
func add(a, b limbs) (c limbs) {
	for i := range c {
		c[i] = ZMM()
		VPADDQ(a[i], b[i], c[i])
	}
	return c
}

// sub returns a - b, loose, for limbs of b below 2^61 - 2^15.
func (f field) sub(a, b limbs) (c limbs) {
	for i, bias := range (limbs{f.bias0, f.bias, f.bias, f.bias, f.bias}) {
		c[i] = ZMM()
		VPSUBQ(b[i], bias, c[i])
		VPADDQ(a[i], c[i], c[i])
	}
	return c
}

// carry makes any 64-bit limbs tight.
func (f field) carry(a limbs) (c limbs) {
	for i := range c {
		c[i] = ZMM()
		VPANDQ(f.mask, a[i], c[i])
	}
	for i := range c {
		high := ZMM()
		VPSRLQ(U8(51), a[i], high)
		if i < 4 {
			VPADDQ(high, c[i+1], c[i+1])
		} else {
			VPMADD52LUQ(f.nineteen, high, c[0])
		}
	}
	return c
}

// column calls term for each pair of limbs whose indexes sum to k.
func column(k int, term func(i, j int)) {
	for i := max(0, k-4); i <= min(k, 4); i++ {
		term(i, k-i)
	}
}

// mul returns a·b with limbs below 2^59.5, for a tight a and limbs of b below 2^52. The high half
// of a product weighs 2^52, which is twice the next limb's unit.
func (f field) mul(a, b limbs) (c limbs) {
	sum := func(k int) VecVirtual {
		z := clone(f.zero)
		if k > 0 {
			column(k-1, func(i, j int) { VPMADD52HUQ(a[i], b[j], z) })
			VPADDQ(z, z, z)
		}
		column(k, func(i, j int) { VPMADD52LUQ(a[i], b[j], z) })
		return z
	}
	for k := range c {
		// 2^255 = 19. Shifts leave the multiplier, the busiest unit here, to the products.
		high := sum(k + 5)
		shifted := ZMM()
		c[k] = sum(k)
		VPSLLQ(U8(4), high, shifted)
		VPADDQ(high, shifted, shifted)
		VPADDQ(high, high, high)
		VPADDQ(high, shifted, shifted)
		VPADDQ(shifted, c[k], c[k])
	}
	return c
}

// square returns a² with limbs below 2^59, for a tight a.
func (f field) square(a limbs) (c limbs) {
	sum := func(k int) VecVirtual {
		z := clone(f.zero)
		empty := true
		accumulate := func(k int, diagonal bool, instruction func(...Op)) {
			column(k, func(i, j int) {
				if diagonal && i == j || !diagonal && i < j {
					instruction(a[i], a[j], z)
					empty = false
				}
			})
		}
		double := func() {
			if !empty {
				VPADDQ(z, z, z)
			}
		}
		// A product off the diagonal counts twice, and so does the high half of any product.
		accumulate(k-1, false, VPMADD52HUQ)
		double()
		accumulate(k-1, true, VPMADD52HUQ)
		accumulate(k, false, VPMADD52LUQ)
		double()
		accumulate(k, true, VPMADD52LUQ)
		return z
	}
	for k := range c {
		high := sum(k + 5)
		c[k] = sum(k)
		VPMULLQ(f.nineteen, high, high)
		VPADDQ(high, c[k], c[k])
	}
	return c
}
