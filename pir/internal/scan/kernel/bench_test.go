//go:build unix

package kernel

import (
	"fmt"
	"testing"
	"unsafe"

	"github.com/argos/argos/internal/lattice/offheap"
	"github.com/argos/argos/internal/test/simdtest"
	"github.com/argos/argos/pir/internal/scan/readtest"
)

// BenchmarkMulAdd scans 256 MiB on one core, and reports that in plain reads of the same memory.
func BenchmarkMulAdd(b *testing.B) {
	const size, run = 256 << 20, 128
	memory, err := offheap.Alloc(size)
	if err != nil {
		b.Fatal(err)
	}
	defer offheap.Free(memory)
	columns := unsafe.Slice((*[N]int16)(unsafe.Pointer(&memory[0])), size/(2*N))
	yardstick := readtest.New(b, size)
	clear(memory)

	for _, count := range []int{1, 4, 8} {
		vectors := make([]*Vector, count)
		sums := make([][]Sum, count)
		for v := range vectors {
			vectors[v] = new(Vector)
			sums[v] = make([]Sum, run)
		}
		b.Run(fmt.Sprint("vectors=", count), func(b *testing.B) {
			simdtest.Each(b, func(b *testing.B) {
				yardstick.Loop(b, func() {
					for c := 0; c < len(columns); c += run {
						MulAdd(sums, columns[c:c+run], vectors)
					}
				})
			})
		})
	}
}
