package store

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/argos/argos/internal/data/publication"
)

const manifestVersion = 1

// errUnreadable is about a manifest's content, not about reading its file.
var errUnreadable = errors.New("is damaged, or from a later release")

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

	// Damage is why the stored manifest could not be read, if it could not.
	Damage error `json:"-"`
}

// Published reports whether the store has a version of the dataset, sound or not.
func (m Manifest) Published() bool { return len(m.Files) > 0 || m.Damage != nil }

func readManifest(path string) (Manifest, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return Manifest{}, err
	}
	m, err := parseManifest(data)
	if err != nil {
		return Manifest{}, fmt.Errorf("%s %w (%w)", path, errUnreadable, err)
	}
	return m, nil
}

// parseManifest is strict, since files that a manifest does not list are deleted.
func parseManifest(data []byte) (m Manifest, err error) {
	if !json.Valid(data) {
		return m, errors.New("it is not JSON")
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&m); err != nil {
		return m, err
	}
	if m.Version != manifestVersion {
		return m, fmt.Errorf("it has format version %d, and this release reads version %d", m.Version, manifestVersion)
	}

	for _, file := range m.Files {
		if file != filepath.Base(file) {
			return m, fmt.Errorf("%q is not a file's name", file)
		}
	}
	if m.Signed {
		_, err = publication.Parse([]byte(m.Publication()))
	}
	return m, err
}
