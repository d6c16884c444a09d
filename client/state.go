package client

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/argos/argos/internal/base/atomicfile"
	"github.com/argos/argos/transcript"
	"github.com/argos/argos/verifier"
)

// state is what a client keeps. In a folder, each name carries its version:
//
//	secret.v1     32 random bytes, from which every key is derived
//	uploads.v1/   the digest of each set of keys that has been uploaded
//	seen.v1/H/    for the dataset whose name hashes to H, an empty file named
//	              PUBLISHER-VERSION-COMMITMENT for the newest version seen
//
// Processes share the folder without locks: they add files, and remove only
// those that a newer one makes redundant.
type state struct {
	dir   string
	fresh bool
	keys  *keyring

	mu        sync.Mutex
	sightings map[string][]sighting // in place of seen.v1 when there is no folder
}

func (s *state) open() error {
	s.keys, s.sightings = randomKeyring(), map[string][]sighting{}
	if s.dir == "" || s.fresh {
		return nil
	}
	s.keys.dir = filepath.Join(s.dir, "uploads.v1")
	path := filepath.Join(s.dir, "secret.v1")
	secret, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		// If two processes race, one's secret is used once and lost, which is harmless.
		if err := os.MkdirAll(s.dir, 0o700); err != nil {
			return err
		}
		return atomicfile.WriteFile(path, s.keys.secret[:], 0o600)
	case err != nil:
		return err
	case len(secret) != len(s.keys.secret):
		return fmt.Errorf("%s is damaged: delete it to start with new keys", path)
	}
	s.keys.secret = [32]byte(secret)
	return nil
}

func randomKeyring() *keyring {
	k := new(keyring)
	k.notes, _ = lru.New[transcript.Digest, transcript.Digest](maxNotes) // fails only on a size below 1
	rand.Read(k.secret[:])
	return k
}

// keyring returns the keys for one run.
func (s *state) keyring() *keyring {
	if s.fresh {
		return randomKeyring()
	}
	return s.keys
}

// A sighting is a signed version of a dataset.
type sighting struct {
	publisher  transcript.Digest // of the publisher's key
	version    uint64
	commitment transcript.Digest
}

const sightingFormat = "%x-%d-%x"

func (v sighting) name() string {
	return fmt.Sprintf(sightingFormat, v.publisher[:], v.version, v.commitment[:])
}

func (s *state) seenDir(dataset string) string {
	return filepath.Join(s.dir, "seen.v1", transcript.Digest(sha256.Sum256([]byte(dataset))).String())
}

func (s *state) seen(dataset string) ([]sighting, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.dir == "" {
		return s.sightings[dataset], nil
	}
	entries, err := os.ReadDir(s.seenDir(dataset))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var seen []sighting
	for _, e := range entries {
		var publisher, commitment []byte
		var version uint64
		if _, err := fmt.Sscanf(e.Name(), sightingFormat, &publisher, &version, &commitment); err == nil && len(publisher) == 32 && len(commitment) == 32 {
			seen = append(seen, sighting{transcript.Digest(publisher), version, transcript.Digest(commitment)})
		}
	}
	return seen, nil
}

// see refuses a version that is older than one seen before, or that gives one
// number a second commitment. It records any other.
func (s *state) see(dataset string, v sighting, before []sighting) error {
	for _, old := range before {
		switch {
		case old.publisher != v.publisher:
		case old.version > v.version:
			return fmt.Errorf("%w: the server offers version %d of %s, older than version %d, which this client has seen", verifier.ErrFailed, v.version, dataset, old.version)
		case old.version == v.version && old.commitment != v.commitment:
			return fmt.Errorf("%w: version %d of %s has a second commitment, %s; this client has seen %s", verifier.ErrFailed, v.version, dataset, v.commitment, old.commitment)
		}
	}
	if slices.Contains(before, v) {
		return nil
	}
	outdated := func(old sighting) bool { return old.publisher == v.publisher && old.version < v.version }
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.dir == "" {
		s.sightings[dataset] = append(slices.DeleteFunc(slices.Clone(s.sightings[dataset]), outdated), v)
		return nil
	}
	dir := s.seenDir(dataset)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if err := atomicfile.WriteFile(filepath.Join(dir, v.name()), nil, 0o600); err != nil {
		return err
	}
	for _, old := range before {
		if outdated(old) {
			_ = os.Remove(filepath.Join(dir, old.name()))
		}
	}
	return nil
}
