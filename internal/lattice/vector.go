package lattice

import (
	"math"
	"math/bits"
)

// The functions of this file work value by value, on vectors of any one length. Each lets a kernel
// do a leading part and finishes in Go.

// Add sets dst to a + b.
func (r *Ring) Add(dst, a, b []uint64) {
	sameLength(len(dst), a, b)
	for i := r.addVector(dst, a, b); i < len(dst); i++ {
		dst[i] = fold(a[i]+b[i], r.q)
	}
}

// Sub sets dst to a - b.
func (r *Ring) Sub(dst, a, b []uint64) {
	sameLength(len(dst), a, b)
	for i := r.subVector(dst, a, b); i < len(dst); i++ {
		dst[i] = fold(a[i]+r.q-b[i], r.q)
	}
}

// Neg sets dst to -a.
func (r *Ring) Neg(dst, a []uint64) {
	sameLength(len(dst), a)
	for i, x := range a {
		dst[i] = fold(r.q-x, r.q)
	}
}

// Mul sets dst to a·b, which is the polynomials' product when both are NTTs.
func (r *Ring) Mul(dst, a, b []uint64) {
	sameLength(len(dst), a, b)
	for i := r.mulVector(dst, a, b); i < len(dst); i++ {
		dst[i] = r.Product(a[i], b[i])
	}
}

// MulAdd adds a·b to dst.
func (r *Ring) MulAdd(dst, a, b []uint64) {
	sameLength(len(dst), a, b)
	for i := r.mulAddVector(dst, a, b); i < len(dst); i++ {
		dst[i] = fold(dst[i]+r.Product(a[i], b[i]), r.q)
	}
}

// MulScalar sets dst to a·s, for s < q.
func (r *Ring) MulScalar(dst, a []uint64, s uint64) {
	sameLength(len(dst), a)
	f := r.factor(s)
	for i := r.mulScalarVector(dst, a, f); i < len(dst); i++ {
		dst[i] = fold(f.times(a[i], r.q), r.q)
	}
}

// MulScalarAdd adds a·s to dst, for s < q.
func (r *Ring) MulScalarAdd(dst, a []uint64, s uint64) {
	sameLength(len(dst), a)
	f := r.factor(s)
	for i := r.mulScalarAddVector(dst, a, f); i < len(dst); i++ {
		dst[i] = fold(dst[i]+fold(f.times(a[i], r.q), r.q), r.q)
	}
}

// Lift takes residues of another ring as centred integers, and sets dst to their residues here.
func (r *Ring) Lift(dst, a []uint64, from *Ring) {
	sameLength(len(dst), a)
	// One digit that holds every bit is the centred value, plus a multiple of this ring's prime.
	from.digit(dst, a, digitRule{mask: math.MaxUint64, bias: r.q - from.q/2%r.q})
	r.Reduce(dst, dst)
}

// Reduce sets dst to a mod q, for any 64-bit values.
func (r *Ring) Reduce(dst, a []uint64) {
	sameLength(len(dst), a)
	for i := r.reduceVector(dst, a); i < len(dst); i++ {
		dst[i] = fold(r.one.times(a[i], r.q), r.q)
	}
}

// Tensor multiplies two ciphertexts: d0 = a0·b0, d1 = a0·b1 + a1·b0 and d2 = a1·b1.
func (r *Ring) Tensor(d0, d1, d2, a0, a1, b0, b1 []uint64) {
	sameLength(len(d0), d1, d2, a0, a1, b0, b1)
	for i := r.tensorVector(d0, d1, d2, a0, a1, b0, b1); i < len(d0); i++ {
		x0, x1, y0, y1 := a0[i], a1[i], b0[i], b1[i]
		d0[i], d2[i] = r.Product(x0, y0), r.Product(x1, y1)
		d1[i] = fold(r.Product(x0, y1)+r.Product(x1, y0), r.q)
	}
}

// Sum sets dst to the sum of any number of terms, reading each once and writing dst once.
func (r *Ring) Sum(dst []uint64, terms [][]uint64) {
	sameLength(len(dst), terms...)
	var sums [tile]uint64
	for at := r.sumVector(dst, terms); at < len(dst); at += tile {
		part := sums[:min(tile, len(dst)-at)]
		clear(part)
		for _, term := range terms {
			for i, x := range term[at:][:len(part)] {
				part[i] = fold(part[i]+x, r.q)
			}
		}
		copy(dst[at:], part)
	}
}

