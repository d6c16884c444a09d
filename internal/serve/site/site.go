// Package site keeps everything that one server needs in one folder, for someone who
// is its operator, its publisher and at first its auditor. [Init] makes the folder.
// After [Open], [Site.Update] takes changed data live, and [Site.Renew] signs again.
//
// The policy names the site's publisher key and no commitment, so an update needs
// no auditor and fails no query.
package site

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/argos/argos/internal/base/atomicfile"
	"github.com/argos/argos/internal/base/filelock"
	"github.com/argos/argos/internal/data/apps"
	"github.com/argos/argos/internal/web/config"
	"github.com/argos/argos/internal/web/httpwire"
)

// The files of a site that its owner handles.
const (
	ConfigFile     = "argos.yaml"
	InvitationFile = "invitation.json"
	AuditorKey     = "auditor.key"
	DraftPolicy    = "policy.yaml"
	SignedPolicy   = "policy.signed"
)

const (
	manifestFile = "site.json"
	lockFile     = "site.lock"
	publisherKey = "publisher.key"
	adminToken   = "admin.token"
	tlsCert      = "tls.crt"
	tlsKey       = "tls.key"
	datasetsDir  = "datasets"
	stateDir     = "state"

	manifestVersion = 1
)

var ownFiles = []string{
	ConfigFile, InvitationFile, AuditorKey, DraftPolicy, SignedPolicy,
	publisherKey, adminToken, tlsCert, tlsKey, datasetsDir, stateDir,
}

// ErrNoSite means that [Init] has not made a folder, or has not finished.
var ErrNoSite = errors.New("not a site")

// A Dataset is a name, and how its content is built.
type Dataset struct {
	Name        string `json:"name"`
	Application string `json:"application"`
	// Source is the absolute path of the user's file.
	Source string `json:"source"`
	// Options say how to read it. Only a [Builder] knows what they mean.
	Options []string `json:"options,omitempty"`
}

func (d Dataset) check() error {
	if apps.Named(d.Name).Standalone {
		return fmt.Errorf("%s is the name of an application, so a dataset needs another", d.Name)
	}
	return httpwire.CheckName(d.Name)
}

// A Builder writes a dataset's file. previous is the file of the version before, or "".
type Builder func(ctx context.Context, d Dataset, output, previous string) error

type manifest struct {
	Version  int       `json:"version"`
	Datasets []Dataset `json:"datasets"`
}

// A Site is a folder that no other command changes until [Site.Close].
type Site struct {
	// ServerURL, if set, is where the running server answers, in place of its configured address.
	ServerURL string

	dir      string
	lock     io.Closer
	datasets []Dataset // those that have been published and pinned
}

// Open opens a site that [Init] has finished.
func Open(dir string) (*Site, error) {
	s, err := at(dir)
	if err != nil {
		return nil, err
	}
	for _, name := range []string{manifestFile, ConfigFile} {
		if !s.has(name) {
			return nil, fmt.Errorf("%s is %w: it has no %s", dir, ErrNoSite, name)
		}
	}
	return s, s.load()
}

// claim opens a site, or begins one in a folder where it would replace nothing.
func claim(dir string) (*Site, error) {
	s, err := at(dir)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(ownFiles, s.has); i >= 0 && !s.has(manifestFile) {
		return nil, fmt.Errorf("%s has its own %s, which a site would replace: choose a new folder", dir, ownFiles[i])
	}
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return nil, err
	}
	return s, s.load()
}

// at reads a folder's name as the server will read that of the configuration in it.
func at(dir string) (*Site, error) {
	dir, err := config.ResolvePath("", dir)
	return &Site{dir: dir}, err
}

// load takes the lock, and reads the manifest or writes the first.
func (s *Site) load() (err error) {
	s.lock, err = filelock.TryFile(s.path(lockFile))
	if errors.Is(err, filelock.ErrHeld) {
		return fmt.Errorf("another command is changing %s: wait until it has ended", s.dir)
	}
	if err != nil {
		return err
	}
	if s.has(manifestFile) {
		err = s.readManifest()
	} else {
		err = s.record()
	}
	if err != nil {
		s.Close()
	}
	return err
}

// Close lets other commands change the site.
func (s *Site) Close() { s.lock.Close() }

// Datasets lists the site's datasets.
func (s *Site) Datasets() []Dataset { return slices.Clone(s.datasets) }

func (s *Site) readManifest() error {
	data, err := os.ReadFile(s.path(manifestFile))
	if err != nil {
		return err
	}
	s.datasets, err = parseManifest(data)
	if err != nil {
		return fmt.Errorf("%s: %w", s.path(manifestFile), err)
	}
	return nil
}

func parseManifest(data []byte) ([]Dataset, error) {
	var m manifest
	if err := json.Unmarshal(data, &m); err != nil {
		return nil, err
	}
	if m.Datasets == nil { // so another program's file does not give the folder away
		return nil, errors.New("it is not the file of an Argos site")
	}
	if m.Version != manifestVersion {
		return nil, fmt.Errorf("it has version %d, and this release reads version %d", m.Version, manifestVersion)
	}
	return m.Datasets, checkDatasets(m.Datasets)
}

func checkDatasets(datasets []Dataset) error {
	named := map[string]bool{}
	for _, d := range datasets {
		if err := d.check(); err != nil {
			return err
		}
		if named[d.Name] {
			return fmt.Errorf("two datasets are named %s", d.Name)
		}
		named[d.Name] = true
	}
	return nil
}

// record saves the manifest with these datasets in it, in place of any of the same names.
func (s *Site) record(datasets ...Dataset) error {
	for _, d := range datasets {
		if i := s.index(d.Name); i >= 0 {
			s.datasets[i] = d
		} else {
			s.datasets = append(s.datasets, d)
		}
	}
	listed := append([]Dataset{}, s.datasets...) // never null
	data, err := json.MarshalIndent(manifest{Version: manifestVersion, Datasets: listed}, "", "  ")
	if err != nil {
		return err
	}
	return atomicfile.WriteFile(s.path(manifestFile), append(data, '\n'), 0o600)
}

func (s *Site) index(name string) int {
	return slices.IndexFunc(s.datasets, func(d Dataset) bool { return d.Name == name })
}

func (s *Site) path(name string) string { return filepath.Join(s.dir, name) }

func datasetFile(name string) string { return filepath.Join(datasetsDir, name+".argos") }

// has counts a file that cannot be examined as present, so that nothing replaces it.
func (s *Site) has(name string) bool {
	_, err := os.Lstat(s.path(name))
	return !errors.Is(err, fs.ErrNotExist)
}
