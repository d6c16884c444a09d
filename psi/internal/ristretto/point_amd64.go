//go:build !purego

package ristretto

import "crypto/subtle"

// A point is a point of edwards25519 in each lane, in extended coordinates.
type point struct{ x, y, z, t element }

// completed is a sum before its last four products, named as in RFC 8032, section 5.1.4.
type completed struct{ e, f, g, h element }

// cached is a point made ready for adding. The limbs of t2d may reach 2^52 - 1.
type cached struct{ yPlusX, yMinusX, z2, t2d element }

// setForDoubling leaves p.t stale.
func (p *point) setForDoubling(c *completed) {
	p.x.mul(&c.e, &c.f)
	p.y.mul(&c.g, &c.h)
	p.z.mul(&c.f, &c.g)
}

func (p *point) set(c *completed) {
	p.setForDoubling(c)
	p.t.mul(&c.e, &c.h)
}

func (c *cached) set(p *point) {
	c.yPlusX.add(&p.y, &p.x)
	c.yMinusX.sub(&p.y, &p.x)
	c.z2.add(&p.z, &p.z)
	c.t2d.mul(c.t2d.add(&p.t, &p.t), d)
}

// encodedTogether is how many elements share one inversion.
const encodedTogether = 8 * Lanes

// A workspace holds the state of a multiplication. At this size the allocator starts it on a
// page, so no vector straddles two cache lines.
type workspace struct {
	point   point
	sum     completed
	term    cached
	table   [8]cached
	digits  [64][Lanes]int64
	results [encodedTogether / Lanes]doubled
}

// setDigits writes a scalar in base 16, with digits from -8 to 8.
func (w *workspace) setDigits(lane int, scalar Scalar) {
	var carry int64
	for i := range w.digits {
		digit := int64(scalar[i/2]>>(i%2*4)&15) + carry
		carry = (digit + 8) >> 4 // zero at the end, as the scalar is below 2^253
		w.digits[i][lane] = digit - carry<<4
	}
}

// multiply multiplies w.point by w.digits.
func (w *workspace) multiply() {
	p := &w.point
	w.table[0].set(p)
	for i := 1; i < len(w.table); i++ {
		addCached(&w.sum, p, &w.table[0])
		p.set(&w.sum)
		w.table[i].set(p)
	}

	*p = point{y: *one, z: *one} // the identity
	for i := len(w.digits) - 1; ; i-- {
		lookup(&w.term, &w.table, &w.digits[i])
		addCached(&w.sum, p, &w.term)
		if i == 0 {
			break
		}
		for range 4 {
			p.setForDoubling(&w.sum)
			double(&w.sum, p)
		}
		p.set(&w.sum)
	}
	p.set(&w.sum)
}

// decode follows RFC 9496, section 4.3.1, and puts the identity in the lanes that it refuses.
func (p *point) decode(src *[Lanes]Element) {
	var s, u1, u2, u2Sq, v, invSqrt, denX, t element
	s.setBytes(src)
	refused := s.isNegative()
	for lane, canonical := range s.bytes() {
		refused |= choice(1-subtle.ConstantTimeCompare(canonical[:], src[lane][:])) << lane
	}

	t.square(&s)
	u1.sub(one, &t)
	u2.add(one, &t)
	u2Sq.square(&u2)
	t.mul(d, t.square(&u1))
	v.neg(t.add(&t, &u2Sq)) // -d·u1² - u2²
	refused |= ^invSqrt.sqrtRatio(one, t.mul(&v, &u2Sq))

	denX.mul(&invSqrt, &u2)
	p.x.mul(t.add(&s, &s), &denX)
	p.x.absolute()
	t.mul(t.mul(&invSqrt, &denX), &v) // den_y
	p.y.mul(&u1, &t)
	p.z = *one
	p.t.mul(&p.x, &p.y)

	refused |= p.t.isNegative() | p.y.equal(zero)
	p.x.setIf(refused, zero)
	p.y.setIf(refused, one)
	p.t.setIf(refused, zero)
}

// derive makes an element from two halves of 64 uniform bytes: RFC 9496, section 4.3.4.
func (p *point) derive(first, second *[Lanes][32]byte) {
	var term cached
	var sum completed
	p.elligator(second)
	term.set(p)
	p.elligator(first)
	addCached(&sum, p, &term)
	p.set(&sum)
}

// elligator is that section's MAP.
func (p *point) elligator(src *[Lanes][32]byte) {
	var input, r, u, v, s, n, t element
	input.setBytes(src)
	r.mul(sqrtM1, t.square(&input))
	u.mul(t.add(&r, one), oneMinusDSq)
	v.sub(minusOne, v.mul(&r, d))
	v.mul(&v, t.add(&r, d))

	wasSquare := s.sqrtRatio(&u, &v)
	t.mul(&s, &input)
	t.neg(t.absolute()) // s_prime
	s.setIf(^wasSquare, &t)

	n.sub(&r, one)
	r.setIf(wasSquare, minusOne) // r is now the RFC's c
	n.mul(&n, &r)
	n.mul(&n, dMinusOneSq)
	n.sub(&n, &v)

	var w completed // e, f, g and h are the RFC's w0, w3, w1 and w2
	w.e.mul(t.add(&s, &s), &v)
	w.g.mul(&n, sqrtADMinusOne)
	t.square(&s)
	w.h.sub(one, &t)
	w.f.add(one, &t)
	p.set(&w)
}
