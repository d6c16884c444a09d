//go:build !purego

package ristretto

import (
	"encoding/binary"
	"math/big"
	"slices"
)

// An element is a number modulo p = 2^255 - 19 in each lane, as five limbs of 51 bits. Every limb
// is below 2^51 + 2^18. Methods set their receiver, which may also be an argument, and return it.
type element [5][Lanes]uint64

// A choice holds 0 or 1 for each lane, as one bit.
type choice uint16

const limbMask = 1<<51 - 1

// The constants of RFC 9496, section 4.1.
var (
	zero           = constant("0")
	one            = constant("1")
	minusOne       = constant("57896044618658097711785492504343953926634992332820282019728792003956564819948")
	d              = constant("37095705934669439343138083508754565189542113879843219016388785533085940283555")
	sqrtM1         = constant("19681161376707505956807079304988542015446066515923890162744021073123829784752")
	sqrtADMinusOne = constant("25063068953384623474111414158702152701244531502492656460079210482610430750235")
	invSqrtAMinusD = constant("54469307008909316920995813868745141605393597292927456921205312896311721017578")
	oneMinusDSq    = constant("1159843021668779879193775521855586647937357759715417654439879720876111806838")
	dMinusOneSq    = constant("40440834346308536858101042469323190826248399146238708352240133220865137265952")
)

func constant(decimal string) *element {
	n, _ := new(big.Int).SetString(decimal, 10)
	var lanes [Lanes][32]byte
	for i := range lanes {
		slices.Reverse(n.FillBytes(lanes[i][:]))
	}
	return new(element).setBytes(&lanes)
}

func (e *element) add(a, b *element) *element {
	feAdd(e, a, b)
	return e
}

func (e *element) sub(a, b *element) *element {
	feSub(e, a, b)
	return e
}

func (e *element) mul(a, b *element) *element {
	feMul(e, a, b)
	return e
}

func (e *element) neg(a *element) *element    { return e.sub(zero, a) }
func (e *element) square(a *element) *element { return e.squareTimes(a, 1) }

func (e *element) squareTimes(a *element, times int) *element {
	feSquareTimes(e, a, times)
	return e
}

// setBytes reads little-endian numbers and ignores their top bit.
func (e *element) setBytes(src *[Lanes][32]byte) *element {
	for lane := range src {
		b := src[lane][:]
		e[0][lane] = binary.LittleEndian.Uint64(b) & limbMask
		e[1][lane] = binary.LittleEndian.Uint64(b[6:]) >> 3 & limbMask
		e[2][lane] = binary.LittleEndian.Uint64(b[12:]) >> 6 & limbMask
		e[3][lane] = binary.LittleEndian.Uint64(b[19:]) >> 1 & limbMask
		e[4][lane] = binary.LittleEndian.Uint64(b[24:]) >> 12 & limbMask
	}
	return e
}

// reduced returns the limbs of a lane's value in [0, p).
func (e *element) reduced(lane int) (l0, l1, l2, l3, l4 uint64) {
	l0, l1, l2, l3, l4 = e[0][lane], e[1][lane], e[2][lane], e[3][lane], e[4][lane]
	// The value is below 2p, and is at least p exactly when adding 19 reaches 2^255.
	over := (l4 + (l3+(l2+(l1+(l0+19)>>51)>>51)>>51)>>51) >> 51
	l0 += 19 * over
	l1 += l0 >> 51
	l2 += l1 >> 51
	l3 += l2 >> 51
	l4 += l3 >> 51
	return l0 & limbMask, l1 & limbMask, l2 & limbMask, l3 & limbMask, l4 & limbMask
}

func (e *element) bytes() (dst [Lanes][32]byte) {
	for lane := range dst {
		l0, l1, l2, l3, l4 := e.reduced(lane)
		binary.LittleEndian.PutUint64(dst[lane][0:], l0|l1<<51)
		binary.LittleEndian.PutUint64(dst[lane][8:], l1>>13|l2<<38)
		binary.LittleEndian.PutUint64(dst[lane][16:], l2>>26|l3<<25)
		binary.LittleEndian.PutUint64(dst[lane][24:], l3>>39|l4<<12)
	}
	return dst
}

func (e *element) isNegative() (c choice) {
	for lane := range Lanes {
		low, _, _, _, _ := e.reduced(lane)
		c |= choice(low&1) << lane
	}
	return c
}

func (e *element) equal(other *element) (c choice) {
	var difference element
	difference.sub(e, other)
	for lane := range Lanes {
		l0, l1, l2, l3, l4 := difference.reduced(lane)
		c |= choice(((l0|l1|l2|l3|l4)-1)>>63) << lane
	}
	return c
}

// setIf copies the chosen lanes of a.
func (e *element) setIf(c choice, a *element) *element {
	for lane := range Lanes {
		mask := -uint64(c >> lane & 1)
		e[0][lane] ^= mask & (e[0][lane] ^ a[0][lane])
		e[1][lane] ^= mask & (e[1][lane] ^ a[1][lane])
		e[2][lane] ^= mask & (e[2][lane] ^ a[2][lane])
		e[3][lane] ^= mask & (e[3][lane] ^ a[3][lane])
		e[4][lane] ^= mask & (e[4][lane] ^ a[4][lane])
	}
	return e
}

func (e *element) negateIf(c choice) *element { return e.setIf(c, new(element).neg(e)) }
func (e *element) absolute() *element         { return e.negateIf(e.isNegative()) }

// powP58 sets e to a^((p-5)/8) = a^(2^252 - 3). Each xN is a^(2^N - 1).
func (e *element) powP58(a *element) *element {
	var x2, x5, x10, x50, x, t element
	x2.mul(t.square(a), a)
	x.mul(t.squareTimes(&x2, 2), &x2)
	x5.mul(t.square(&x), a)
	x10.mul(t.squareTimes(&x5, 5), &x5)
	x.mul(t.squareTimes(&x10, 10), &x10)
	x.mul(t.squareTimes(&x, 20), &x)
	x50.mul(t.squareTimes(&x, 10), &x10)
	x.mul(t.squareTimes(&x50, 50), &x50)
	x.mul(t.squareTimes(&x, 100), &x)
	x.mul(t.squareTimes(&x, 50), &x50)
	return e.mul(t.squareTimes(&x, 2), a)
}

// invert sets e to a^(p-2).
func (e *element) invert(a *element) *element {
	var cube element
	cube.mul(cube.square(a), a)
	return e.mul(e.squareTimes(e.powP58(a), 3), &cube)
}

// sqrtRatio is SQRT_RATIO_M1 of RFC 9496, section 4.2. The receiver must not be an argument.
func (e *element) sqrtRatio(u, v *element) (wasSquare choice) {
	var v2, uv3, check, t element
	v2.square(v)
	uv3.mul(u, t.mul(&v2, v))
	t.mul(&uv3, t.square(&v2)) // u·v^7
	e.mul(&uv3, t.powP58(&t))

	check.mul(v, t.square(e))
	correct := check.equal(u)
	flipped := check.equal(t.neg(u))
	flippedTimesI := check.equal(t.mul(&t, sqrtM1))

	e.setIf(flipped|flippedTimesI, t.mul(e, sqrtM1))
	e.absolute()
	return correct | flipped
}
