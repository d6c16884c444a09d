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
//	wear.v1/      the ledger of each key that wears out
//	seen.v1/H/    for the dataset whose name hashes to H, an empty file named
//	              PUBLISHER-VERSION-COMMITMENT for the newest version seen
//
// Processes share the folder without locks: they add files or append to them, and
// remove only those that a newer one makes redundant.
type state struct {
	dir   string
	fresh bool
	keys  *keyring

	mu       sync.Mutex
	versions map[string][]signedVersion   // in place of seen.v1 when there is no folder
	ledgers  map[transcript.Digest][]byte // and of wear.v1
}

func (s *state) open() error {
	s.keys = randomKeyring()
	s.versions = map[string][]signedVersion{}
	s.ledgers = map[transcript.Digest][]byte{}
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
	k.uploads, _ = lru.New[transcript.Digest, transcript.Digest](maxUploads) // fails only on a size below 1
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

// A signedVersion is a version of a dataset that a publisher has signed.
type signedVersion struct {
	publisher  transcript.Digest // of the publisher's key
	version    uint64
	commitment transcript.Digest
}

const versionFormat = "%x-%d-%x"

func (v signedVersion) fileName() string {
	return fmt.Sprintf(versionFormat, v.publisher[:], v.version, v.commitment[:])
}

func parseFileName(name string) (v signedVersion, ok bool) {
	var publisher, commitment []byte
	_, err := fmt.Sscanf(name, versionFormat, &publisher, &v.version, &commitment)
	if err != nil || len(publisher) != len(v.publisher) || len(commitment) != len(v.commitment) {
		return signedVersion{}, false
	}
	v.publisher = transcript.Digest(publisher)
	v.commitment = transcript.Digest(commitment)
	return v, true
}

// checkAfter refuses a version that is older than one seen before, or that gives
// one number a second commitment.
func (v signedVersion) checkAfter(old signedVersion, dataset string) error {
	switch {
	case old.publisher != v.publisher:
		return nil
	case old.version > v.version:
		return fmt.Errorf("%w: the server offers version %d of %s, older than version %d, which this client has seen",
			verifier.ErrFailed, v.version, dataset, old.version)
	case old.version == v.version && old.commitment != v.commitment:
		return fmt.Errorf("%w: version %d of %s has a second commitment, %s; this client has seen %s",
			verifier.ErrFailed, v.version, dataset, v.commitment, old.commitment)
	}
	return nil
}

func (v signedVersion) supersedes(old signedVersion) bool {
	return old.publisher == v.publisher && old.version < v.version
}

func (s *state) seenDir(dataset string) string {
	return filepath.Join(s.dir, "seen.v1", transcript.Digest(sha256.Sum256([]byte(dataset))).String())
}

// seen returns the newest versions of a dataset that have been accepted.
func (s *state) seen(dataset string) ([]signedVersion, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.dir == "" {
		return s.versions[dataset], nil
	}
	entries, err := os.ReadDir(s.seenDir(dataset))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var seen []signedVersion
	for _, e := range entries {
		if v, ok := parseFileName(e.Name()); ok {
			seen = append(seen, v)
		}
	}
	return seen, nil
}

// accept checks a version against those seen before, and records it.
func (s *state) accept(dataset string, v signedVersion, before []signedVersion) error {
	for _, old := range before {
		if err := v.checkAfter(old, dataset); err != nil {
			return err
		}
	}
	if slices.Contains(before, v) {
		return nil
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.dir != "" {
		return saveVersion(s.seenDir(dataset), v, before)
	}
	// Callers of seen may still hold the old slice.
	kept := slices.DeleteFunc(slices.Clone(s.versions[dataset]), v.supersedes)
	s.versions[dataset] = append(kept, v)
	return nil
}

// saveVersion adds the new file before it removes older ones, so a crash leaves
// at worst a redundant file.
func saveVersion(dir string, v signedVersion, before []signedVersion) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if err := atomicfile.WriteFile(filepath.Join(dir, v.fileName()), nil, 0o600); err != nil {
		return err
	}
	for _, old := range before {
		if v.supersedes(old) {
			_ = os.Remove(filepath.Join(dir, old.fileName()))
		}
	}
	return nil
}
