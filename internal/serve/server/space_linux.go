package server

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// minSpace is about what a file system has left when it starts to refuse small writes.
const minSpace = 32 << 10

var errDiskFull = errors.New("the server's disk is full")

// checkSpace finds a full disk before a write does. It passes one that gives no figures.
func checkSpace(dir string) error {
	var disk unix.Statfs_t
	if err := unix.Statfs(dir, &disk); err != nil || disk.Blocks == 0 {
		return nil
	}
	blocks := disk.Bavail
	if os.Geteuid() == 0 {
		blocks = disk.Bfree // with those that are reserved for root
	}
	if blocks*uint64(disk.Bsize) < minSpace {
		return errDiskFull
	}
	return nil
}
