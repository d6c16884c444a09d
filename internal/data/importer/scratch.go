package importer

import (
	"os"

	"github.com/argos/argos/internal/base/atomicfile"
)

// A Scratch is a temporary file that only its owner can read. Where the system
// allows, it has no name, so that even a crash leaves nothing of a private set.
type Scratch struct {
	*os.File
	named bool
}

// NewScratch creates a temporary file in dir.
func NewScratch(dir string) (*Scratch, error) {
	f, err := os.CreateTemp(dir, atomicfile.TempPattern)
	if err != nil {
		return nil, err
	}
	removeErr := os.Remove(f.Name())
	return &Scratch{File: f, named: removeErr != nil}, nil
}

// Close deletes the file.
func (s *Scratch) Close() error {
	if s.named {
		defer os.Remove(s.Name())
	}
	return s.File.Close()
}
