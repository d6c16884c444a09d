// Package filelock keeps processes from writing the same files at once. The
// locks are advisory, and end with the process.
package filelock

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/gofrs/flock"
)

// ErrHeld means that another process has the lock.
var ErrHeld = errors.New("another process holds the lock")

// TryFile locks a file, which it creates if need be, or returns [ErrHeld].
func TryFile(path string) (io.Closer, error) {
	if runtime.GOOS == "windows" {
		path += ".lock" // a lock on the file itself would keep its holder's reads out too
	}
	// NFS grants an exclusive lock only to a writer.
	lock := flock.New(path, flock.SetFlag(os.O_CREATE|os.O_RDWR), flock.SetPermissions(0o644))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, err
	}
	if !locked {
		return nil, ErrHeld
	}
	return lock, nil
}

// WaitDir waits for the lock of a folder whose files are about to be replaced. A
// lock on such a file would be lost with it. Where the file system has no locks,
// WaitDir goes on without one, and the last writer wins.
func WaitDir(dir string) (io.Closer, error) {
	if _, err := os.Stat(dir); err != nil {
		return nil, err
	}
	lock := flock.New(dir, flock.SetFlag(os.O_RDONLY))
	if runtime.GOOS == "windows" {
		lock = flock.New(filepath.Join(dir, ".argos.lock")) // Windows cannot lock a folder
	}
	for errors.Is(lock.Lock(), syscall.EINTR) {
	}
	return lock, nil // closing a lock that was not taken does nothing
}
