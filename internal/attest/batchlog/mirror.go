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
	m.store = store
	m.at = r.keptAt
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
			records = appendRecord(records, kindNote, note)
			fresh[string(note)] = true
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

// Warning says what became of an end of the file that could not be read, if there was one.
func (m *Mirror) Warning() string { return m.store.warning }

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
func (m *Mirror) Step(source func(from uint64) ([]byte, error)) (Progress, error) {
	first, records, gap, err := m.fetch(source)
	if err != nil {
		return Progress{}, err
	}
	if len(records) == 0 {
		return Progress{Break: gap}, nil
	}

	var header []byte
	if m.count == 0 || gap != "" {
		header = first.append(nil)
	}
	if err := m.write(append(header, slices.Concat(records...)...)); err != nil {
		return Progress{}, err
	}
	m.at = position{first.id, first.next + uint64(len(records))}
	m.last = records[len(records)-1]
	m.count += uint64(len(records))

	// One batch of a full page may be the one that was asked for again.
	return Progress{Added: len(records), Break: gap, More: len(records) >= PageBatches-1}, nil
}

// fetch returns the next records to copy, where they start, and the break before them, if any.
func (m *Mirror) fetch(source func(from uint64) ([]byte, error)) (position, [][]byte, Break, error) {
	// Asking again for the last batch shows whether the log was rewritten.
	from := max(m.at.next, 1) - 1
	first, records, err := readPage(source, from)
	if err != nil {
		return position{}, nil, "", err
	}
	switch {
	case m.count == 0 && first.next > 0:
		return first, records, Trimmed, nil
	case m.count == 0, first == m.at:
		return first, records, "", nil
	case first.id == m.at.id && first.next > m.at.next:
		return first, records, Trimmed, nil
	case first == position{m.at.id, from} && len(records) > 0 && bytes.Equal(records[0], m.last):
		return m.at, records[1:], "", nil
	}

	// The log does not continue the copy, so copy it from its start.
	first, records, err = readPage(source, 0)
	if err != nil {
		return position{}, nil, "", err
	}
	return first, records, m.at.breakTo(first), nil
}

// readPage gets a page, which must be one position and then batches alone.
func readPage(source func(from uint64) ([]byte, error), from uint64) (first position, records [][]byte, err error) {
	page, err := source(from)
	if err != nil {
		return position{}, nil, err
	}

	r := NewReader(bytes.NewReader(page))
	offset := int64(len(position{}.header())) // where the next batch must start
	for {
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
		offset = r.offset
	}

	if r.at.next < uint64(len(records)) {
		return position{}, nil, fmt.Errorf("%w: its numbers overflow", ErrPage)
	}
	return position{r.at.id, r.at.next - uint64(len(records))}, records, nil
}
