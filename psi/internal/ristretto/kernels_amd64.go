//go:build !purego

package ristretto

import "github.com/argos/argos/internal/lattice/simd"

// Both families of kernels take and leave elements within the same bounds.

func hasIFMA() bool { return simd.Current() == simd.IFMA }

func feAdd(dst, a, b *element) {
	if hasIFMA() {
		feAddIFMA(dst, a, b)
		return
	}
	feAddAVX2(dst, a, b)
}

func feSub(dst, a, b *element) {
	if hasIFMA() {
		feSubIFMA(dst, a, b)
		return
	}
	feSubAVX2(dst, a, b)
}

func feMul(dst, a, b *element) {
	if hasIFMA() {
		feMulIFMA(dst, a, b)
		return
	}
	feMulAVX2(dst, a, b)
}

// double does not read p.t.
func double(dst *completed, p *point) {
	if hasIFMA() {
		doubleIFMA(dst, p)
		return
	}
	doubleAVX2(dst, p)
}

func addCached(dst *completed, p *point, q *cached) {
	if hasIFMA() {
		addCachedIFMA(dst, p, q)
		return
	}
	addCachedAVX2(dst, p, q)
}

// lookup sets each lane to its digit, from -8 to 8, times the point whose multiples are the table.
func lookup(dst *cached, table *[8]cached, digits *[Lanes]int64) {
	if hasIFMA() {
		lookupIFMA(dst, table, digits)
		return
	}
	lookupAVX2(dst, table, digits)
}

// feSquareTimes sets dst to a^(2^times), for times > 0.
func feSquareTimes(dst, a *element, times int) {
	if hasIFMA() {
		feSquareTimesIFMA(dst, a, times)
		return
	}
	feSquareAVX2(dst, a)
	for range times - 1 {
		feSquareAVX2(dst, dst)
	}
}

//go:noescape
func feAddIFMA(dst, a, b *element)

//go:noescape
func feAddAVX2(dst, a, b *element)

//go:noescape
func feSubIFMA(dst, a, b *element)

//go:noescape
func feSubAVX2(dst, a, b *element)

//go:noescape
func feMulIFMA(dst, a, b *element)

//go:noescape
func feMulAVX2(dst, a, b *element)

//go:noescape
func doubleIFMA(dst *completed, p *point)

//go:noescape
func doubleAVX2(dst *completed, p *point)

//go:noescape
func addCachedIFMA(dst *completed, p *point, q *cached)

//go:noescape
func addCachedAVX2(dst *completed, p *point, q *cached)

//go:noescape
func lookupIFMA(dst *cached, table *[8]cached, digits *[Lanes]int64)

//go:noescape
func lookupAVX2(dst *cached, table *[8]cached, digits *[Lanes]int64)

//go:noescape
func feSquareTimesIFMA(dst, a *element, times int)

//go:noescape
func feSquareAVX2(dst, a *element)
