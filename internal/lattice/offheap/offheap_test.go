package offheap

import (
	"slices"
	"testing"
)

func TestAllocIsZeroAndWritable(t *testing.T) {
	for _, size := range []int{0, 8, 3<<20 + 8} {
		b, err := Alloc(size)
		if err != nil || len(b) != size || slices.ContainsFunc(b, func(x byte) bool { return x != 0 }) {
			t.Fatalf("%d bytes: got %d, %v", size, len(b), err)
		}
		words := Words(b)
		if size > 0 {
			words[len(words)-1] = 1<<64 - 1
			if b[size-1] != 0xFF {
				t.Error("the words are not a view of the bytes")
			}
		}
		Free(b)
	}
}
