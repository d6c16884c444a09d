package batchlog

import (
	"crypto/rand"
	"slices"
	"sync"

	"github.com/argos/argos/transcript"
)

const (
	// PageBatches is the least that a page holds unless it reaches the log's end.
	PageBatches = 1024
	// MaxPage bounds the bytes of a page.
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
