// Package offheap allocates large buffers outside Go's heap. Pair each [Alloc] with a [Free].
//
// The collector lets the heap grow to twice what is live, so a preprocessed dataset on the heap
// would double a server's memory. Off it, the memory also returns to the system as soon as it is
// freed, and too large a request is an error instead of a crash.
package offheap

import (
	"fmt"
	"unsafe"
)

// Alloc returns size zero bytes that start on a cache line. They must be passed to [Free].
func Alloc(size int) ([]byte, error) {
	if size == 0 {
		return nil, nil
	}
	b, err := alloc(size)
	if err != nil {
		return nil, fmt.Errorf("cannot allocate %d MiB: %w", size>>20, err)
	}
	return b, nil
}

// Free releases a whole result of [Alloc]. Any later use of it crashes the process.
func Free(b []byte) {
	if cap(b) > 0 {
		free(b[:cap(b)])
	}
}

// Words views a result of [Alloc] as 64-bit words.
func Words(b []byte) []uint64 {
	return unsafe.Slice((*uint64)(unsafe.Pointer(unsafe.SliceData(b))), len(b)/8)
}