// tile is how many values the Go loops accumulate at a time.
const tile = 128

// Dot sets dst to Σ a[k]·b[k], for any number of terms, reducing as rarely as it can.
func (r *Ring) Dot(dst []uint64, a, b [][]uint64) {
	checkTerms(len(dst), a, b)
	var sums [tile]uint64
	for at := r.dotVector(dst, a, b); at < len(dst); at += tile {
		part := sums[:min(tile, len(dst)-at)]
		r.dotTile(part, a, b, at)
		copy(dst[at:], part)
	}
}

// Dot2 sets dst0 to Σ a0[k]·b[k] and dst1 to Σ a1[k]·b[k] in one pass over b: ciphertexts times
// plaintexts, or a switching key times digits.
func (r *Ring) Dot2(dst0, dst1 []uint64, a0, a1, b [][]uint64) {
	sameLength(len(dst0), dst1)
	checkTerms(len(dst0), a0, b)
	checkTerms(len(dst0), a1, b)
	var sums [2][tile]uint64
	for at := r.dot2Vector(dst0, dst1, a0, a1, b); at < len(dst0); at += tile {
		n := min(tile, len(dst0)-at)
		r.dotTile(sums[0][:n], a0, b, at)
		r.dotTile(sums[1][:n], a1, b, at)
		copy(dst0[at:], sums[0][:n])
		copy(dst1[at:], sums[1][:n])
	}
}

func checkTerms(n int, a, b [][]uint64) {
	if len(a) != len(b) {
		panic("lattice: unequal numbers of terms")
	}
	sameLength(n, a...)
	sameLength(n, b...)
}

// dotTile is [Ring.Dot] for at most a tile of values, from position at on.
func (r *Ring) dotTile(dst []uint64, a, b [][]uint64, at int) {
	// 32 products of 61-bit values and one residue fit in 128 bits.
	const run = 32
	var wide [tile]struct{ hi, lo uint64 }
	sums := wide[:len(dst)]
	for k := range a {
		xs, ys := a[k][at:][:len(sums)], b[k][at:][:len(sums)]
		for i := range sums {
			s := &sums[i]
			hi, lo := bits.Mul64(xs[i], ys[i])
			lo, carry := bits.Add64(lo, s.lo, 0)
			s.hi, _ = bits.Add64(hi, s.hi, carry)
			s.lo = lo
		}
		if k%run == run-1 {
			for i, s := range sums {
				sums[i].hi, sums[i].lo = 0, r.reduceWide(s.hi, s.lo)
			}
		}
	}
	for i, s := range sums {
		dst[i] = r.reduceWide(s.hi, s.lo)
	}
}

// SetSigned sets dst to the residues of values in (-q, q).
func (r *Ring) SetSigned(dst []uint64, values []int64) {
	sameLength(len(values), dst)
	for i, x := range values {
		dst[i] = r.Residue(x)
	}
}

// Compress switches to the modulus 2^width, which must be below q: dst = round(a·2^width/q) mod
// 2^width. The error is at most 1/2 + q/2^65 in the new unit.
func (r *Ring) Compress(dst, a []uint64, width int) {
	sameLength(len(dst), a)
	ratio, rest := bits.Div64(1<<width, 0, r.q)
	if rest > r.q/2 {
		ratio++
	}
	mask := uint64(1)<<width - 1
	for i := r.compressVector(dst, a, ratio, mask); i < len(dst); i++ {
		hi, lo := bits.Mul64(a[i], ratio)
		dst[i] = (hi + lo>>63) & mask
	}
}

// Decompress switches back from the modulus 2^width: dst = round(a·q/2^width), for a < 2^width < q.
func (r *Ring) Decompress(dst, a []uint64, width int) {
	sameLength(len(dst), a)
	for i, x := range a {
		hi, lo := bits.Mul64(x<<((64-width)&63), r.q)
		dst[i] = hi + lo>>63
	}
}
