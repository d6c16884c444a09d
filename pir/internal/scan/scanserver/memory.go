package scanserver

import (
	"unsafe"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/pir/internal/request"
	"github.com/argos/argos/pir/internal/scan/layout"
	"github.com/argos/argos/pir/internal/scan/scheme"
)

// Memory estimates the most bytes that [Load] and a full pass of queries take. It reads the records
// unless the dataset is Indexed.
func Memory(r *dataset.Reader) (uint64, error) {
	const process = 32 << 20 // the runtime and the commitment's hashes
	l, items, err := plan(r)
	if err != nil {
		return 0, err
	}
	// A lookup is held as it came and as it is scanned, and the collector lets the heap double.
	serving := 2 * uint64(request.MaxLookups*(3*l.LookupSize()+l.ReplySize()))
	index := uint64(items) * uint64(unsafe.Sizeof(layout.Item{}))
	return process + l.Memory() + max(scheme.SealerSize+index, serving), nil
}

// plan returns the layout that loading would choose, and the number of items that it would stage.
func plan(r *dataset.Reader) (layout.Layout, int, error) {
	switch r.Header.Kind {
	case dataset.Indexed:
		l, err := layout.Indexed(r.Shard.Records, int(r.Header.MaxValue))
		return l, 0, err
	case dataset.Hashes:
		l, err := planHashes(r)
		return l, 0, err
	}

	var items []layout.Item
	var entry []byte
	state, err := r.Read(func(record dataset.Record) error {
		entry = dataset.AppendEntry(entry[:0], record.Key, record.Value)
		items = append(items, newItem(record.Hash, entry))
		return nil
	})
	if err != nil {
		return nil, 0, err
	}
	l, err := layout.Keyed(items, newHasher(state))
	return l, len(items), err
}
