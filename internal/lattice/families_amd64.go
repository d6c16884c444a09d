//go:build !purego

package lattice

import (
	"math"
	"math/bits"

	"github.com/argos/argos/internal/lattice/simd"
)

// A family is the kernels for one instruction set and range of primes. The generator in _asm
// describes each.
type family struct {
	lanes            int
	represent        func(m *modulus, f factor) factor // a factor as these kernels take it
	forward, inverse transformKernels

	add, sub, mul, mulAdd   func(c, dst, a, b *uint64, n int)
	scale, scaleAdd, reduce func(c, dst, a *uint64, w, quotient uint64, n int)
	tensor                  func(c, d0, d1, d2, a0, a1, b0, b1 *uint64, n int)
	sum                     func(c, dst *uint64, a *[]uint64, terms, n int)
	dot1, dot2              func(c, dst0, dst1 *uint64, a0, a1, b *[]uint64, terms, n int)
	digit                   func(c, dst, a *uint64, half, offset, shift, mask, bias uint64, n int)
	compress                func(c, dst, a *uint64, ratio, mask uint64, n int)
	dotPacked               func(c, dst, pairs *uint64, packed *byte, rows int)
}

type transformKernels struct{ root2, root4, branch, leaf passKernel }

type passKernel func(c, dst, src, roots, quotients *uint64, index, count, size int)

// narrowBits is the widest prime for which 4q fits a 52-bit multiplier or a double's mantissa.
const narrowBits = 50

var narrow512 = family{
	lanes:     8,
	represent: factor52,
	forward: transformKernels{
		root2:  forwardRoot2IFMA,
		root4:  forwardRoot4IFMA,
		branch: forwardBranchIFMA,
		leaf:   forwardLeafIFMA,
	},
	inverse: transformKernels{
		root2:  inverseRoot2IFMA,
		root4:  inverseRoot4IFMA,
		branch: inverseBranchIFMA,
		leaf:   inverseLeafIFMA,
	},
	add:       addAVX512,
	sub:       subAVX512,
	sum:       sumAVX512,
	digit:     digitAVX512,
	compress:  compressAVX512,
	reduce:    scaleWideAVX512,
	mul:       mulIFMA,
	mulAdd:    mulAddIFMA,
	scale:     scaleIFMA,
	scaleAdd:  scaleAddIFMA,
	tensor:    tensorIFMA,
	dot1:      dot1IFMA,
	dot2:      dot2IFMA,
	dotPacked: dotPackedIFMA,
}

var narrow256 = family{
	lanes:     4,
	represent: factorFloat,
	forward: transformKernels{
		root2:  forwardRoot2FMA,
		root4:  forwardRoot4FMA,
		branch: forwardBranchFMA,
		leaf:   forwardLeafFMA,
	},
	inverse: transformKernels{
		root2:  inverseRoot2FMA,
		root4:  inverseRoot4FMA,
		branch: inverseBranchFMA,
		leaf:   inverseLeafFMA,
	},
	add:       addAVX2,
	sub:       subAVX2,
	sum:       sumAVX2,
	digit:     digitAVX2,
	compress:  compressAVX2,
	reduce:    scaleWideAVX2,
	mul:       mulFMA,
	mulAdd:    mulAddFMA,
	scale:     scaleFMA,
	scaleAdd:  scaleAddFMA,
	tensor:    tensorFMA,
	dot1:      dot1FMA,
	dot2:      dot2FMA,
	dotPacked: dotPackedFMA,
}

var wide512 = family{
	lanes:     8,
	represent: factor64,
	forward: transformKernels{
		root2:  forwardRoot2WideAVX512,
		root4:  forwardRoot4WideAVX512,
		branch: forwardBranchWideAVX512,
		leaf:   forwardLeafWideAVX512,
	},
	inverse: transformKernels{
		root2:  inverseRoot2WideAVX512,
		root4:  inverseRoot4WideAVX512,
		branch: inverseBranchWideAVX512,
		leaf:   inverseLeafWideAVX512,
	},
	add:      addAVX512,
	sub:      subAVX512,
	sum:      sumAVX512,
	digit:    digitAVX512,
	compress: compressAVX512,
	reduce:   scaleWideAVX512,
	mul:      mulWideAVX512,
	mulAdd:   mulAddWideAVX512,
	scale:    scaleWideAVX512,
	scaleAdd: scaleAddWideAVX512,
	tensor:   tensorWideAVX512,
	dot1:     dot1WideAVX512,
	dot2:     dot2WideAVX512,
}

