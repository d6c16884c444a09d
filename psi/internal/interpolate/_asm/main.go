// This program generates the AVX2 kernels of package interpolate.
package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

//go:generate go run . -out ../kernels_amd64.s

const (
	prime      = 147457
	vectorSize = 32
	rowSize    = 4 * vectorSize
)

func main() {
	ConstraintExpr("!purego")
	horner()
	subtractMultiple()
	dot()
	Generate()
}

func pointer(name string) Mem { return Mem{Base: Load(Param(name), GP64())} }

func load(m Mem) VecVirtual {
	v := YMM()
	VMOVUPD(m, v)
	return v
}

func loadRow(m Mem) (row [rowSize / vectorSize]VecVirtual) {
	for i := range row {
		row[i] = load(m.Offset(i * vectorSize))
	}
	return row
}

func broadcast(value float64) VecVirtual {
	scalar, vector := GP64(), YMM()
	MOVQ(U64(math.Float64bits(value)), scalar)
	VMOVQ(scalar, vector.AsX())
	VPBROADCASTQ(vector.AsX(), vector)
	return vector
}

// reducer returns a function that stores a vector less the nearest multiple of the prime. Adding
// and subtracting 1.5·2^52 rounds the quotient.
func reducer() func(v VecVirtual, dst Mem) {
	modulus := broadcast(prime)
	reciprocal := broadcast(1.0 / prime)
	rounder := broadcast(3 << 51)
	return func(v VecVirtual, dst Mem) {
		quotient := YMM()
		VMOVAPD(v, quotient)
		VFMADD213PD(rounder, reciprocal, quotient)
		VSUBPD(rounder, quotient, quotient)
		VFNMADD231PD(modulus, quotient, v)
		VMOVUPD(v, dst)
	}
}

// eachVector runs body on each vector of each row, and steps the given pointers.
func eachVector(body func(i, offset int), pointers ...Mem) {
	rows := Load(Param("rows"), GP64())
	Label("row")
	for i := range rowSize / vectorSize {
		body(i, i*vectorSize)
	}
	for _, p := range pointers {
		ADDQ(U32(rowSize), p.Base)
	}
	DECQ(rows)
	JNZ(LabelRef("row"))
}

func finish() {
	VZEROUPPER()
	RET()
}

func horner() {
	TEXT("hornerAVX2", NOSPLIT, "func(sums, x, c *byte, rows int)")
	sums, x := pointer("sums"), pointer("x")
	c := loadRow(pointer("c"))
	storeReduced := reducer()
	eachVector(func(i, offset int) {
		v := load(sums.Offset(offset))
		VFMADD132PD(x.Offset(offset), c[i], v)
		storeReduced(v, sums.Offset(offset))
	}, sums, x)
	finish()
}

func subtractMultiple() {
	TEXT("subtractMultipleAVX2", NOSPLIT, "func(dst, a, b, c *byte, rows int)")
	dst, a, b := pointer("dst"), pointer("a"), pointer("b")
	c := loadRow(pointer("c"))
	storeReduced := reducer()
	eachVector(func(i, offset int) {
		v := load(a.Offset(offset))
		VFNMADD231PD(b.Offset(offset), c[i], v)
		storeReduced(v, dst.Offset(offset))
	}, dst, a, b)
	finish()
}

func dot() {
	TEXT("dotAVX2", NOSPLIT, "func(dst, a, b *byte, rows int)")
	dst, a, b := pointer("dst"), pointer("a"), pointer("b")
	storeReduced := reducer()
	sums := [...]VecVirtual{YMM(), YMM(), YMM(), YMM()}
	for _, sum := range sums {
		VXORPD(sum, sum, sum)
	}
	eachVector(func(i, offset int) {
		VFMADD231PD(b.Offset(offset), load(a.Offset(offset)), sums[i])
	}, a, b)
	for i, sum := range sums {
		storeReduced(sum, dst.Offset(i*vectorSize))
	}
	finish()
}
