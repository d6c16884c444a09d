package scanserver

import (
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/pir/internal/scan/layout"
)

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
