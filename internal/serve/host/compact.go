package host

import (
	"io"

	"github.com/argos/argos/internal/serve/store"
)

// compact merges the stored deltas into the dataset file once there are many.
// A failure loses nothing, and is tried again after the next change.
func (s *service) compact() {
	s.updating.Lock()
	defer s.updating.Unlock()
	manifest := s.snapshot()
	if len(manifest.Files) <= maxDeltas {
		return
	}
	if err := s.replaceWithMerged(manifest); err != nil {
		s.host.config.Log.Warn("cannot merge the stored deltas", "dataset", s.name, "error", err)
	}
}

func (s *service) replaceWithMerged(manifest store.Manifest) error {
	old := manifest.Files
	merged, err := s.host.store.Add(s.name, func(w io.Writer) error { return s.merge(w, old) })
	if err != nil {
		return err
	}
	manifest.Files = []string{merged}
	defer s.sweep(old, manifest.Files)

	if err := s.host.store.Commit(s.name, manifest); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.manifest = manifest
	return nil
}

func (s *service) merge(w io.Writer, files []string) error {
	var parts []io.Reader
	for _, file := range files {
		part, done, err := s.openStored(file)
		if err != nil {
			return err
		}
		defer done()
		parts = append(parts, part)
	}
	merged := store.Merge(parts)
	defer merged.Close()
	_, err := io.Copy(w, merged)
	return err
}
