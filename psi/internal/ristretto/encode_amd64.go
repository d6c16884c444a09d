//go:build !purego

package ristretto

import (
	"encoding/binary"
	"math/bits"
)

// Encoding a point takes a square root, but encoding its double takes only an inverse, and many
// inverses cost as much as one. So points are multiplied by half of their scalars, and doubled here.

// order is that of the group, in little-endian words.
var order = [4]uint64{0x5812631a5cf5d3ed, 0x14def9dea2f79cd6, 0, 1 << 60}

// halve returns scalar/2 modulo the order.
func halve(scalar *Scalar) (half Scalar) {
	odd := -uint64(scalar[0] & 1)
	var even [len(order) + 1]uint64
	var carry uint64
	for i := range order {
		even[i], carry = bits.Add64(binary.LittleEndian.Uint64(scalar[8*i:]), order[i]&odd, carry)
	}
	for i := range order {
		binary.LittleEndian.PutUint64(half[8*i:], even[i]>>1|even[i+1]<<63)
	}
	return half
}

// A doubled point is (e/f, g/h), and waits for the inverse of e·f·g·h.
type doubled struct {
	e, f, g, h element
	// product is e·f·g·h, or one in the lanes of the identity, whose zero would spoil the others.
	product  element
	before   element // the product of the products before this one
	identity choice
	_        [62]byte // keeps the next one on a cache line
}

func (q *doubled) set(p *point) {
	var zz, dtt, t element
	zz.square(&p.z)
	dtt.mul(d, t.square(&p.t))
	q.e.mul(&p.x, t.add(&p.y, &p.y))
	q.f.add(&zz, &dtt)
	q.g.add(q.g.square(&p.y), t.square(&p.x))
	q.h.sub(&zz, &dtt)
	q.product.mul(q.product.mul(&q.e, &q.f), t.mul(&q.g, &q.h))
	q.identity = q.product.equal(zero)
	q.product.setIf(q.identity, one)
}

// encodeDoubled fills dst, whose last elements are in the last of the points. It inverts by
// Montgomery's trick.
func encodeDoubled(dst []Element, points []doubled) {
	all := *one
	for i := range points {
		points[i].before = all
		all.mul(&all, &points[i].product)
	}
	all.invert(&all)
	for i := len(points) - 1; i >= 0; i-- {
		encoded := points[i].encode(new(element).mul(&all, &points[i].before))
		copy(dst[i*Lanes:], encoded[:])
		all.mul(&all, &points[i].product)
	}
}

// encode gives the result of RFC 9496, section 4.3.2, from the inverse of q.product.
func (q *doubled) encode(inverse *element) [Lanes]Element {
	var eg, zInv, tInv, s, t element
	eg.mul(&q.e, &q.g)
	zInv.mul(&eg, inverse)
	tInv.mul(t.mul(&q.f, &q.h), inverse)

	rotate := t.mul(&eg, &zInv).isNegative()
	e, g, h := q.e, q.g, q.h
	e.setIf(rotate, &q.g)
	g.setIf(rotate, t.neg(&q.e))
	h.setIf(rotate, t.mul(&q.f, sqrtM1))
	factor := *invSqrtAMinusD
	factor.setIf(rotate, sqrtM1)

	g.negateIf(t.mul(t.mul(&h, &e), &zInv).isNegative())
	s.mul(s.sub(&h, &g), &factor)
	s.mul(&s, t.mul(&g, &tInv))
	return s.absolute().setIf(q.identity, zero).bytes()
}
