// Package kernel is the inner loop of rlwe-scan/1: columns of small signed cells times vectors of
// 43-bit values, modulo 2^43. Call [MulAdd].
//
// Kernels are chosen by package simd, and all of them compute the same exact sums.
package kernel

//go:generate go run -C _asm . -out ../kernels_amd64.s -stubs ../stubs_amd64.go -pkg kernel

const (
	// N is the length of a column and of a vector.
	N = 2048
	// Bits is the width of a vector's values and of a sum.
	Bits = 43

	lowBits   = Bits - 32
	lowMask   = 1<<lowBits - 1
	groupSize = 32
)

// A Cell is what a column holds.
type Cell interface{ int8 | int16 }

// A Vector holds each value as three signed limbs, of the weights 1, 2^11 and 2^27. The limbs of a
// group of values lie together: as three long arrays they would compete for the same sets of the cache.
//
// The sums of the upper limbs may wrap at 32 bits, but that of the lowest must be exact. It lies in
// [-1023, 1024], so 64 of its products lie in [-2^31, 2^31 - 2^16]. A 32-bit lane that starts in
// [0, 2^11) therefore takes 32 steps of two products before it has to carry.
type Vector [N / groupSize][3][groupSize]int16

// Set splits N values, each taken times 2^shift and modulo 2^43.
func (v *Vector) Set(values []uint64, shift int) {
	const bias = 1<<(lowBits-1) - 1
	for i, value := range values[:N] {
		x := value<<(shift&63) + bias
		upper := x >> lowBits
		limbs, j := &v[i/groupSize], i%groupSize
		limbs[0][j] = int16(x&lowMask) - bias
		limbs[1][j] = int16(upper)
		limbs[2][j] = int16((upper + 1<<15) >> 16)
	}
}

// A Sum is a running total, spread over the lanes of a register. The zero value is zero.
type Sum struct {
	low  [16]uint32 // each below 2^11
	high [16]uint32 // of the weight 2^11
}

// Value returns the total modulo 2^43.
func (s *Sum) Value() uint64 {
	var low, high uint32
	for i := range s.low {
		low += s.low[i]
		high += s.high[i]
	}
	return (uint64(low) + uint64(high)<<lowBits) % (1 << Bits)
}

// MulAdd adds the inner product of columns[c] and vectors[v] to sums[v][c]. It reads the columns from
// memory once, however many vectors there are.
func MulAdd[C Cell](sums [][]Sum, columns [][N]C, vectors []*Vector) {
	for c := mulAddVector(sums, columns, vectors); c < len(columns); c++ {
		for v, vector := range vectors {
			mulAddGeneric(&sums[v][c], &columns[c], vector)
		}
	}
}

func mulAddGeneric[C Cell](sum *Sum, column *[N]C, vector *Vector) {
	total := int64(sum.low[0])
	for i, cell := range column {
		limbs, j := &vector[i/groupSize], i%groupSize
		value := int64(limbs[0][j]) + int64(limbs[1][j])<<lowBits + int64(limbs[2][j])<<(lowBits+16)
		total += int64(cell) * value
	}
	sum.low[0] = uint32(total & lowMask)
	sum.high[0] += uint32(total >> lowBits)
}
