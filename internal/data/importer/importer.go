// Package importer turns a user's file into a dataset file. Fill in a [Job], and
// call the method for the kind of dataset. It runs outside the enclave, which
// checks the result again.
//
// Keyed rows, sets and binary records stream through a fixed amount of memory.
// A table of numbers, and a list of networks or domains, is held whole.
package importer

import (
	"errors"
	"fmt"
	"io"

	"github.com/argos/argos/internal/data/dataset"
)

// maxText is the most bytes in a row or a binary record.
const maxText = 64 << 10

// Faults that an option settles. Errors wrap them.
var (
	ErrRecordSize    = fmt.Errorf("the size of a record must be from 1 to %d bytes", maxText)
	ErrPartialRecord = errors.New("it ends inside a record")
	ErrInexact       = errors.New("has too many digits to hold exactly")
	ErrBadColumns    = errors.New("its columns cannot be stored")
	ErrLongRow       = errors.New("the limit is 64 KiB")
	ErrBadDuplicates = errors.New("want error, first, last or all")
)

// A Job is what every import has in common.
type Job struct {
	Source io.Reader
	// Name is the source's path, or "-".
	Name string
	// Size is the source's length, or -1 if unknown.
	Size int64
	// Output gets the dataset, and TempDir up to as many bytes again for a while.
	Output  io.WriterAt
	TempDir string
	// Progress, if set, is told now and then how far a stage is. The total may
	// be -1. An error from it ends the import.
	Progress func(stage string, done, total int64) error
	// ChooseScheme, if set, picks the scheme of a dataset for private lookup.
	ChooseScheme dataset.SchemeChooser

	runSize int   // of the sorter, or 0 for the default
	read    int64 // bytes taken from Source
}

// Read counts the bytes that are taken from the source.
func (j *Job) Read(p []byte) (int, error) {
	n, readErr := j.Source.Read(p)
	j.read += int64(n)
	if err := j.report("reading", j.read, j.Size); err != nil {
		return n, err
	}
	return n, readErr
}

func (j *Job) report(stage string, done, total int64) error {
	if j.Progress == nil {
		return nil
	}
	return j.Progress(stage, done, total)
}

// newWriter starts a dataset whose columns come from the source.
func (j *Job) newWriter(h dataset.Header, salt dataset.Salt) (*dataset.Writer, error) {
	w, err := dataset.NewWriter(j.Output, h, salt)
	if errors.Is(err, dataset.ErrInvalid) {
		return nil, fmt.Errorf("%s: %w: %w", j.Name, ErrBadColumns, err)
	}
	if err != nil {
		return nil, err
	}
	w.ChooseScheme = j.ChooseScheme
	return w, nil
}
