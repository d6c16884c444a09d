// Package importer turns a user's file into a dataset file. It runs outside the
// enclave, which checks the result again.
//
// Keyed rows, sets and binary records stream through a fixed amount of memory.
// A table of numbers is held whole.
package importer

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/argos/argos/internal/base/atomicfile"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/table"
)

// A Job is what every import has in common.
type Job struct {
	Source io.Reader
	// Name is the source's path, or "-". Size is its length, or -1 if unknown.
	Name string
	Size int64
	// Output gets the dataset, and TempDir up to as many bytes again for a while.
	Output  io.WriterAt
	TempDir string
	// Progress, if set, is told now and then how far a stage is. The total may
	// be -1. An error from it ends the import.
	Progress func(stage string, done, total int64) error

	runSize int
	read    int64
}

// Read counts the bytes that are taken from the source.
func (j *Job) Read(p []byte) (int, error) {
	n, err := j.Source.Read(p)
	j.read += int64(n)
	return n, cmp.Or(j.report("reading", j.read, j.Size), err)
}

func (j *Job) report(stage string, done, total int64) error {
	if j.Progress == nil {
		return nil
	}
	return j.Progress(stage, done, total)
}

// Indexed imports binary records of one size.
func (j *Job) Indexed(recordSize int) (*dataset.State, error) {
	if recordSize < 1 || recordSize > maxText {
		return nil, fmt.Errorf("--record-size must be from 1 to %d bytes", maxText)
	}
	if j.Size < 0 { // the number of records decides their buckets
		spool, err := NewScratch(j.TempDir)
		if err != nil {
			return nil, err
		}
		defer spool.Close()
		if j.Size, err = io.Copy(spool, j); err != nil {
			return nil, err
		}
		j.Source, j.read = io.NewSectionReader(spool, 0, j.Size), 0
	}
	count := j.Size / int64(recordSize)
	if extra := j.Size % int64(recordSize); extra != 0 {
		return nil, fmt.Errorf("%s holds %d records of %d bytes and %d bytes more: check --record-size, and that the file is whole",
			j.Name, count, recordSize, extra)
	}
	w, err := dataset.NewWriter(j.Output, dataset.Header{Kind: dataset.Indexed, Records: uint64(count), MaxValue: uint32(recordSize)}, dataset.Salt{})
	if err != nil {
		return nil, err
	}
	source, value := bufio.NewReaderSize(j, 1<<20), make([]byte, recordSize)
	for range count {
		if _, err := io.ReadFull(source, value); err != nil {
			return nil, fmt.Errorf("reading %s: %w", j.Name, err)
		}
		if err := w.Add(dataset.Record{Value: value}); err != nil {
			return nil, err
		}
	}
	if _, err := source.ReadByte(); err == nil {
		return nil, fmt.Errorf("%s grew while it was being read", j.Name)
	}
	return w.Close()
}

// TableOptions say how to import a table of numbers.
type TableOptions struct {
	Table       table.Options
	SkipMissing bool
	// Round keeps at most Places decimal places. Without it, every number must
	// fit exactly.
	Round  bool
	Places int
}

// Table imports numbers. Each column's range and scale come from its values.
func (j *Job) Table(o TableOptions) (*dataset.State, error) {
	r, err := table.NewReader(j, j.Name, o.Table)
	if err != nil {
		return nil, err
	}
	columns, err := r.Selected()
	if err != nil {
		return nil, err
	}
	numbers, err := r.Numbers(columns, o.SkipMissing)
	if err != nil {
		return nil, err
	}
	if len(numbers.Lines) == 0 {
		return nil, fmt.Errorf("%s has no rows of numbers", r.Name)
	}
	if len(numbers.Skipped) > 0 {
		r.Warnf(r.Line(), "rows left out for a missing value: %d; later rows move up", len(numbers.Skipped))
	}
	h := dataset.Header{Kind: dataset.Table, Records: uint64(len(numbers.Lines)), MaxValue: uint32(8 * len(columns))}
	for i := range numbers.Columns {
		c := &numbers.Columns[i]
		if o.Round && o.Places < c.Scale {
			c.Rescale(o.Places)
		} else if c.Rounded {
			return nil, fmt.Errorf("%s: column %q has too many digits to hold exactly: use --round, with fewer than %d places", r.Name, c.Name, c.Scale)
		}
		h.Columns = append(h.Columns, dataset.Column{Name: c.Name, Scale: uint8(c.Scale), Min: c.Min, Max: c.Max})
	}
	w, err := j.newWriter(h, dataset.Salt{})
	if err != nil {
		return nil, err
	}
	row := make([]int64, len(columns))
	var value []byte
	for i := range numbers.Lines {
		for c := range row {
			row[c] = numbers.Columns[c].Values[i]
		}
		value = dataset.AppendNumbers(value[:0], row)
		if err := w.Add(dataset.Record{Value: value}); err != nil {
			return nil, err
		}
	}
	return w.Close()
}

func (j *Job) newWriter(h dataset.Header, salt dataset.Salt) (*dataset.Writer, error) {
	w, err := dataset.NewWriter(j.Output, h, salt)
	if errors.Is(err, dataset.ErrInvalid) {
		return nil, fmt.Errorf("%s gives an %w; rename columns in the file, or choose them with --columns", j.Name, err)
	}
	return w, err
}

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
	return &Scratch{f, os.Remove(f.Name()) != nil}, nil
}

// Close deletes the file.
func (s *Scratch) Close() error {
	if s.named {
		defer os.Remove(s.Name())
	}
	return s.File.Close()
}
