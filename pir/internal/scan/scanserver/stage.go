package scanserver

import (
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/lattice/offheap"
	"github.com/argos/argos/pir/internal/scan/layout"
)

// chunkSize is the unit in which a stage takes and returns memory.
const chunkSize = 8 << 20

// A stage holds a shard's entries, in the dataset's order, until their sizes have decided the layout.
// It gives its memory back as the tables fill, so that the data is never held twice. It must be closed.
type stage struct {
	items  []layout.Item
	chunks [][]byte
	entry  []byte // room to encode one
}

func newStage(records uint64) *stage {
	const believedRecords = 1 << 26 // at a load, the count is only a claim so far
	return &stage{items: make([]layout.Item, 0, min(records, believedRecords))}
}

// add stages a record of a Keyed dataset.
func (s *stage) add(r dataset.Record) error {
	s.entry = dataset.AppendEntry(s.entry[:0], r.Key, r.Value)
	return s.put(layout.NewFingerprint(r.Hash), s.entry)
}

// put copies an entry, which is not empty and no longer than a row.
func (s *stage) put(f layout.Fingerprint, entry []byte) error {
	last := len(s.chunks) - 1
	if last < 0 || len(s.chunks[last])+len(entry) > chunkSize {
		chunk, err := offheap.Alloc(chunkSize)
		if err != nil {
			return err
		}
		s.chunks = append(s.chunks, chunk[:0])
		last++
	}
	s.chunks[last] = append(s.chunks[last], entry...)
	s.items = append(s.items, layout.Item{Fingerprint: f, Size: uint32(len(entry))})
	return nil
}

func newItem(hash [32]byte, entry []byte) layout.Item {
	return layout.Item{Fingerprint: layout.NewFingerprint(hash), Size: uint32(len(entry))}
}

// drain visits each entry, and frees each chunk after its last.
func (s *stage) drain(visit func(f layout.Fingerprint, entry []byte)) {
	items := s.items
	for i, chunk := range s.chunks {
		for len(chunk) > 0 {
			visit(items[0].Fingerprint, chunk[:items[0].Size])
			chunk = chunk[items[0].Size:]
			items = items[1:]
		}
		offheap.Free(s.chunks[i])
		s.chunks[i] = nil
	}
}

func (s *stage) close() {
	for _, chunk := range s.chunks {
		offheap.Free(chunk)
	}
}
