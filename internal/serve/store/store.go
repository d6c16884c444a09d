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
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/argos/argos/internal/base/atomicfile"
	"github.com/argos/argos/internal/web/httpwire"
)

const (
	manifestName = "manifest.json"
	// removedName is the manifest of a dataset that was removed on a full disk. Only its chain counts.
	removedName = "removed.json"
)

// A Store is the datasets folder.
type Store struct{ dir string }

// Open opens the store in a state folder, and returns its manifests by name. One that
// cannot be read has only its Damage, and its folder is left as it is.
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
		if e.Type().IsRegular() || httpwire.CheckName(e.Name()) != nil {
			continue
		}
		m, err := s.read(e.Name())
		switch {
		case errors.Is(err, fs.ErrNotExist): // a first publish that did not finish
		case err != nil:
			manifests[e.Name()] = Manifest{Damage: err}
			continue
		default:
			manifests[e.Name()] = m
		}
		s.removeStrays(e.Name(), m)
	}
	return s, manifests, nil
}

func (s *Store) removeStrays(name string, m Manifest) {
	if !s.lacksFile(name, m) {
		s.Remove(name, s.dataFiles(name)...)
	}
}

// lacksFile reports whether a listed file is missing. The list may then be what is damaged.
func (s *Store) lacksFile(name string, m Manifest) bool {
	present := s.dataFiles(name)
	return slices.ContainsFunc(m.Files, func(file string) bool { return !slices.Contains(present, file) })
}

// dataFiles lists all of a dataset's folder but the manifest.
func (s *Store) dataFiles(name string) (files []string) {
	entries, _ := os.ReadDir(filepath.Join(s.dir, name)) // a stray that stays does no harm
	for _, e := range entries {
		if e.Name() != manifestName && e.Name() != removedName {
			files = append(files, e.Name())
		}
	}
	return files
}

func (s *Store) read(name string) (Manifest, error) {
	m, err := readManifest(s.Path(name, manifestName))
	if !errors.Is(err, fs.ErrNotExist) {
		return m, err
	}
	removed, err := readManifest(s.Path(name, removedName))
	if errors.Is(err, errUnreadable) {
		return Manifest{}, nil
	}
	return Manifest{Publications: removed.Publications}, err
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
	if err := atomicfile.WriteFile(s.Path(name, manifestName), data, 0o600); err != nil {
		return err
	}
	_ = os.Remove(s.Path(name, removedName)) // which the manifest outranks
	return nil
}

// Clear deletes the files of a dataset whose state is m, and returns its new state,
// which keeps the chain. It needs no free space: where a manifest cannot be written,
// renaming the old one records the removal.
func (s *Store) Clear(name string, m Manifest) (Manifest, error) {
	cleared := Manifest{Publications: m.Publications}
	files := m.Files
	if m.Damage != nil || s.lacksFile(name, m) {
		files = s.dataFiles(name)
	}
	if s.Commit(name, cleared) == nil {
		s.Remove(name, files...)
		return cleared, nil
	}

	if err := os.Rename(s.Path(name, manifestName), s.Path(name, removedName)); err != nil {
		return m, err
	}
	if err := atomicfile.SyncDir(filepath.Join(s.dir, name)); err != nil {
		return m, err
	}
	s.Remove(name, files...)
	_ = s.Commit(name, cleared) // there may be room now
	return cleared, nil
}

// Remove deletes those of the files that the manifest on disk does not list.
// It asks the disk because a Commit that failed may still have taken effect.
func (s *Store) Remove(name string, files ...string) {
	m, err := s.read(name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, errUnreadable) {
		return
	}
	for _, file := range files {
		if !slices.Contains(m.Files, file) {
			_ = os.Remove(s.Path(name, file))
		}
	}
}
