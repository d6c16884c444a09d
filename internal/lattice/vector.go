package lattice

import (
	"math"
	"math/bits"
)

// The functions of this file work value by value, on vectors of any one length. Each lets a kernel
// do a leading part, and finishes with lattigo's loop or, where it has none, with ours.

// finish runs one of lattigo's loops over the values from position from on. Those loops take
// whole blocks without a bounds check, so a last partial block goes through a copy.
func finish(loop func(a, b, dst []uint64), from int, dst, a, b []uint64) {
	const block = 8
	end := len(dst) - len(dst)%block
	loop(a[from:end], b[from:end], dst[from:end])
	if end == len(dst) {
		return
	}

	var lastA, lastB, lastDst [block]uint64
	copy(lastA[:], a[end:])
	copy(lastB[:], b[end:])
	copy(lastDst[:], dst[end:])
	loop(lastA[:], lastB[:], lastDst[:])
	copy(dst[end:], lastDst[:])
}

// finishUnary is finish for a loop with one source.
func finishUnary(loop func(a, dst []uint64), from int, dst, a []uint64) {
	finish(func(a, _, dst []uint64) { loop(a, dst) }, from, dst, a, a)
}

// Add sets dst to a + b.
func (r *Ring) Add(dst, a, b []uint64) {
	sameLength(len(dst), a, b)
	done := r.addVector(dst, a, b)
	finish(r.sub.Add, done, dst, a, b)
}

// Sub sets dst to a - b.
func (r *Ring) Sub(dst, a, b []uint64) {
	sameLength(len(dst), a, b)
	done := r.subVector(dst, a, b)
	finish(r.sub.Sub, done, dst, a, b)
}

// Neg sets dst to -a. lattigo's would turn 0 into q.
func (r *Ring) Neg(dst, a []uint64) {
	sameLength(len(dst), a)
	for i, x := range a {
		dst[i] = fold(r.q-x, r.q)
	}
}

// Mul sets dst to a·b, which is the polynomials' product when both are NTTs.
func (r *Ring) Mul(dst, a, b []uint64) {
	sameLength(len(dst), a, b)
	done := r.mulVector(dst, a, b)
	finish(r.sub.MulCoeffsBarrett, done, dst, a, b)
}

// MulAdd adds a·b to dst.
func (r *Ring) MulAdd(dst, a, b []uint64) {
	sameLength(len(dst), a, b)
	done := r.mulAddVector(dst, a, b)
	finish(r.sub.MulCoeffsBarrettThenAdd, done, dst, a, b)
}

// MulScalar sets dst to a·s, for a public s < q.
func (r *Ring) MulScalar(dst, a []uint64, s uint64) {
	sameLength(len(dst), a)
	done := r.mulScalarVector(dst, a, s)
	finishUnary(func(a, dst []uint64) { r.sub.MulScalarMontgomery(a, r.montgomery(s), dst) }, done, dst, a)
}

// MulScalarAdd adds a·s to dst, for a public s < q.
func (r *Ring) MulScalarAdd(dst, a []uint64, s uint64) {
	sameLength(len(dst), a)
	done := r.mulScalarAddVector(dst, a, s)
	finishUnary(func(a, dst []uint64) { r.sub.MulScalarMontgomeryThenAdd(a, r.montgomery(s), dst) }, done, dst, a)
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
	done := r.reduceVector(dst, a)
	finishUnary(r.sub.Reduce, done, dst, a)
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

// Sum sets dst to the sum of any number of terms. The kernels read each once and write dst once.
func (r *Ring) Sum(dst []uint64, terms [][]uint64) {
	sameLength(len(dst), terms...)
	done := r.sumVector(dst, terms)
	rest := make([]uint64, len(dst)-done) // dst may be one of the terms
	for _, term := range terms {
		finish(r.sub.Add, 0, rest, rest, term[done:])
	}
	copy(dst[done:], rest)
}

// tile is how many values the dot products accumulate at a time.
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
