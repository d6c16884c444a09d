package store

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestOpenKeepsOnlyWhatAManifestLists(t *testing.T) {
	dir := t.TempDir()
	s, _, err := Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	add := func() string {
		file, err := s.Add("d", func(io.Writer) error { return nil })
		if err != nil {
			t.Fatal(err)
		}
		return file
	}
	listed := add()
	stray := add()
	if err := s.Commit("d", Manifest{Files: []string{listed}}); err != nil {
		t.Fatal(err)
	}

	note := filepath.Join(dir, "datasets", "notes.txt")

	if err := os.WriteFile(note, nil, 0o600); err != nil {
		t.Fatal(err)
	}

	s.Remove("d", listed)
	if _, manifests, err := Open(dir); err != nil || len(manifests) != 1 {
		t.Fatal(manifests, err)
	}
	for path, want := range map[string]bool{s.Path("d", listed): true, s.Path("d", stray): false, note: true} {
		if _, err := os.Stat(path); (err == nil) != want {
			t.Errorf("%s: %v", path, err)
		}
	}

	_ = os.WriteFile(s.Path("d", manifestName), []byte(`{"version": 2}`), 0o600)
	if _, _, err := Open(dir); err == nil || !strings.Contains(err.Error(), "version 2") {
		t.Errorf("a later format: %v", err)
	}
	if _, err := os.Stat(s.Path("d", listed)); err != nil {
		t.Error("a later release's file was deleted")
	}
}
