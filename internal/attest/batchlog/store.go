package batchlog

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/argos/argos/internal/base/atomicfile"
	"github.com/argos/argos/internal/base/filelock"
)

// A store is a locked log file that only ever ends at a whole record.
type store struct {
	file interface {
		io.ReaderAt
		io.WriterAt
		io.Closer
		Truncate(size int64) error
		Sync() error
	}
	lock  io.Closer
	size  int64
	dirty bool // a failed write may have left bytes past size
}

// openStore calls visit with each batch record and its offset, and returns the
// spent reader. It removes what a crash left of an append.
func openStore(path string, visit func(record []byte, offset int64)) (_ *store, _ *Reader, err error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o644)
	if err != nil {
		return nil, nil, err
	}
	defer func() {
		if err != nil {
			file.Close()
			err = fmt.Errorf("%s: %w", path, err)
		}
	}()
	lock, err := filelock.TryFile(path)
	if err != nil {
		return nil, nil, fmt.Errorf("another process is writing it: %w", err)
	}
	defer func() {
		if err != nil {
			lock.Close()
		}
	}()
	if err := atomicfile.SyncDir(filepath.Dir(path)); err != nil {
		return nil, nil, err
	}

	r := NewReader(file)
	record, err := r.nextRecord()
	for ; err == nil; record, err = r.nextRecord() {
		visit(record, r.offset-int64(len(record)))
	}
	switch {
	case r.joined:
		return nil, nil, errors.New("it is several logs joined together, which can be read but not continued")
	case errors.Is(err, ErrDamaged) && r.recordFollows():
		return nil, nil, fmt.Errorf("%w, and batches follow; move the file aside to begin a new log", err)
	case errors.Is(err, io.EOF), errors.Is(err, ErrTorn), errors.Is(err, ErrDamaged):
		return &store{file: file, lock: lock, size: r.kept}, r, file.Truncate(r.kept)
	}
	return nil, nil, err
}

func (s *store) close() error { return errors.Join(s.file.Close(), s.lock.Close()) }

// recordFollows tells damage in the middle of a log, where cutting would lose
// acknowledged batches, from the garbage that a power cut leaves at its end.
func (r *Reader) recordFollows() bool {
	for {
		ahead, err := r.in.Peek(maxRecord)
		if err != nil && !errors.Is(err, io.EOF) {
			return true
		}
		if len(ahead) == 0 {
			return false
		}
		if _, err := cutRecord(ahead); err == nil {
			return true
		}
		r.skip(1)
	}
}

// write makes data durable at the end of the file. After an error the store is
// as it was, and a later write may succeed.
func (s *store) write(data []byte) error {
	if s.dirty {
		if err := s.file.Truncate(s.size); err != nil {
			return err
		}
	}
	_, err := s.file.WriteAt(data, s.size)
	if err == nil {
		err = s.file.Sync()
	}
	if err != nil {
		s.dirty = s.file.Truncate(s.size) != nil
		return err
	}
	s.size, s.dirty = s.size+int64(len(data)), false
	return nil
}
