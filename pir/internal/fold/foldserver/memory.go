package foldserver

import (
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/pir/internal/fold/layout"
	"github.com/argos/argos/pir/internal/fold/matrix"
)

// Memory estimates the most bytes that [Load] and a full pass of queries take, without cached keys.
// It reads the records only of a Keyed dataset.
func Memory(r *dataset.Reader) (uint64, error) {
	const process = 32 << 20 // the runtime, the commitment's hashes and the keys of a pass
	l, loading, err := plan(r)
	if err != nil {
		return 0, err
	}
	tables := uint64(l.Tables * matrix.Size(l.Shape()))
	serving := uint64(layout.MaxLookups * l.Shape().ScratchSize())
	return process + tables + max(loading, serving), nil
}

// plan returns the first layout that loading would try, and the bytes that it holds beside the tables.
func plan(r *dataset.Reader) (l layout.Layout, loading uint64, err error) {
	if r.Header.Kind == dataset.Indexed {
		l, err = layout.Indexed(r.Shard.Records, int(r.Header.MaxValue))
		return l, 0, err
	}

	const perEntry = 128 // while keys are placed, with the garbage of growing slices
	sizes := layout.Sizes{}
	var encoded []byte
	_, err = r.Read(func(record dataset.Record) error {
		encoded = dataset.AppendEntry(encoded[:0], record.Key, record.Value)
		sizes[len(encoded)]++
		loading += uint64(len(encoded)) + perEntry
		return nil
	})
	if err != nil {
		return layout.Layout{}, 0, err
	}
	l, err = layout.Keyed(sizes, 0)
	return l, loading, err
}
