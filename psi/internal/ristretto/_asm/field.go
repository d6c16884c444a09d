package main

import . "github.com/mmcloughlin/avo/operand"

// An element in memory is five limbs of 51 bits, each a row of sixteen lanes.
const (
	limbSize    = 16 * 8
	elementSize = 5 * limbSize
)

// The limbs of 2^10·p, which exceed the sum of two products' limbs.
const (
	bias0 = (1<<51 - 19) << 10
	bias  = (1<<51 - 1) << 10
)

// limbs are a vector of field elements, in registers or on the stack. They are tight when every
// limb is below 2^51 + 2^18, as in memory, and loose otherwise.
type limbs [5]Op

// A field emits arithmetic modulo p = 2^255 - 19.
type field interface {
	vectorSize() int // in bytes
	load(m Mem) limbs
	// store takes the result of any other method.
	store(m Mem, a limbs)
	// add returns a + b, loose.
	add(a, b limbs) limbs
	// sub returns a - b, loose, for limbs of b below 2^61 - 2^15.
	sub(a, b limbs) limbs
	// carry makes any 64-bit limbs tight.
	carry(a limbs) limbs
	// mul returns a·b with limbs below 2^59.5, for a tight a and limbs of b below 2^52.
	mul(a, b limbs) limbs
	// square returns a² with limbs below 2^59, for a tight a.
	square(a limbs) limbs
}
