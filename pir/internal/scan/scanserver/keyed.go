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
}

func newStage(records uint64) *stage {
	const believedRecords = 1 << 26 // at a load, the count is only a claim so far
	return &stage{items: make([]layout.Item, 0, min(records, believedRecords))}
}

func (s *stage) add(r dataset.Record) error {
	const longestEntry = dataset.MaxValue + dataset.MaxEntryOverhead
	last := len(s.chunks) - 1
	if last < 0 || len(s.chunks[last])+longestEntry > chunkSize {
		chunk, err := offheap.Alloc(chunkSize)
		if err != nil {
			return err
		}
		s.chunks = append(s.chunks, chunk[:0])
		last++
	}
	start := len(s.chunks[last])
	s.chunks[last] = dataset.AppendEntry(s.chunks[last], r.Key, r.Value)
	s.items = append(s.items, newItem(r.Hash, s.chunks[last][start:]))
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

func loadKeyed(r *dataset.Reader) (*contents, error) {
	s := newStage(r.Shard.Records)
	defer s.close()
	state, err := r.Read(s.add)
	if err != nil {
		return nil, err
	}
	return buildKeyed(state, s)
}

func newHasher(state *dataset.State) layout.Hasher {
	return layout.NewHasher(state.Header, state.Root, state.Shard.Index, state.Shard.Count)
}

// buildKeyed moves the staged entries into new tables.
func buildKeyed(state *dataset.State, s *stage) (*contents, error) {
	hasher := newHasher(state)
	l, err := layout.Keyed(s.items, hasher)
	if err != nil {
		return nil, err
	}
	main, err := newDraft(l[layout.Main])
	if err != nil {
		return nil, err
	}
	defer main.close()
	side, err := newDraft(l[layout.Side])
	if err != nil {
		return nil, err
	}
	defer side.close()

	mainRows, sideRows := newRows(main), newRows(side)
	s.drain(func(f layout.Fingerprint, entry []byte) {
		if mainRows.add(hasher.MainRow(f, main.shape), entry) {
			return
		}
		if !sideRows.add(hasher.SideRow(f, side.shape), entry) {
			panic("pir: an entry has no room in the layout that was chosen for it")
		}
	})
	return newContents(state, main, side)
}

// rows appends entries to the rows of a draft that starts empty.
type rows struct {
	draft   *draft
	filling *layout.Filling
}

func newRows(d *draft) rows { return rows{draft: d, filling: layout.NewFilling(d.shape)} }

// add reports whether the row had room.
func (r rows) add(row int, entry []byte) bool {
	start, ok := r.filling.Take(row, uint32(len(entry)))
	if ok {
		r.draft.write(row, start, entry)
	}
	return ok
}
