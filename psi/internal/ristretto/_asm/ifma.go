package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// ifma works on eight lanes, and holds its constants in registers. Its multiplier reads 52 bits of
// a factor.
type ifma struct{ zero, mask, nineteen, bias0, bias VecVirtual }

func broadcast(value uint64) VecVirtual {
	scalar, vector := GP64(), ZMM()
	MOVQ(U64(value), scalar)
	VPBROADCASTQ(scalar, vector)
	return vector
}

func newIFMA() field {
	return ifma{
		zero:     broadcast(0),
		mask:     broadcast(1<<51 - 1),
		nineteen: broadcast(19),
		bias0:    broadcast(bias0),
		bias:     broadcast(bias),
	}
}

// clone stands in for VPXORQ too, which avo takes to read its register.
func clone(v Op) VecVirtual {
	c := ZMM()
	VMOVDQA64(v, c)
	return c
}

func (ifma) vectorSize() int { return 64 }

func (ifma) load(m Mem) (a limbs) {
	for i := range a {
		a[i] = ZMM()
		VMOVDQU64(m.Offset(i*limbSize), a[i])
	}
	return a
}

func (ifma) store(m Mem, a limbs) {
	for i := range a {
		VMOVDQU64(a[i], m.Offset(i*limbSize))
	}
}

func (ifma) add(a, b limbs) (c limbs) {
	for i := range c {
		c[i] = ZMM()
		VPADDQ(a[i], b[i], c[i])
	}
	return c
}

func (f ifma) sub(a, b limbs) (c limbs) {
	for i, bias := range (limbs{f.bias0, f.bias, f.bias, f.bias, f.bias}) {
		c[i] = ZMM()
		VPSUBQ(b[i], bias, c[i])
		VPADDQ(a[i], c[i], c[i])
	}
	return c
}

func (f ifma) carry(a limbs) (c limbs) {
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

// mul doubles the high half of each product: it weighs 2^52, which is twice the next limb's unit.
func (f ifma) mul(a, b limbs) (c limbs) {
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

func (f ifma) square(a limbs) (c limbs) {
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

// squareTimesIFMA keeps both halves in registers, so that each hides the other's latency.
func squareTimesIFMA() {
	args := function("feSquareTimesIFMA", []string{"dst", "a"}, "times int")
	times := Load(Param("times"), GP64())
	f := newIFMA()
	halves := []limbs{f.load(args[1]), f.load(args[1].Offset(f.vectorSize()))}
	Label("again")
	for _, half := range halves {
		for i, limb := range f.carry(f.square(half)) {
			VMOVDQA64(limb, half[i])
		}
	}
	DECQ(times)
	JNZ(LabelRef("again"))
	f.store(args[0], halves[0])
	f.store(args[0].Offset(f.vectorSize()), halves[1])
	VZEROUPPER()
	RET()
}

// lookupIFMA reads all eight multiples for every lane, and keeps one with a mask.
func lookupIFMA() {
	args := function("lookupIFMA", []string{"dst", "table", "digits"}, "")
	dst, table, digits := args[0], args[1], args[2]
	zero, one, two := broadcast(0), broadcast(1), broadcast(2)
	twoP0, twoP := broadcast((1<<51-19)*2), broadcast((1<<51-1)*2)
	eachVector(ifma{}, args, func() {
		magnitude := ZMM()
		negative := K()
		VMOVDQU64(digits, magnitude)
		VPMOVQ2M(magnitude, negative)
		VPABSQ(magnitude, magnitude)

		var chosen [4]limbs // starts as the identity: 1, 1, 2, 0
		for c := range chosen {
			for i := range chosen[c] {
				chosen[c][i] = clone(zero)
			}
		}
		VMOVDQA64(one, chosen[0][0])
		VMOVDQA64(one, chosen[1][0])
		VMOVDQA64(two, chosen[2][0])

		for multiple := range 8 {
			VPSUBQ(one, magnitude, magnitude)
			wanted := K()
			VPTESTNMQ(magnitude, magnitude, wanted)
			for c := range chosen {
				for i, limb := range chosen[c] {
					candidate := ZMM()
					VMOVDQU64(at(table, 4*multiple+c).Offset(i*limbSize), candidate)
					VMOVDQA64(candidate, wanted, limb)
				}
			}
		}

		// Negating a point swaps y+x with y-x, and negates t2d.
		for i, bias := range (limbs{twoP0, twoP, twoP, twoP, twoP}) {
			sum := ZMM()
			VMOVDQA64(chosen[0][i], sum)
			VMOVDQA64(chosen[1][i], negative, chosen[0][i])
			VMOVDQA64(sum, negative, chosen[1][i])
			VPSUBQ(chosen[3][i], bias, negative, chosen[3][i])
		}
		for c := range chosen {
			ifma{}.store(at(dst, c), chosen[c])
		}
	})
}
