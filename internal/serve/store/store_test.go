package store

import (
	"io"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"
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
}

func TestADamagedManifestCostsNoFile(t *testing.T) {
	for text, damaged := range map[string]bool{
		``:                                     true,
		`null`:                                 true,
		`{"version": 2}`:                       true,
		`{"version": 1, "filer": ["a.argos"]}`: true,
		`{"version": 1, "files": ["../a.argos"]}`:              true,
		`{"version": 1, "files": ["a.argos"]}}`:                true,
		`{"version": 1, "files": ["a.argos"], "signed": true}`: true,
		`{"version": 1, "files": ["c.argos"]}`:                 false, // found when it is loaded
	} {
		dir := t.TempDir()
		files := fstest.MapFS{"datasets/d/manifest.json": {Data: []byte(text)}, "datasets/d/a.argos": {}}
		if err := os.CopyFS(dir, files); err != nil {
			t.Fatal(err)
		}
		s, manifests, err := Open(dir)
		m := manifests["d"]
		if err != nil || !m.Published() || (m.Damage != nil) != damaged {
			t.Fatalf("%q gives %+v, %v", text, m, err)
		}
		if len(s.dataFiles("d")) != 1 {
			t.Errorf("%q cost the dataset its file", text)
		}
		if _, err := s.Clear("d", m); err != nil || len(s.dataFiles("d")) != 0 {
			t.Errorf("%q: removing it left %q: %v", text, s.dataFiles("d"), err)
		}
	}
}
