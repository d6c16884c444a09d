// This program generates the AVX-512 IFMA kernels of package ristretto. No branch or address in
// them depends on a field element or a scalar.
package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

//go:generate go run . -out ../kernels_amd64.s

func main() {
	ConstraintExpr("!purego")
	binary("feAdd", func(_ field, a, b limbs) limbs { return add(a, b) })
	binary("feSub", field.sub)
	binary("feMul", field.mul)
	squareTimes()
	double()
	addCached()
	lookup()
	Generate()
}

// function starts a function whose first arguments are the named pointers. The Go declarations
// give their real types.
func function(name string, pointers []string, rest string) (args []Mem) {
	signature := "func("
	for _, p := range pointers {
		signature += p + " *byte, "
	}
	TEXT(name, NOSPLIT, signature+rest+")")
	for _, p := range pointers {
		args = append(args, Mem{Base: Load(Param(p), GP64())})
	}
	return args
}

// eachHalf ends a function with a loop that runs body on both halves of its arguments.
func eachHalf(args []Mem, body func()) {
	halves := GP64()
	MOVQ(U32(2), halves)
	Label("half")
	body()
	for _, m := range args {
		ADDQ(U8(vectorSize), m.Base)
	}
	DECQ(halves)
	JNZ(LabelRef("half"))
	VZEROUPPER()
	RET()
}

// at returns the i-th element of a structure of elements.
func at(m Mem, i int) Mem { return m.Offset(i * elementSize) }

func binary(name string, operation func(f field, a, b limbs) limbs) {
	args := function(name, []string{"dst", "a", "b"}, "")
	f := newField()
	eachHalf(args, func() {
		a, b := load(args[1]), load(args[2])
		store(args[0], f.carry(operation(f, a, b)))
	})
}

// squareTimes keeps both halves in registers, so that each hides the other's latency.
func squareTimes() {
	args := function("feSquareTimes", []string{"dst", "a"}, "times int")
	times := Load(Param("times"), GP64())
	f := newField()
	halves := []limbs{load(args[1]), load(args[1].Offset(vectorSize))}
	Label("again")
	for _, half := range halves {
		for i, limb := range f.carry(f.square(half)) {
			VMOVDQA64(limb, half[i])
		}
	}
	DECQ(times)
	JNZ(LabelRef("again"))
	store(args[0], halves[0])
	store(args[0].Offset(vectorSize), halves[1])
	VZEROUPPER()
	RET()
}

// double and addCached follow RFC 8032, section 5.1.4, as far as E, F, G and H. Until those are
// known, the destination holds loose products.
func double() {
	args := function("double", []string{"dst", "p"}, "")
	e, ff, g, h := at(args[0], 0), at(args[0], 1), at(args[0], 2), at(args[0], 3)
	x, y, z := at(args[1], 0), at(args[1], 1), at(args[1], 2)
	f := newField()
	eachHalf(args, func() {
		store(e, f.square(f.carry(add(load(x), load(y)))))
		a, b := f.square(load(x)), f.square(load(y))
		sum := add(a, b)
		store(h, f.carry(sum))
		store(e, f.carry(f.sub(sum, load(e))))
		difference := f.carry(f.sub(a, b))
		store(g, difference)
		c := f.square(load(z))
		store(ff, f.carry(add(add(c, c), difference)))
	})
}

func addCached() {
	args := function("addCached", []string{"dst", "p", "q"}, "")
	e, ff, g, h := at(args[0], 0), at(args[0], 1), at(args[0], 2), at(args[0], 3)
	x, y, z, t := at(args[1], 0), at(args[1], 1), at(args[1], 2), at(args[1], 3)
	yPlusX, yMinusX, z2, t2d := at(args[2], 0), at(args[2], 1), at(args[2], 2), at(args[2], 3)
	f := newField()
	eachHalf(args, func() {
		store(e, f.mul(f.carry(f.sub(load(y), load(x))), load(yMinusX)))
		b := f.mul(f.carry(add(load(y), load(x))), load(yPlusX))
		a := load(e)
		store(e, f.carry(f.sub(b, a)))
		store(h, f.carry(add(b, a)))
		store(ff, f.mul(load(t), load(t2d)))
		d := f.mul(load(z), load(z2))
		c := load(ff)
		store(ff, f.carry(f.sub(d, c)))
		store(g, f.carry(add(d, c)))
	})
}

// lookup reads all eight multiples for every lane, and keeps one with a mask.
func lookup() {
	args := function("lookup", []string{"dst", "table", "digits"}, "")
	dst, table, digits := args[0], args[1], args[2]
	zero, one, two := broadcast(0), broadcast(1), broadcast(2)
	twoP0, twoP := broadcast((1<<51-19)*2), broadcast((1<<51-1)*2)
	eachHalf(args, func() {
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
			store(at(dst, c), chosen[c])
		}
	})
}
