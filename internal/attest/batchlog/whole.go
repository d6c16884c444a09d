package batchlog

import (
	"errors"
	"io"
	"math"
	"os"
)

// A whole is a log's files, joined oldest first.
type whole struct {
	io.Reader
	files []*os.File
}

// OpenWhole opens a log for [NewReader]. If it has been rotated, the reading starts
// with the earlier files that lie beside it and run up to it.
func OpenWhole(path string) (io.ReadCloser, error) {
	newest, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	w := &whole{files: []*os.File{newest}}
	if err := w.join(newest); err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

func (w *whole) join(newest *os.File) error {
	earlier, err := filesBefore(newest)
	if err != nil {
		return err
	}
	var parts []io.Reader
	for _, f := range earlier {
		file, err := os.Open(f.path)
		if err != nil {
			return err
		}
		w.files = append(w.files, file)
		parts = append(parts, file)
	}
	w.Reader = io.MultiReader(append(parts, newest)...)
	return nil
}

// filesBefore does not move the file's offset. It finds none before a pipe.
func filesBefore(newest *os.File) ([]archived, error) {
	r := NewReader(io.NewSectionReader(newest, 0, math.MaxInt64))
	_, _ = r.nextRecord() // for the position before it; a fault comes again in the reading
	if r.first.next == 0 {
		return nil, nil
	}
	return newArchive(newest.Name()).leadingTo(r.first)
}

func (w *whole) Close() error {
	var failures []error
	for _, file := range w.files {
		failures = append(failures, file.Close())
	}
	return errors.Join(failures...)
}
