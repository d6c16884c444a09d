package importer

import (
	"bufio"
	"bytes"
	"cmp"
	"container/heap"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/argos/argos/internal/data/dataset"
)

const (
	defaultRunSize = 128 << 20
	runBuffer      = 128 << 10 // holds the longest entry
)

// An entry is a row on its way into the dataset: the key's hash, the row's line
// as 8 bytes, then the key and the value as cells.
type entry []byte

const (
	lineOffset  = 32
	cellsOffset = lineOffset + 8
)

func (e entry) hash() []byte { return e[:lineOffset] }
func (e entry) line() int    { return int(binary.BigEndian.Uint64(e[lineOffset:])) }

// compare orders entries by hash, then by line.
func (e entry) compare(other entry) int { return bytes.Compare(e[:cellsOffset], other[:cellsOffset]) }

func (e entry) record() dataset.Record {
	key, rest, _ := dataset.CutCell(e[cellsOffset:])
	value, _, _ := dataset.CutCell(rest)
	return dataset.Record{Hash: [32]byte(e), Key: key, Value: value}
}

// A sorter orders any number of entries in bounded memory. It sorts runs of
// runSize bytes, keeps them in one temporary file, and merges them.
type sorter struct {
	dir     string
	runSize int

	arena []byte // the entries of the current run
	slots []slot
	spill *Scratch
	ends  []int64 // of each run in spill
	count uint64
}

// A slot is the place of one entry in the arena.
type slot struct {
	prefix     uint64 // of the hash, which settles most comparisons
	start, end uint32
}

func (s *sorter) add(hash [32]byte, line int, key string, value []byte) error {
	if s.arena == nil {
		s.arena = make([]byte, 0, s.runSize+runBuffer) // pages cost nothing until they are used
	}
	start := len(s.arena)
	s.arena = append(s.arena, hash[:]...)
	s.arena = binary.BigEndian.AppendUint64(s.arena, uint64(line))
	s.arena = dataset.AppendCell(s.arena, key)
	s.arena = dataset.AppendCell(s.arena, value)
	s.slots = append(s.slots, slot{
		prefix: binary.BigEndian.Uint64(hash[:]),
		start:  uint32(start),
		end:    uint32(len(s.arena)),
	})
	s.count++

	if len(s.arena) < s.runSize {
		return nil
	}
	return s.flush()
}

func (s *sorter) sortRun(visit func(entry) error) error {
	slices.SortFunc(s.slots, func(a, b slot) int {
		if a.prefix != b.prefix {
			return cmp.Compare(a.prefix, b.prefix)
		}
		return entry(s.arena[a.start:]).compare(s.arena[b.start:])
	})
	for _, slot := range s.slots {
		if err := visit(s.arena[slot.start:slot.end]); err != nil {
			return err
		}
	}
	return nil
}

// flush moves the current run to the temporary file, each entry after its
// 32-bit length.
func (s *sorter) flush() error {
	if s.spill == nil {
		spill, err := NewScratch(s.dir)
		if err != nil {
			return err
		}
		s.spill = spill
	}

	w := bufio.NewWriterSize(s.spill, 1<<20)
	err := s.sortRun(func(e entry) error {
		length := binary.BigEndian.AppendUint32(w.AvailableBuffer(), uint32(len(e)))
		_, err := w.Write(append(length, e...))
		return err
	})
	if err != nil {
		return err
	}
	if err := w.Flush(); err != nil {
		return err
	}

	end, err := s.spill.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	s.ends = append(s.ends, end)
	s.arena, s.slots = s.arena[:0], s.slots[:0]
	return nil
}

// each visits every entry in order. An entry is valid only during the call.
func (s *sorter) each(visit func(entry) error) error {
	if s.spill == nil {
		return s.sortRun(visit)
	}
	if err := s.flush(); err != nil {
		return err
	}
	s.arena, s.slots = nil, nil

	runs, err := s.openRuns()
	if err != nil {
		return err
	}
	for len(runs) > 0 {
		if err := visit(runs[0].head); err != nil {
			return err
		}
		switch err := runs[0].advance(); {
		case err == nil:
			heap.Fix(&runs, 0)
		case errors.Is(err, io.EOF):
			heap.Pop(&runs)
		default:
			return err
		}
	}
	return nil
}

// openRuns returns the runs that are not empty, each on its first entry.
func (s *sorter) openRuns() (runHeap, error) {
	var runs runHeap
	var start int64
	for _, end := range s.ends {
		if end == start {
			continue
		}
		r := &run{r: bufio.NewReaderSize(io.NewSectionReader(s.spill, start, end-start), runBuffer)}
		if err := r.advance(); err != nil {
			return nil, err
		}
		heap.Push(&runs, r)
		start = end
	}
	return runs, nil
}

func (s *sorter) close() {
	if s.spill != nil {
		s.spill.Close()
	}
}

// A run reads sorted entries back from the temporary file.
type run struct {
	r    *bufio.Reader
	head entry
}

func (r *run) advance() error {
	length, err := r.r.Peek(4)
	if err != nil {
		return err
	}
	framed, err := r.r.Peek(4 + int(binary.BigEndian.Uint32(length)))
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	if err != nil {
		return err
	}
	r.head = framed[4:]
	_, err = r.r.Discard(len(framed))
	return err
}

type runHeap []*run

func (h runHeap) Len() int           { return len(h) }
func (h runHeap) Less(i, j int) bool { return h[i].head.compare(h[j].head) < 0 }
func (h runHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *runHeap) Push(r any)        { *h = append(*h, r.(*run)) }
func (h *runHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
