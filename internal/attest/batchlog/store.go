package batchlog

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"time"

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
	lock    io.Closer
	size    int64
	dirty   bool   // a failed write may have left bytes past size
	warning string // says what became of an end that could not be read, if there was one
}

// openStore calls visit with each batch record and its offset, and returns the
// spent reader. It sets aside an end that cannot be read.
func openStore(path string, visit func(record []byte, offset int64)) (*store, *Reader, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o644)
	if err != nil {
		return nil, nil, err
	}
	lock, err := filelock.TryFile(path)
	if err != nil {
		file.Close()
		return nil, nil, fmt.Errorf("%s: another process is writing it: %w", path, err)
	}

	s := &store{file: file, lock: lock}
	r := NewReader(file)
	if err := s.recoverEnd(path, r, visit); err != nil {
		s.close()
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	return s, r, nil
}

// recoverEnd reads the file through, and cuts it after the last record to keep.
func (s *store) recoverEnd(path string, r *Reader, visit func(record []byte, offset int64)) error {
	// The file may be new, and its name must last as long as its batches.
	if err := atomicfile.SyncDir(filepath.Dir(path)); err != nil {
		return err
	}

	err := visitAll(r, visit)
	switch {
	case r.joined:
		return errors.New("it is several logs joined together, which can be read but not continued")
	case errors.Is(err, ErrDamaged) && r.recordFollows():
		return fmt.Errorf("%w, and batches follow; move the file aside to begin a new log", err)
	case errors.Is(err, ErrTorn), errors.Is(err, ErrDamaged):
		if err := s.setAside(path, r.kept, err); err != nil {
			return err
		}
	case !errors.Is(err, io.EOF):
		return err
	}
	s.size = r.kept
	return s.file.Truncate(s.size)
}

// setAside copies the file's end, from an offset, to a new file. What a crash left of an
// append cannot be told from an acknowledged batch that has since been damaged.
func (s *store) setAside(path string, from int64, cause error) error {
	aside := fmt.Sprintf("%s.damaged-%s-%.4s", path, time.Now().UTC().Format(timeInName), rand.Text())
	var size int64
	err := atomicfile.Write(aside, 0o644, func(w io.Writer) (err error) {
		size, err = io.Copy(w, io.NewSectionReader(s.file, from, math.MaxInt64-from))
		return err
	})
	if err != nil {
		return fmt.Errorf("%w, and its end cannot be set aside: %w", cause, err)
	}
	s.warning = fmt.Sprintf("%s: %v, so its last %d bytes were moved to %s; "+
		"unless a crash interrupted a write, they held a batch that the log now lacks", path, cause, size, aside)
	return nil
}

// createStore replaces whatever is at path with a log that has only its header.
func createStore(path string, header []byte) (*store, error) {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	s, _, err := openStore(path, nil)
	if err != nil {
		return nil, err
	}
	if err := s.write(header); err != nil {
		s.close()
		os.Remove(path)
		return nil, err
	}
	return s, nil
}

// visitAll returns the error that ended the reading, which is io.EOF for a whole log.
func visitAll(r *Reader, visit func(record []byte, offset int64)) error {
	for {
		record, err := r.nextRecord()
		if err != nil {
			return err
		}
		visit(record, r.offset-int64(len(record)))
	}
}

// close releases the lock even if the file fails to close.
func (s *store) close() error {
	fileErr := s.file.Close()
	lockErr := s.lock.Close()
	return errors.Join(fileErr, lockErr)
}

// write makes data durable at the end of the file. After an error the store is
// as it was, and a later write may succeed.
func (s *store) write(data []byte) error {
	if err := s.dropFailedWrite(); err != nil {
		return err
	}
	if err := s.writeAndSync(data); err != nil {
		truncateErr := s.file.Truncate(s.size)
		s.dirty = truncateErr != nil
		return err
	}
	s.size += int64(len(data))
	s.dirty = false
	return nil
}

func (s *store) dropFailedWrite() error {
	if !s.dirty {
		return nil
	}
	return s.file.Truncate(s.size)
}

func (s *store) writeAndSync(data []byte) error {
	if _, err := s.file.WriteAt(data, s.size); err != nil {
		return err
	}
	return s.file.Sync()
}
