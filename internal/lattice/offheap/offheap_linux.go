package offheap

import "golang.org/x/sys/unix"

func alloc(size int) ([]byte, error) {
	b, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return nil, err
	}
	_ = unix.Madvise(b, unix.MADV_HUGEPAGE) // only a hint: without huge pages scans are slower
	return b, nil
}

func free(b []byte) {
	if err := unix.Munmap(b); err != nil {
		panic("offheap: " + err.Error())
	}
}
