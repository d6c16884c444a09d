//go:build !purego

package lattice

import (
	"math/bits"

	"github.com/argos/argos/internal/lattice/simd"
)

// Each xVector method hands a kernel as many leading values as it can, and returns their number.
// Its caller has checked the lengths.

// engineFor returns the current engine and how many of v's values it takes, which is 0 without one.
func (r *Ring) engineFor(v []uint64) (*engine, int) {
	const granule = 64
	if e := r.vector[simd.Current()]; e != nil {
		return e, len(v) &^ (granule - 1)
	}
	return nil, 0
}

func (r *Ring) addVector(dst, a, b []uint64) int {
	e, n := r.engineFor(dst)
	if n > 0 {
		e.add(e.c, &dst[0], &a[0], &b[0], n)
	}
	return n
}

func (r *Ring) subVector(dst, a, b []uint64) int {
	e, n := r.engineFor(dst)
	if n > 0 {
		e.sub(e.c, &dst[0], &a[0], &b[0], n)
	}
	return n
}

func (r *Ring) mulVector(dst, a, b []uint64) int {
	e, n := r.engineFor(dst)
	if n > 0 {
		e.mul(e.c, &dst[0], &a[0], &b[0], n)
	}
	return n
}

func (r *Ring) mulAddVector(dst, a, b []uint64) int {
	e, n := r.engineFor(dst)
	if n > 0 {
		e.mulAdd(e.c, &dst[0], &a[0], &b[0], n)
	}
	return n
}

func (r *Ring) mulScalarVector(dst, a []uint64, s uint64) int {
	e, n := r.engineFor(dst)
	if n > 0 {
		f := e.represent(&r.modulus, r.factor(s))
		e.scale(e.c, &dst[0], &a[0], f.w, f.quotient, n)
	}
	return n
}

func (r *Ring) mulScalarAddVector(dst, a []uint64, s uint64) int {
	e, n := r.engineFor(dst)
	if n > 0 {
		f := e.represent(&r.modulus, r.factor(s))
		e.scaleAdd(e.c, &dst[0], &a[0], f.w, f.quotient, n)
	}
	return n
}

func (r *Ring) reduceVector(dst, a []uint64) int {
	e, n := r.engineFor(dst)
	if n > 0 {
		e.reduce(e.c, &dst[0], &a[0], 1, r.one.quotient, n)
	}
	return n
}

func (r *Ring) tensorVector(d0, d1, d2, a0, a1, b0, b1 []uint64) int {
	e, n := r.engineFor(d0)
	if n > 0 {
		e.tensor(e.c, &d0[0], &d1[0], &d2[0], &a0[0], &a1[0], &b0[0], &b1[0], n)
	}
	return n
}

func (r *Ring) compressVector(dst, a []uint64, ratio, mask uint64) int {
	e, n := r.engineFor(dst)
	if n > 0 {
		e.compress(e.c, &dst[0], &a[0], ratio, mask, n)
	}
	return n
}

func (r *Ring) digitVector(dst, a []uint64, d digitRule) int {
	e, n := r.engineFor(dst)
	if n > 0 {
		e.digit(e.c, &dst[0], &a[0], r.q/2, d.offset, d.shift, d.mask, d.bias, n)
	}
	return n
}

func (r *Ring) sumVector(dst []uint64, terms [][]uint64) int {
	e, n := r.engineFor(dst)
	if n == 0 || len(terms) == 0 {
		return 0
	}
	e.sum(e.c, &dst[0], &terms[0], len(terms), n)
	return n
}

func (r *Ring) dotVector(dst []uint64, a, b [][]uint64) int {
	e, n := r.engineFor(dst)
	if n == 0 || len(b) == 0 || len(b) > maxTerms {
		return 0
	}
	e.dot1(e.c, &dst[0], nil, &a[0], nil, &b[0], len(b), n)
	return n
}

func (r *Ring) dot2Vector(dst0, dst1 []uint64, a0, a1, b [][]uint64) int {
	e, n := r.engineFor(dst0)
	if n == 0 || len(b) == 0 || len(b) > maxTerms {
		return 0
	}
	e.dot2(e.c, &dst0[0], &dst1[0], &a0[0], &a1[0], &b[0], len(b), n)
	return n
}

func (r *Ring) dotPackedVector(dst *[PackedColumns]Pair, rows []Pair, packed []byte) bool {
	e := r.vector[simd.Current()]
	if e != nil {
		e.dotPacked(e.c, &dst[0][0][0], &rows[0][0][0], &packed[0], len(rows))
	}
	return e != nil
}

func (r *Ring) permuteVector(dst, src []uint64, index []uint32) int {
	if simd.Current() != simd.IFMA {
		return 0
	}
	permuteAVX512(nil, &dst[0], &src[0], &index[0], r.n)
	return r.n
}

// cachedBlock is the most values whose remaining stages run breadth first, within the L1 cache.
const cachedBlock = 2048

// root returns the kernel for the top of the tree and the number of blocks below it: one stage or
// two, so that an even number is left above the leaves.
func (e *engine) root(k *transformKernels, n int) (kernel passKernel, blocks int) {
	if bits.TrailingZeros(uint(n/(2*e.lanes)))%2 == 1 {
		return k.root2, 2
	}
	return k.root4, 4
}

func (r *Ring) nttVector(dst, src []uint64) bool {
	e := r.vector[simd.Current()]
	if e == nil {
		return false
	}
	root, blocks := e.root(&e.forward, r.n)
	root(e.c, &dst[0], &src[0], &e.forwardRoots.roots[0], &e.forwardRoots.quotients[0], 1, 1, 8*r.n)
	e.descend(dst, blocks, blocks)
	return true
}

// descend finishes the forward transform of the count blocks in v, the first of which is numbered index.
func (e *engine) descend(v []uint64, index, count int) {
	roots, quotients := &e.forwardRoots.roots[0], &e.forwardRoots.quotients[0]
	size := len(v) / count
	switch {
	case size == 2*e.lanes:
		e.forward.leaf(e.c, &v[0], &v[0], roots, quotients, index, count, 8*size)
	case count > 1 && len(v) > cachedBlock:
		e.descend(v[:len(v)/2], index, count/2)
		e.descend(v[len(v)/2:], index+count/2, count/2)
	default:
		e.forward.branch(e.c, &v[0], &v[0], roots, quotients, index, count, 8*size)
		e.descend(v, 4*index, 4*count)
	}
}

func (r *Ring) inttVector(dst, src []uint64) bool {
	e := r.vector[simd.Current()]
	if e == nil {
		return false
	}
	root, blocks := e.root(&e.inverse, r.n)
	e.ascend(dst, src, blocks, blocks)
	root(e.c, &dst[0], &dst[0], &e.inverseRoots.roots[0], &e.inverseRoots.quotients[0], 1, 1, 8*r.n)
	return true
}

// ascend undoes descend.
func (e *engine) ascend(v, src []uint64, index, count int) {
	roots, quotients := &e.inverseRoots.roots[0], &e.inverseRoots.quotients[0]
	size := len(v) / count
	switch {
	case size == 2*e.lanes:
		e.inverse.leaf(e.c, &v[0], &src[0], roots, quotients, index, count, 8*size)
	case count > 1 && len(v) > cachedBlock:
		e.ascend(v[:len(v)/2], src, index, count/2)
		e.ascend(v[len(v)/2:], src[len(v)/2:], index+count/2, count/2)
	default:
		e.ascend(v, src, 4*index, 4*count)
		e.inverse.branch(e.c, &v[0], &v[0], roots, quotients, index, count, 8*size)
	}
}
