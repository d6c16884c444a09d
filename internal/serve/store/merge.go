package store

import (
	"io"

	"github.com/argos/argos/internal/data/dataset"
)

// Merge streams a dataset file through each of the deltas that follow it.
func Merge(parts []io.Reader) io.ReadCloser {
	last := len(parts) - 1
	if last == 0 {
		return io.NopCloser(parts[0])
	}
	merged, w := io.Pipe()
	go func() {
		old := Merge(parts[:last])
		defer old.Close()
		_, err := dataset.Apply(w, old, parts[last])
		w.CloseWithError(err)
	}()
	return merged
}
