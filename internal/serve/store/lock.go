package store

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"

	"github.com/argos/argos/internal/base/filelock"
)

// ErrInUse means that [Lock] has been taken already.
var ErrInUse = errors.New("another server is using the state folder")

// Lock makes the state folder and keeps other servers out of it until the lock
// is closed or the process ends.
func Lock(stateDir string) (io.Closer, error) {
	if runtime.GOOS != "linux" {
		return nil, errors.New("an Argos server runs only on Linux")
	}
	if err := os.MkdirAll(stateDir, 0o700); err != nil {
		return nil, err
	}
	lock, err := filelock.TryFile(filepath.Join(stateDir, "lock"))
	if errors.Is(err, filelock.ErrHeld) {
		return nil, fmt.Errorf("%w %s", ErrInUse, stateDir)
	}
	return lock, err
}
