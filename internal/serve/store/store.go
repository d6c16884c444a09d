// Package store keeps published datasets in a server's state folder. Take the
// folder's [Lock] and [Open] it. To change a dataset, [Store.Add] its new files and
// then [Store.Commit] a manifest that lists them.
//
// Each has a folder datasets/NAME with a dataset file, the deltas since, and
// manifest.json, which lists them. A change writes and syncs new files first and
// then replaces the manifest, so a crash at any step leaves the old version or
// the new one, and at worst a stray file that [Open] removes.
package store

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/argos/argos/internal/base/atomicfile"
)

const (
	manifestName    = "manifest.json"
	manifestVersion = 1
)

// A Manifest is the durable state of one dataset.
type Manifest struct {
	Version int `json:"version"`
	// Files are a dataset file and its deltas, in order, or none once the dataset
	// has been removed.
	Files []string `json:"files"`
	// Publications is the chain of the publisher's notes, oldest first.
	Publications []string `json:"publications,omitempty"`
	// Signed says that the last of them is for the version that Files give.
	Signed bool `json:"signed,omitempty"`
}

// A Store is the datasets folder.
type Store struct{ dir string }

// Open opens the store in a state folder, and returns its manifests by name.
func Open(stateDir string) (*Store, map[string]Manifest, error) {
	s := &Store{dir: filepath.Join(stateDir, "datasets")}
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return nil, nil, err
	}
	entries, err := os.ReadDir(s.dir)
	if err != nil {
		return nil, nil, err
	}

	manifests := map[string]Manifest{}
	for _, e := range entries {
		if e.Type().IsRegular() {
			continue
		}
		m, err := s.read(e.Name())
		switch {
		case errors.Is(err, fs.ErrNotExist): // a first publish that did not finish
		case err != nil:
			return nil, nil, err
		default:
			manifests[e.Name()] = m
		}
		s.removeStrays(e.Name(), m)
	}
	return s, manifests, nil
}

func (s *Store) removeStrays(name string, m Manifest) {
	files, _ := os.ReadDir(filepath.Join(s.dir, name)) // a stray that stays does no harm
	for _, f := range files {
		if f.Name() != manifestName && !slices.Contains(m.Files, f.Name()) {
			s.Remove(name, f.Name())
		}
	}
}

func (s *Store) read(name string) (m Manifest, err error) {
	path := s.Path(name, manifestName)
	data, err := os.ReadFile(path)
	if err != nil {
		return m, err
	}
	if err := json.Unmarshal(data, &m); err != nil {
		return m, fmt.Errorf("%s is damaged (%w): remove its folder and publish the dataset again", path, err)
	}
	if m.Version != manifestVersion {
		return m, fmt.Errorf("%s has format version %d, and this release reads version %d",
			path, m.Version, manifestVersion)
	}
	return m, nil
}

// Path returns the path of one of a dataset's files.
func (s *Store) Path(name, file string) string { return filepath.Join(s.dir, name, file) }

// Add writes a new file for a dataset, durably, and returns its name. It is a
// stray until a manifest lists it.
func (s *Store) Add(name string, write func(io.Writer) error) (file string, err error) {
	if err := os.MkdirAll(filepath.Join(s.dir, name), 0o700); err != nil {
		return "", err
	}
	if err := atomicfile.SyncDir(s.dir); err != nil {
		return "", err
	}
	file = rand.Text() + ".argos"
	return file, atomicfile.Write(s.Path(name, file), 0o600, write)
}

// Commit makes m the dataset's state.
func (s *Store) Commit(name string, m Manifest) error {
	m.Version = manifestVersion
	data, err := json.MarshalIndent(m, "", "  ")
	if err != nil {
		return err
	}
	return atomicfile.WriteFile(s.Path(name, manifestName), data, 0o600)
}

// Remove deletes those of the files that the manifest on disk does not list.
// It asks the disk because a Commit that failed may still have taken effect.
func (s *Store) Remove(name string, files ...string) {
	m, err := s.read(name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return
	}
	for _, file := range files {
		if !slices.Contains(m.Files, file) {
			_ = os.Remove(s.Path(name, file))
		}
	}
}
