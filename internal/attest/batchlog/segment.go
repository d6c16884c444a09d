package batchlog

import (
	"errors"
	"fmt"
	"io"
	"os"
)

// A segment is the index of one file of a server's log.
type segment struct {
	first position
	count uint64
	size  int64   // where the last batch ends
	pages []int64 // offset of every PageBatches-th batch
}

func (s *segment) end() position { return position{s.first.id, s.first.next + s.count} }

func (s *segment) add(record []byte, offset int64) {
	if s.count%PageBatches == 0 {
		s.pages = append(s.pages, offset)
	}
	s.count++
	s.size = offset + int64(len(record))
}

// read returns from one to limit records, starting with number from, which the segment must hold.
func (s *segment) read(file io.ReaderAt, from uint64, limit int) ([][]byte, error) {
	// Offsets are known only for every PageBatches-th batch. So read one such run,
	// and drop the batches before from.
	index := from - s.first.next
	run := index / PageBatches
	start := s.pages[run]
	stop := s.size
	if run+1 < uint64(len(s.pages)) {
		stop = s.pages[run+1]
	}
	data := make([]byte, stop-start)
	if _, err := file.ReadAt(data, start); err != nil {
		return nil, fmt.Errorf("reading the batch log: %w", err)
	}

	var records [][]byte
	for len(data) > 0 {
		record, err := cutRecord(data)
		if err != nil {
			return nil, err
		}
		records = append(records, record)
		data = data[len(record):]
	}
	skip := int(index % PageBatches)
	if skip >= len(records) {
		return nil, ErrDamaged
	}
	return records[skip:min(skip+limit, len(records))], nil
}

// indexSegment reads through a file that is no longer written.
func indexSegment(file *os.File) (*segment, error) {
	s := new(segment)
	r := NewReader(file)
	if err := visitAll(r, s.add); !errors.Is(err, io.EOF) {
		return nil, err
	}
	s.first = r.first
	return s, nil
}
