package scheme

import "unsafe"

// A patch is 32 lines of 32 cells, in words of four. Each of its lines is one cache line of a square.
type patch [patchSide][patchSide / 4]uint64

const patchSide = 32

// patches is a square, by line and then by the patch that it crosses.
type patches [N][N / patchSide][patchSide / 4]uint64

// transpose swaps a square's lines and columns in place. The lines of a patch compete for one set of
// the cache, so each patch is copied out whole before it is turned.
func transpose(s *square[int16]) {
	lines := (*patches)(unsafe.Pointer(s))
	var upper, lower, turned patch
	for i := range N / patchSide {
		for j := i; j < N/patchSide; j++ {
			lines.load(&upper, i, j)
			lines.load(&lower, j, i)
			upper.transposeTo(&turned)
			lines.store(&turned, j, i)
			lower.transposeTo(&turned)
			lines.store(&turned, i, j)
		}
	}
}

func (s *patches) load(p *patch, i, j int) {
	for line := range p {
		p[line] = s[i*patchSide+line][j]
	}
}

func (s *patches) store(p *patch, i, j int) {
	for line := range p {
		s[i*patchSide+line][j] = p[line]
	}
}

// transposeTo turns four words of four cells at a time.
func (p *patch) transposeTo(dst *patch) {
	const evenCells, lowHalf = 0x0000ffff0000ffff, 0x00000000ffffffff
	for i := range patchSide / 4 {
		for j := range patchSide / 4 {
			a, b := swapBits(p[4*i][j], p[4*i+1][j], 16, evenCells)
			c, d := swapBits(p[4*i+2][j], p[4*i+3][j], 16, evenCells)
			dst[4*j][i], dst[4*j+2][i] = swapBits(a, c, 32, lowHalf)
			dst[4*j+1][i], dst[4*j+3][i] = swapBits(b, d, 32, lowHalf)
		}
	}
}

// swapBits exchanges the bits of y under mask with those of x under mask<<shift.
func swapBits(x, y uint64, shift int, mask uint64) (uint64, uint64) {
	differ := (x>>shift ^ y) & mask
	return x ^ differ<<shift, y ^ differ
}
