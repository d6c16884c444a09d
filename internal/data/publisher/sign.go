package publisher

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/argos/argos/internal/base/atomicfile"
	"github.com/argos/argos/internal/data/publication"
	"github.com/argos/argos/transcript"
)

// ChainPath returns the file, beside a dataset, whose chain ends in that
// dataset's publication.
func ChainPath(datasetPath string) string { return datasetPath + ".signed" }

// DeltaPath returns the file, beside a dataset, that holds the delta to it from
// the version that it was built after.
func DeltaPath(datasetPath string) string { return datasetPath + ".delta" }

// ShardPath returns the file, beside a dataset, of one of its shards.
func ShardPath(datasetPath string, index, count int) string {
	extension := filepath.Ext(datasetPath)
	return fmt.Sprintf("%s.%d-of-%d%s", strings.TrimSuffix(datasetPath, extension), index, count, extension)
}

func (k *Key) ledgerPath(name string) string { return k.path + "." + url.PathEscape(name) + ".chain" }

// Publish signs the next version of name, and saves the chain that ends in it
// at [ChainPath]. It returns that publication and chain.
//
// Signing one version twice would look like cheating to clients. So the new one
// follows the latest that this key is known to have signed: in a ledger beside
// the key, at ChainPath, or in others, such as a server's chain. Notes of other
// keys and names are ignored, so others need not be trusted.
func (k *Key) Publish(
	name, datasetPath string, commitment transcript.Digest, expires time.Time, others []byte,
) (publication.Publication, []byte, error) {
	last, chain, err := k.latest(name, datasetPath, others)
	if err != nil {
		return publication.Publication{}, nil, err
	}

	next := last.Next(name, commitment, expires)
	signed, err := next.Sign(k)
	if err != nil {
		return next, nil, err
	}
	chain = append(chain, signed...)

	// The ledger goes first: after a crash, a version is unused but not reused.
	if err := atomicfile.WriteFile(k.ledgerPath(name), chain, 0o644); err != nil {
		return next, nil, fmt.Errorf(
			"the record of signed versions is kept beside the key, so its folder must be writable: %w", err)
	}
	return next, chain, atomicfile.WriteFile(ChainPath(datasetPath), chain, 0o644)
}

// PublishTo is [Key.Publish] for a server that has the chain theirs. If the latest
// version is this one, and the server has yet to take it, it is returned again.
//
// A version that a server has refused is never signed anew for other content or
// another expiry, since that server may have kept the first.
func (k *Key) PublishTo(
	name, datasetPath string, commitment transcript.Digest, expires time.Time, theirs []byte,
) (publication.Publication, []byte, error) {
	last, chain, err := k.latest(name, datasetPath, theirs)
	if err != nil {
		return publication.Publication{}, nil, err
	}
	taken, _, err := k.history(name, publication.Split(theirs))
	if err != nil {
		return publication.Publication{}, nil, err
	}
	if last.Version == taken.Version || last.Commitment != commitment || !nearly(last.Expires, expires) {
		return k.Publish(name, datasetPath, commitment, expires, theirs)
	}
	return last, chain, atomicfile.WriteFile(ChainPath(datasetPath), chain, 0o644)
}

// nearly reports whether a signature has nine tenths of the wanted life left, and no more than all of it.
func nearly(expires, wanted time.Time) bool {
	return !expires.After(wanted) && wanted.Sub(expires) <= time.Until(wanted)/10
}

// latest is [Key.history] of the ledger, the chain beside the dataset, and others.
func (k *Key) latest(name, datasetPath string, others []byte) (publication.Publication, []byte, error) {
	notes := publication.Split(others)
	for _, path := range []string{k.ledgerPath(name), ChainPath(datasetPath)} {
		saved, err := readNotes(path)
		if err != nil {
			return publication.Publication{}, nil, err
		}
		notes = append(notes, saved...)
	}
	return k.history(name, notes)
}

// readNotes returns the notes of a chain file, which may be absent but not damaged.
func readNotes(path string) ([][]byte, error) {
	chain, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	notes := publication.Split(chain)
	for _, signed := range notes {
		if _, err := publication.Parse(signed); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	return notes, nil
}

// history returns the key's latest publication of name, and the longest
// unbroken chain that ends in it.
func (k *Key) history(name string, notes [][]byte) (last publication.Publication, chain []byte, err error) {
	verifier, err := publication.ParseKey(k.Public)
	if err != nil {
		return last, nil, err
	}

	signed := make(map[uint64][]byte) // by version
	hashes := make(map[uint64]transcript.Digest)
	for _, text := range notes {
		p, err := publication.Open(text, verifier)
		if err != nil || p.Name != name {
			continue
		}
		if hash, ok := hashes[p.Version]; ok && hash != p.Hash() {
			return last, nil, fmt.Errorf("%w: there are two of version %d of %s; publish under a new key",
				publication.ErrFork, p.Version, name)
		}
		signed[p.Version], hashes[p.Version] = text, p.Hash()
		if p.Version > last.Version {
			last = p
		}
	}

	var run [][]byte
	for version := last.Version; signed[version] != nil; version-- {
		run = append(run, signed[version])
	}
	slices.Reverse(run)
	chain = slices.Concat(run...)
	_, err = publication.OpenChain(chain, verifier)
	return last, chain, err
}
