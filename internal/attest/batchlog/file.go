package batchlog

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/argos/argos/internal/base/atomicfile"
	"github.com/argos/argos/transcript"
)

// nextSuffix marks the file that is about to take the log's name.
const nextSuffix = ".next"

// Options are the settings of a [File].
type Options struct {
	// RotateAt is the size from which the next batch begins a new file, or 0 for never.
	RotateAt int64
	// Keep is how many earlier files stay after a rotation, or 0 for all.
	Keep int
	// Warn, if set, is told of faults that the log goes on after.
	Warn func(text string)
}

// A File is a Log on disk, whose Append is durable on return. Rotation keeps the
// log's id and its numbering, so pages run on from the earlier files into this one.
type File struct {
	path    string
	options Options
	archive *archive

	writing  sync.Mutex // guards store.write and unplaced; taken before mu
	unplaced bool       // the store still has the name with nextSuffix

	mu      sync.RWMutex
	waiting *group // appends that will share the next sync
	store   *store
	current segment // the store's durable batches
}

// A group is the appends that share one write and one sync.
type group struct {
	records [][]byte
	done    bool
	err     error
}

// Open opens or creates the log at path, reading its newest file through once. It
// moves an unfinished or damaged end to a file of its own, and refuses a log that is
// damaged elsewhere or open in another process. A whole log needs no free space.
func Open(path string, o Options) (*File, error) {
	if o.Warn == nil {
		o.Warn = func(string) {}
	}
	if err := finishRotation(path); err != nil {
		return nil, err
	}
	f := &File{path: path, options: o, archive: newArchive(path), waiting: new(group)}
	store, r, err := openStore(path, f.current.add)
	if err != nil {
		return nil, err
	}
	if r.positions > 1 || len(r.notes) > 0 {
		store.close()
		return nil, fmt.Errorf("%s is an auditor's mirror, not a server's log", path)
	}
	if store.warning != "" {
		o.Warn(store.warning)
	}

	f.store = store
	f.current.first = r.first
	if r.positions == 0 {
		f.current.first = newPosition()
	}
	if f.current.count == 0 && f.current.first.next > 0 {
		// The position links this file to the earlier ones. If it cannot be written back now, the next batch does it.
		_ = store.write(f.current.first.header())
	}
	return f, nil
}

// finishRotation completes a rotation that a crash stopped between its two renames.
func finishRotation(path string) error {
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.Rename(path+nextSuffix, path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Append implements Log. Concurrent calls share a sync.
func (f *File) Append(batch transcript.Batch) error {
	record, err := batchRecord(batch)
	if err != nil {
		return err
	}
	f.mu.Lock()
	mine := f.waiting
	mine.records = append(mine.records, record)
	f.mu.Unlock()

	f.writing.Lock()
	defer f.writing.Unlock()
	if mine.done { // another append of the group committed it
		return mine.err
	}
	f.mu.Lock()
	f.waiting = new(group)
	f.mu.Unlock()
	mine.err = f.commit(mine.records)
	mine.done = true
	return mine.err
}

func (f *File) commit(records [][]byte) error {
	if err := f.rotateIfDue(); err != nil {
		return fmt.Errorf("rotating the batch log: %w", err)
	}
	var header []byte
	if f.store.size == 0 {
		header = f.current.first.header()
	}
	offset := f.store.size + int64(len(header))
	if err := f.store.write(append(header, slices.Concat(records...)...)); err != nil {
		return fmt.Errorf("appending to the batch log: %w", err)
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	for _, record := range records {
		f.current.add(record, offset)
		offset += int64(len(record))
	}
	return nil
}

// rotateIfDue goes on from where a failed rotation stopped. No batch is written
// to a new file before its name is durable.
func (f *File) rotateIfDue() error {
	if at := f.options.RotateAt; at > 0 && f.current.count > 0 && f.store.size >= at {
		if err := f.beginNext(); err != nil {
			return err
		}
	}
	if !f.unplaced {
		return nil
	}

	if err := finishRotation(f.path); err != nil {
		return err
	}
	if err := atomicfile.SyncDir(filepath.Dir(f.path)); err != nil {
		return err
	}
	f.unplaced = false

	if f.options.Keep > 0 {
		if err := f.archive.prune(f.current.first, f.options.Keep); err != nil {
			f.options.Warn("cannot delete an earlier file of the batch log: " + err.Error())
		}
	}
	return nil
}

// beginNext makes a file that continues the log, and then moves the present one to the
// archive. A crash before the move leaves a file with no batch, which the next rotation replaces.
func (f *File) beginNext() error {
	end := f.current.end()
	next, err := createStore(f.path+nextSuffix, end.header())
	if err != nil {
		return err
	}
	if err := f.archiveCurrent(); err != nil {
		next.close()
		os.Remove(f.path + nextSuffix)
		return err
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	f.store.close() // it is synced
	f.store = next
	f.current = segment{first: end}
	f.unplaced = true
	return nil
}

func (f *File) archiveCurrent() error {
	if err := f.store.dropFailedWrite(); err != nil {
		return err
	}
	err := os.Rename(f.path, f.archive.pathFor(&f.current, time.Now()))
	if errors.Is(err, fs.ErrNotExist) {
		return nil // the operator has moved it already
	}
	return err
}

// Page implements Log.
func (f *File) Page(from uint64) ([]byte, error) {
	f.mu.RLock()
	first := f.current.first
	end := f.current.end()
	f.mu.RUnlock()

	from = min(from, end.next)
	if from < first.next {
		earlier, err := f.archive.leadingTo(first)
		if err != nil {
			return nil, err
		}
		oldest := first.next
		if len(earlier) > 0 {
			oldest = earlier[0].first
		}
		from = max(from, oldest)
	}

	page := position{end.id, from}.header()
	stop := min(end.next, from+PageBatches)
	for from < stop {
		records, err := f.read(from, int(stop-from))
		if err != nil {
			return nil, err
		}
		page = append(page, slices.Concat(records...)...)
		from += uint64(len(records))
	}
	return page, nil
}

// read is [segment.read] for whichever file holds that batch.
func (f *File) read(from uint64, limit int) ([][]byte, error) {
	f.mu.RLock()
	first := f.current.first
	if from >= first.next {
		defer f.mu.RUnlock()
		return f.current.read(f.store.file, from, limit)
	}
	f.mu.RUnlock()

	earlier, err := f.archive.leadingTo(first)
	if err != nil {
		return nil, err
	}
	for _, file := range earlier {
		if file.first <= from && from <= file.last {
			return f.archive.read(file, position{first.id, from}, limit)
		}
	}
	return nil, fmt.Errorf("the file with batch %d was removed while it was being read", from)
}

// Close implements Log.
func (f *File) Close() error {
	f.writing.Lock()
	defer f.writing.Unlock()
	return f.store.close()
}
