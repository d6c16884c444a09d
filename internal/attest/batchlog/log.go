package batchlog

import (
	"crypto/rand"
	"fmt"
	"slices"
	"sync"

	"github.com/argos/argos/transcript"
)

const (
	// PageBatches is the least that a page holds unless it reaches the log's end.
	PageBatches = 1024
	// MaxPage bounds the bytes of a page, which has at most twice that many.
	MaxPage = PageBatches * maxRecord
)

// A Log is a server's log. It is safe for concurrent use.
type Log interface {
	// Append adds a batch. After an error the log is unchanged and still usable.
	Append(transcript.Batch) error
	// Page returns a run of batches, itself a log, from number from. It starts
	// later if those were dropped. It is empty, and names the log's end, only
	// if there are no more.
	Page(from uint64) ([]byte, error)
	Close() error
}

// EncodePage makes a page for a log that is stored elsewhere. The batches are
// those from number first, at least PageBatches of them unless the log ends.
func EncodePage(id [16]byte, first uint64, batches []transcript.Batch) ([]byte, error) {
	page := position{id, first}.header()
	for _, batch := range batches {
		record, err := batchRecord(batch)
		if err != nil {
			return nil, err
		}
		page = append(page, record...)
	}
	return page, nil
}

func newPosition() position {
	var p position
	rand.Read(p.id[:])
	return p
}

// A File is a Log on disk, whose Append is durable on return.
type File struct {
	writing sync.Mutex // guards store.write; taken before mu
	store   *store

	mu      sync.Mutex
	waiting *group   // appends that will share the next sync
	end     position // after the last durable batch
	size    int64    // where that batch ends
	pages   []int64  // offset of every PageBatches-th batch
}

// A group is the appends that share one write and one sync.
type group struct {
	records [][]byte
	done    bool
	err     error
}

// Open opens or creates the log at path, reading it through once. It drops the
// unfinished end of an append that a crash cut short, and refuses a log that is
// damaged elsewhere or open in another process. It needs no free space.
func Open(path string) (*File, error) {
	f := &File{waiting: new(group)}
	var count uint64
	store, r, err := openStore(path, func(_ []byte, offset int64) {
		if count%PageBatches == 0 {
			f.pages = append(f.pages, offset)
		}
		count++
	})
	if err != nil {
		return nil, err
	}

	end := r.keptAt
	if end.next != count || len(r.notes) > 0 {
		store.close()
		return nil, fmt.Errorf("%s is an auditor's mirror, not a server's log", path)
	}
	if count == 0 {
		end = newPosition()
	}
	f.store = store
	f.end = end
	f.size = store.size
	return f, nil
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
	var header []byte
	if f.store.size == 0 {
		header = f.end.header()
	}
	offset := f.store.size + int64(len(header))
	if err := f.store.write(append(header, slices.Concat(records...)...)); err != nil {
		return fmt.Errorf("appending to the batch log: %w", err)
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	for _, record := range records {
		if f.end.next%PageBatches == 0 {
			f.pages = append(f.pages, offset)
		}
		f.end.next++
		offset += int64(len(record))
	}
	f.size = offset
	return nil
}

// Page implements Log.
func (f *File) Page(from uint64) ([]byte, error) {
	f.mu.Lock()
	end := f.end
	stop := f.size
	pages := f.pages
	f.mu.Unlock()
	if from >= end.next {
		return end.header(), nil
	}

	// Offsets are known only for every PageBatches-th batch. So read two such
	// runs, and drop the batches before from.
	if next := from/PageBatches + 2; next < uint64(len(pages)) {
		stop = pages[next]
	}
	start := pages[from/PageBatches]
	data := make([]byte, stop-start)
	if _, err := f.store.file.ReadAt(data, start); err != nil {
		return nil, fmt.Errorf("reading the batch log: %w", err)
	}
	for range from % PageBatches {
		record, err := cutRecord(data)
		if err != nil {
			return nil, err
		}
		data = data[len(record):]
	}
	return append(position{end.id, from}.header(), data...), nil
}

// Close implements Log.
func (f *File) Close() error {
	f.writing.Lock()
	defer f.writing.Unlock()
	return f.store.close()
}

// A Memory is a Log that keeps only the newest batches, until the process ends.
type Memory struct {
	mu      sync.Mutex
	first   position
	records [][]byte
	room    int
}

// NewMemory returns a log that holds about maxBytes. A batch takes some 750 bytes.
func NewMemory(maxBytes int) *Memory { return &Memory{first: newPosition(), room: maxBytes} }

// Append implements Log.
func (m *Memory) Append(batch transcript.Batch) error {
	record, err := batchRecord(batch)
	if err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.records = append(m.records, record)
	m.room -= cap(record)
	for m.room < 0 && len(m.records) > 1 {
		m.room += cap(m.records[0])
		m.records[0] = nil // or the slice's array would keep it
		m.records = m.records[1:]
		m.first.next++
	}
	return nil
}

// Page implements Log.
func (m *Memory) Page(from uint64) ([]byte, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	end := m.first.next + uint64(len(m.records))
	from = min(max(from, m.first.next), end)
	records := m.records[from-m.first.next:]
	records = records[:min(len(records), PageBatches)]
	return append(position{m.first.id, from}.header(), slices.Concat(records...)...), nil
}

// Close implements Log.
func (m *Memory) Close() error { return nil }
