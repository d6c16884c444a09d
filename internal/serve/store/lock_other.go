//go:build !linux

package store

import (
	"errors"
	"os"
)

// Lock is the first step of serving, which needs Linux.
func Lock(string) (*os.File, error) {
	return nil, errors.New("an Argos server runs only on Linux")
}
