package server

import (
	"io"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/pir/internal/layout"
	"github.com/argos/argos/pir/internal/matrix"
)

// Memory estimates the most bytes that an enclave needs to load a dataset file and answer a full pass
// of queries. Each client's cached keys add 0.7 MB, up to 512 clients. It reads all of a keyed
// file and only the start of an indexed one, and fails if one enclave cannot serve the dataset.
func Memory(file io.Reader) (uint64, error) {
	const (
		process  = 32 << 20 // the runtime, the commitment's hashes and the keys of a pass
		perEntry = 128      // while keys are placed, with the garbage of growing slices
	)
	r, err := open(file)
	if err != nil {
		return 0, err
	}
	var l layout.Layout
	var loading uint64
	if r.Header.Kind == dataset.Indexed {
		l, err = layout.Indexed(r.Shard.Records, int(r.Header.MaxValue))
	} else {
		sizes := layout.Sizes{}
		var entry []byte
		_, err = r.Read(func(record dataset.Record) error {
			entry = layout.AppendEntry(entry[:0], record.Key, record.Value)
			sizes[len(entry)]++
			loading += uint64(len(entry)) + perEntry
			return nil
		})
		if err == nil {
			l, err = layout.Keyed(sizes, 0)
		}
	}
	if err != nil {
		return 0, err
	}
	serving := uint64(layout.MaxLookups * l.Shape().ScratchSize())
	return process + uint64(l.Tables*matrix.Size(l.Shape())) + max(loading, serving), nil
}
