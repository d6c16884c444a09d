// Command _asm generates package lattice's assembly. Run it with go generate there.
//
// Each kernel is written once, over a [field] that supplies the modular arithmetic for one
// instruction set and range of primes.
package main

import (
	. "github.com/mmcloughlin/avo/build"
)

func main() {
	ConstraintExpr("amd64,!purego")
	avx2 := &machine{name: "AVX2", lanes: 4}
	avx512 := &machine{name: "AVX512", lanes: 8}
	for _, m := range []*machine{avx2, avx512} {
		addKernels(m)
		sumKernel(m)
		digitKernel(m)
		compressKernel(m)
	}
	ifma, fma := newIFMA(avx512), newFMA(avx2)
	for _, f := range []field{ifma, fma, newWide(avx512), newWide(avx2)} {
		transformKernels(f)
		productKernels(f)
		dotKernel(f, 1)
		dotKernel(f, 2)
	}
	packedDotKernel(ifma)
	packedDotKernelFMA(fma)
	permuteKernel(avx512)
	packKernel(avx512)
	unpackKernel(avx512)
	Generate()
}
