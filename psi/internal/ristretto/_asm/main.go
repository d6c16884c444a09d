// This program generates the AVX2 and AVX-512 IFMA kernels of package ristretto. No branch or
// address in them depends on a field element or a scalar.
package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

//go:generate go run . -out ../kernels_amd64.s

func main() {
	ConstraintExpr("!purego")
	for _, k := range []family{{"IFMA", newIFMA}, {"AVX2", newAVX2}} {
		k.binary("feAdd", field.add)
		k.binary("feSub", field.sub)
		k.binary("feMul", field.mul)
		k.double()
		k.addCached()
	}
	squareTimesIFMA()
	lookupIFMA()
	squareAVX2()
	lookupAVX2()
	Generate()
}

// A family is the kernels for one instruction set.
type family struct {
	suffix   string
	newField func() field // called once in each kernel
}

// function starts a function whose first arguments are the named pointers. The Go declarations
// give their real types.
func function(name string, pointers []string, rest string) (args []Mem) {
	signature := "func("
	for _, p := range pointers {
		signature += p + " *byte, "
	}
	TEXT(name, 0, signature+rest+")")
	for _, p := range pointers {
		args = append(args, Mem{Base: Load(Param(p), GP64())})
	}
	return args
}

// eachVector ends a function with a loop that runs body on all lanes of its arguments.
func eachVector(f field, args []Mem, body func()) {
	left := GP64()
	MOVQ(U32(limbSize/f.vectorSize()), left)
	Label("vector")
	body()
	for _, m := range args {
		ADDQ(U8(f.vectorSize()), m.Base)
	}
	DECQ(left)
	JNZ(LabelRef("vector"))
	VZEROUPPER()
	RET()
}

// at returns the i-th element of a structure of elements.
func at(m Mem, i int) Mem { return m.Offset(i * elementSize) }

func (k family) binary(name string, operation func(f field, a, b limbs) limbs) {
	args := function(name+k.suffix, []string{"dst", "a", "b"}, "")
	f := k.newField()
	eachVector(f, args, func() {
		a, b := f.load(args[1]), f.load(args[2])
		f.store(args[0], f.carry(operation(f, a, b)))
	})
}

// double and addCached follow RFC 8032, section 5.1.4, as far as E, F, G and H. Until those are
// known, the destination holds loose products.
func (k family) double() {
	args := function("double"+k.suffix, []string{"dst", "p"}, "")
	e, ff, g, h := at(args[0], 0), at(args[0], 1), at(args[0], 2), at(args[0], 3)
	x, y, z := at(args[1], 0), at(args[1], 1), at(args[1], 2)
	f := k.newField()
	eachVector(f, args, func() {
		f.store(e, f.square(f.carry(f.add(f.load(x), f.load(y)))))
		a, b := f.square(f.load(x)), f.square(f.load(y))
		sum := f.add(a, b)
		f.store(h, f.carry(sum))
		f.store(e, f.carry(f.sub(sum, f.load(e))))
		f.store(g, f.carry(f.sub(a, b)))
		c := f.square(f.load(z))
		f.store(ff, f.carry(f.add(f.add(c, c), f.load(g))))
	})
}

func (k family) addCached() {
	args := function("addCached"+k.suffix, []string{"dst", "p", "q"}, "")
	e, ff, g, h := at(args[0], 0), at(args[0], 1), at(args[0], 2), at(args[0], 3)
	x, y, z, t := at(args[1], 0), at(args[1], 1), at(args[1], 2), at(args[1], 3)
	yPlusX, yMinusX, z2, t2d := at(args[2], 0), at(args[2], 1), at(args[2], 2), at(args[2], 3)
	f := k.newField()
	eachVector(f, args, func() {
		f.store(e, f.mul(f.carry(f.sub(f.load(y), f.load(x))), f.load(yMinusX)))
		b := f.mul(f.carry(f.add(f.load(y), f.load(x))), f.load(yPlusX))
		a := f.load(e)
		f.store(e, f.carry(f.sub(b, a)))
		f.store(h, f.carry(f.add(b, a)))
		f.store(ff, f.mul(f.load(t), f.load(t2d)))
		d := f.mul(f.load(z), f.load(z2))
		c := f.load(ff)
		f.store(ff, f.carry(f.sub(d, c)))
		f.store(g, f.carry(f.add(d, c)))
	})
}
