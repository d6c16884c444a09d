package scanserver

import (
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/pir/internal/scan/layout"
	"github.com/argos/argos/pir/internal/scan/scheme"
)

// loadIndexed writes each record to its place as it streams past.
func loadIndexed(r *dataset.Reader) (*contents, error) {
	l, err := layout.Indexed(r.Shard.Records, int(r.Header.MaxValue))
	if err != nil {
		return nil, err
	}
	d, err := newDraft(l[layout.Main])
	if err != nil {
		return nil, err
	}
	defer d.close()

	slots := layout.NewSlots(d.shape, int(r.Header.MaxValue))
	var offset uint64
	state, err := r.Read(func(record dataset.Record) error {
		row, start := slots.Locate(offset)
		d.write(row, start, record.Value)
		offset++
		return nil
	})
	if err != nil {
		return nil, err
	}
	return newContents(state, d)
}

// updateIndexed relies on a delta's keeping the size of records and the start of each shard.
func (c *contents) updateIndexed(state *dataset.State, changes []dataset.Change) (*contents, error) {
	size := int(state.Header.MaxValue)
	first, _ := state.Header.Span(state.Shard.Index, state.Shard.Count)
	oldFirst, _ := c.state.Header.Span(state.Shard.Index, state.Shard.Count)
	if first != oldFirst || size != int(c.state.Header.MaxValue) {
		return nil, dataset.ErrNoDelta
	}
	l, err := layout.Indexed(state.Shard.Records, size)
	if err != nil {
		return nil, err
	}
	d, err := c.redraft(l[layout.Main])
	if err != nil {
		return nil, err
	}
	defer d.close()

	slots := layout.NewSlots(d.shape, size)
	blank := make([]byte, size)
	for _, change := range changes {
		if change.New != nil {
			row, start := slots.Locate(change.New.Index - first)
			d.write(row, start, change.New.Value)
		} else if offset := change.Old.Index - first; offset < slots.Count() {
			row, start := slots.Locate(offset)
			d.write(row, start, blank)
		}
	}
	return newContents(state, d)
}

// redraft returns a draft of a shape, with those of the present records that it has slots for.
func (c *contents) redraft(shape scheme.Shape) (*draft, error) {
	old := c.tables[layout.Main]
	if shape == old.shape {
		return old.edit()
	}
	d, err := newDraft(shape)
	if err != nil {
		return nil, err
	}

	size := int(c.state.Header.MaxValue)
	from, to := layout.NewSlots(old.shape, size), layout.NewSlots(shape, size)
	kept := min(c.state.Shard.Records, to.Count())
	err = old.eachRow(func(oldRow int, content []byte) error {
		for i := range from.PerRow() {
			if offset := from.Offset(oldRow, i); offset < kept {
				row, start := to.Locate(offset)
				d.write(row, start, content[i*size:][:size])
			}
		}
		return nil
	})
	if err != nil {
		d.close()
		return nil, err
	}
	return d, nil
}
