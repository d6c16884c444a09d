//go:build !purego

package kernel

import (
	"unsafe"

	"github.com/argos/argos/internal/lattice/simd"
)

// A tileKernel multiplies a tile of neighbouring columns by one vector, or by two. Meanwhile it
// prefetches share bytes, which start ahead bytes after cells.
type tileKernel func(sums0, sums1 *uint32, vector0, vector1 *int16, cells *byte, ahead, share int)

// A family is the kernels of one instruction set.
type family struct {
	columns int              // in a tile
	kernels [2][2]tileKernel // by the bytes in a cell and the number of vectors, each less one
}

var families = map[simd.Level]*family{
	simd.AVX2: {2, [2][2]tileKernel{{tile8x1AVX2, tile8x2AVX2}, {tile16x1AVX2, tile16x2AVX2}}},
	simd.IFMA: {4, [2][2]tileKernel{{tile8x1AVX512, tile8x2AVX512}, {tile16x1AVX512, tile16x2AVX512}}},
}

// mulAddVector does a leading part of [MulAdd], and returns how many columns that was.
func mulAddVector[C Cell](sums [][]Sum, columns [][N]C, vectors []*Vector) int {
	f := families[simd.Current()]
	if f == nil || len(vectors) == 0 {
		return 0
	}
	cellSize := int(unsafe.Sizeof(C(0)))
	tileSize := f.columns * N * cellSize
	// The pairs of vectors share out the next tile, so that memory stays busy while each computes.
	share := tileSize / ((len(vectors) + 1) / 2)

	done := len(columns) - len(columns)%f.columns
	for c := 0; c < done; c += f.columns {
		cells := (*byte)(unsafe.Pointer(&columns[c]))
		for first := 0; first < len(vectors); first += 2 {
			last := min(first+1, len(vectors)-1)
			sums0, sums1 := sums[first][c:c+f.columns], sums[last][c:c+f.columns]
			kernel := f.kernels[cellSize-1][last-first]
			kernel(&sums0[0].low[0], &sums1[0].low[0], &vectors[first][0][0][0], &vectors[last][0][0][0],
				cells, tileSize+first/2*share, share)
		}
	}
	return done
}
