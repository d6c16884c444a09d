package batchlog

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
)

// ErrPage is wrapped when a server's page is not what was asked for.
var ErrPage = errors.New("the server sent a bad page of its batch log")

// A Mirror is an auditor's copy of a server's log. It never drops a batch: when
// the server's log stops being a continuation, it notes a Break and copies on.
type Mirror struct {
	store *store
	at    position // of the batch that should come next
	last  []byte   // the record before that
	count uint64
	notes map[string]bool
}

// OpenMirror opens or creates the mirror at path, as Open does a log.
func OpenMirror(path string) (*Mirror, error) {
	m := &Mirror{notes: map[string]bool{}}
	store, r, err := openStore(path, func(record []byte, _ int64) {
		m.last = append(m.last[:0], record...)
		m.count++
	})
	if err != nil {
		return nil, err
	}
	m.store, m.at = store, r.keptAt
	for _, note := range r.notes {
		m.notes[string(note)] = true
	}
	return m, nil
}

// AddNotes durably stores those of a publisher's notes that are new, and counts them.
func (m *Mirror) AddNotes(notes [][]byte) (int, error) {
	var records []byte
	fresh := map[string]bool{}
	for _, note := range notes {
		if prefixSize+1+len(note)+checksumSize > maxRecord {
			return 0, fmt.Errorf("a publisher's note of %d bytes is too long for the log", len(note))
		}
		if !m.notes[string(note)] && !fresh[string(note)] {
			records, fresh[string(note)] = appendRecord(records, kindNote, note), true
		}
	}
	if len(fresh) == 0 {
		return 0, nil
	}
	if err := m.write(records); err != nil {
		return 0, err
	}
	maps.Copy(m.notes, fresh)
	return len(fresh), nil
}

func (m *Mirror) write(records []byte) error {
	if m.store.size == 0 {
		records = append([]byte(magic), records...)
	}
	return m.store.write(records)
}

// Len is the number of batches in the mirror.
func (m *Mirror) Len() uint64 { return m.count }

// Close releases the file.
func (m *Mirror) Close() error { return m.store.close() }

// Progress is what one Step did.
type Progress struct {
	Added int
	// Break came before the added batches. If there are none it is not stored
	// yet, and the next Step gives it again.
	Break Break
	More  bool // the page was full
}

// Step durably copies one page, which it gets from a source like [Log.Page].
func (m *Mirror) Step(source func(from uint64) ([]byte, error)) (p Progress, err error) {
	// Asking again for the last batch shows whether the log was rewritten.
	from := max(m.at.next, 1) - 1
	first, records, err := readPage(source, from)
	if err != nil {
		return Progress{}, err
	}
	switch {
	case m.count == 0:
		if first.next > 0 {
			p.Break = Trimmed
		}
	case first == m.at:
	case first.id == m.at.id && first.next > m.at.next:
		p.Break = Trimmed
	case first == position{m.at.id, from} && len(records) > 0 && bytes.Equal(records[0], m.last):
		first, records = m.at, records[1:]
	default:
		if first, records, err = readPage(source, 0); err != nil {
			return Progress{}, err
		}
		p.Break = m.at.breakTo(first)
	}
	if len(records) == 0 {
		return p, nil
	}

	var header []byte
	if m.count == 0 || p.Break != "" {
		header = first.append(nil)
	}
	if err := m.write(append(header, slices.Concat(records...)...)); err != nil {
		return Progress{}, err
	}
	m.at, m.last = position{first.id, first.next + uint64(len(records))}, records[len(records)-1]
	m.count += uint64(len(records))
	p.Added, p.More = len(records), len(records) >= PageBatches-1
	return p, nil
}

func readPage(source func(from uint64) ([]byte, error), from uint64) (first position, records [][]byte, err error) {
	page, err := source(from)
	if err != nil {
		return position{}, nil, err
	}
	r := NewReader(bytes.NewReader(page))
	for offset := int64(len(first.append([]byte(magic)))); ; offset = r.offset {
		_, err := r.Next()
		if errors.Is(err, io.EOF) && r.offset == offset && r.placed {
			break
		}
		if err != nil {
			return position{}, nil, fmt.Errorf("%w: %w", ErrPage, err)
		}
		record, _ := cutRecord(page[min(offset, r.offset):])
		if offset+int64(len(record)) != r.offset || len(r.notes) > 0 || r.joined {
			return position{}, nil, fmt.Errorf("%w: it holds more than batches", ErrPage)
		}
		records = append(records, record)
	}
	if r.at.next < uint64(len(records)) {
		return position{}, nil, fmt.Errorf("%w: its numbers overflow", ErrPage)
	}
	return position{r.at.id, r.at.next - uint64(len(records))}, records, nil
}