var wide256 = family{
	lanes:     4,
	represent: factor64,
	forward: transformKernels{
		root2:  forwardRoot2WideAVX2,
		root4:  forwardRoot4WideAVX2,
		branch: forwardBranchWideAVX2,
		leaf:   forwardLeafWideAVX2,
	},
	inverse: transformKernels{
		root2:  inverseRoot2WideAVX2,
		root4:  inverseRoot4WideAVX2,
		branch: inverseBranchWideAVX2,
		leaf:   inverseLeafWideAVX2,
	},
	add:      addAVX2,
	sub:      subAVX2,
	sum:      sumAVX2,
	digit:    digitAVX2,
	compress: compressAVX2,
	reduce:   scaleWideAVX2,
	mul:      mulWideAVX2,
	mulAdd:   mulAddWideAVX2,
	scale:    scaleWideAVX2,
	scaleAdd: scaleAddWideAVX2,
	tensor:   tensorWideAVX2,
	dot1:     dot1WideAVX2,
	dot2:     dot2WideAVX2,
}

func factor64(_ *modulus, f factor) factor { return f }
func factor52(_ *modulus, f factor) factor { return factor{f.w, f.quotient >> 12} }

func factorFloat(m *modulus, f factor) factor {
	return factor{w: math.Float64bits(float64(m.Centered(f.w)))}
}

// An engine is a family with its tables for one ring.
type engine struct {
	*family
	c                          *uint64 // the constants
	forwardRoots, inverseRoots rootTable
}

type rootTable struct{ roots, quotients []uint64 }

// vectorTables has an engine for each supported level but the generic one.
type vectorTables [simd.IFMA + 1]*engine

func (r *Ring) prepareVector() {
	families := map[simd.Level]*family{simd.AVX2: &narrow256, simd.IFMA: &narrow512}
	if r.Bits() > narrowBits {
		families = map[simd.Level]*family{simd.AVX2: &wide256, simd.IFMA: &wide512}
	}
	constants := r.constants()
	forward := r.factors(r.sub.RootsForward)
	inverse := r.factors(r.sub.RootsBackward)
	// The inverse kernels find 1/N in place 0, and folded into place 1.
	scale := r.plain(r.sub.NInv)
	inverse[0] = r.factor(scale)
	inverse[1] = r.factor(r.Product(inverse[1].w, scale))

	for level, f := range families {
		if !level.Supported() {
			continue
		}
		r.vector[level] = &engine{
			family:       f,
			c:            &constants[0],
			forwardRoots: r.rootTable(f, forward),
			inverseRoots: r.rootTable(f, inverse),
		}
	}
}

// factors converts one of lattigo's tables of roots.
func (r *Ring) factors(roots []uint64) []factor {
	table := make([]factor, len(roots))
	for i, root := range roots {
		table[i] = r.factor(r.plain(root))
	}
	return table
}

func (r *Ring) rootTable(f *family, factors []factor) rootTable {
	t := rootTable{roots: r.NewPoly(), quotients: r.NewPoly()}
	for i, w := range factors {
		w = f.represent(&r.modulus, w)
		t.roots[i], t.quotients[i] = w.w, w.quotient
	}
	return t
}

// constants returns the list of constants in _asm/machine.go, each repeated to fill a vector.
func (r *Ring) constants() []uint64 {
	q := r.q
	shift := uint64(r.Bits() - 1)
	barrett, _ := bits.Div64(1<<shift, 0, q) // ⌊2^(shift+64) / q⌋
	limb := r.factor(1 << 52 % q)
	limb2 := r.factor(r.Product(limb.w, limb.w))
	values := []uint64{
		q,                                    // cQ
		2 * q,                                // cTwoQ
		4 * q,                                // cFourQ
		shift,                                // cShift
		64 - shift,                           // cCoShift
		barrett,                              // cBarrett
		r.one.quotient,                       // cReciprocal
		1<<32 - 1,                            // cLow32
		1<<52 - 1,                            // cLow52
		1<<52 - q,                            // cNegQ52
		52 - shift,                           // cCoShift52
		barrett >> 12,                        // cBarrett52
		r.one.quotient >> 12,                 // cReciprocal52
		limb.w,                               // cLimb
		limb.quotient >> 12,                  // cLimbQuotient
		limb2.w,                              // cLimb2
		limb2.quotient >> 12,                 // cLimb2Quotient
		math.Float64bits(float64(q)),         // cFloatQ
		math.Float64bits(1 / float64(q)),     // cFloatInverse
		math.Float64bits(3 << 51),            // cFloatRound
		math.Float64bits(1 << 52),            // cFloatUnit
		math.Float64bits(1<<52 + float64(q)), // cFloatUnitQ
	}

	table := Aligned(8 * len(values))
	for i := range table {
		table[i] = values[i/8]
	}
	return table
}
