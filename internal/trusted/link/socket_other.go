//go:build !unix

package link

import (
	"errors"
	"os"
)

// Pair needs Unix sockets.
func Pair() (ours, theirs *os.File, err error) {
	return nil, nil, errors.New("an Argos server runs only on Linux")
}

// Inherit opens a socket that the parent process passed down.
func Inherit(fd int) *os.File { return os.NewFile(uintptr(fd), "link") }
