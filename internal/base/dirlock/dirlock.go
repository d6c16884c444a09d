//go:build unix

// Package dirlock makes processes take turns at rewriting a folder's files. A
// lock on the file itself would be lost when it is replaced.
package dirlock

import (
	"os"
	"syscall"
)

// Lock waits for the folder's advisory lock. Where the file system has no such
// locks it goes on without, and the last writer wins.
func Lock(dir string) (unlock func(), err error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	for syscall.Flock(int(f.Fd()), syscall.LOCK_EX) == syscall.EINTR {
	}
	return func() { f.Close() }, nil
}
