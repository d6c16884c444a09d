package scanserver

import (
	"fmt"
	"io"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/pir/internal/scan/layout"
)

// A filterStage holds the filter of each of a shard's buckets, in order, until the fullest row has
// decided the layout. It must be closed.
type filterStage struct {
	stage
	first uint32 // the shard's first bucket
	// unchanged returns the filter of a bucket that is not added. It is asked in rising order.
	unchanged func(bucket uint32) layout.Filter
}

func newFilterStage(h dataset.Header, shard dataset.Shard, unchanged func(uint32) layout.Filter) *filterStage {
	first, _ := h.Buckets(shard.Index, shard.Count)
	return &filterStage{first: first, unchanged: unchanged}
}

// add is a [dataset.TailsVisitor].
func (s *filterStage) add(bucket uint32, tails dataset.Tails) error {
	if layout.FilterSize(tails.Len()) > layout.MaxFilterSize {
		return fmt.Errorf("bucket %d has %d hashes, which is more than a row can hold", bucket, tails.Len())
	}
	if err := s.fillUpTo(bucket); err != nil {
		return err
	}
	s.entry = layout.AppendFilter(s.entry[:0], tails)
	return s.put(layout.Fingerprint{}, s.entry)
}

func (s *filterStage) fillUpTo(end uint32) error {
	for bucket := s.first + uint32(len(s.items)); bucket < end; bucket++ {
		if err := s.put(layout.Fingerprint{}, s.unchanged(bucket)); err != nil {
			return err
		}
	}
	return nil
}

// build moves the filters into a new table.
func (s *filterStage) build(state *dataset.State) (*contents, error) {
	_, end := state.Header.Buckets(state.Shard.Index, state.Shard.Count)
	if err := s.fillUpTo(end); err != nil {
		return nil, err
	}
	sizes := make([]int, len(s.items))
	for i, item := range s.items {
		sizes[i] = int(item.Size)
	}
	l, err := layout.Hashes(sizes)
	if err != nil {
		return nil, err
	}
	d, err := newDraft(l[layout.Main])
	if err != nil {
		return nil, err
	}
	defer d.close()

	places, rows := newFilters(state, l), newRows(d)
	bucket := s.first
	s.drain(func(_ layout.Fingerprint, filter []byte) {
		if row, _ := places.Locate(bucket); !rows.add(row, filter) {
			panic("pir: a filter has no room in the layout that was chosen for it")
		}
		bucket++
	})
	return newContents(state, d)
}

func newFilters(state *dataset.State, l layout.Layout) layout.Filters {
	return layout.NewFilters(state.Header, state.Shard.Index, state.Shard.Count, l[layout.Main])
}

func loadHashes(r *dataset.Reader) (*contents, error) {
	empty := layout.AppendFilter(nil, nil)
	s := newFilterStage(r.Header, r.Shard, func(uint32) layout.Filter { return empty })
	defer s.close()
	state, err := r.ReadTails(s.add)
	if err != nil {
		return nil, err
	}
	return s.build(state)
}

// updateHashes builds the table again, with the rows that a fresh load would give it. A filter depends
// on its own bucket alone, so those that the delta leaves are copied from the present table.
func (c *contents) updateHashes(delta io.Reader) (*contents, error) {
	old, err := c.tables[layout.Main].newRowReader()
	if err != nil {
		return nil, err
	}
	defer old.close()

	places := newFilters(c.state, c.layout)
	s := newFilterStage(c.state.Header, c.state.Shard, func(bucket uint32) (f layout.Filter) {
		row, position := places.Locate(bucket)
		rest := old.row(row)
		for range position + 1 {
			f, rest = layout.CutFilter(rest)
		}
		return f
	})
	defer s.close()
	state, err := c.state.UpdateTails(delta, s.add)
	if err != nil {
		return nil, err
	}
	return s.build(state)
}

// planHashes returns the layout that loading would choose.
func planHashes(r *dataset.Reader) (layout.Layout, error) {
	first, end := r.Header.Buckets(r.Shard.Index, r.Shard.Count)
	sizes := make([]int, end-first)
	for i := range sizes {
		sizes[i] = layout.FilterSize(0)
	}
	_, err := r.ReadTails(func(bucket uint32, tails dataset.Tails) error {
		sizes[bucket-first] = layout.FilterSize(tails.Len())
		return nil
	})
	if err != nil {
		return nil, err
	}
	return layout.Hashes(sizes)
}
