package dataset

import (
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/publication"
	"github.com/argos/argos/internal/data/publisher"
	"github.com/argos/argos/internal/web/httpwire"
	"github.com/argos/argos/transcript"
)

// A Key signs the versions of datasets. It protects against a server's operator only
// if the operator does not have it.
//
// Clients take two versions with one number for cheating, so versions are counted in a
// file beside the key's. Keep the two together, and sign each name from one Key at a
// time. Goroutines may share a Key, and then take turns.
type Key struct {
	key     *publisher.Key
	signing sync.Mutex
}

// CreateKey writes a new key to a file that only its owner can read. It never replaces
// a file. The public key starts with name, which has no spaces and no +.
func CreateKey(path, name string) (*Key, error) { return newKey(publisher.CreateKey(path, name)) }

// LoadKey reads a file that [CreateKey] or "argos key create" wrote.
func LoadKey(path string) (*Key, error) { return newKey(publisher.LoadKey(path)) }

func newKey(key *publisher.Key, err error) (*Key, error) {
	if err != nil {
		return nil, err
	}
	return &Key{key: key}, nil
}

// Public returns the public key, which an auditor puts in the policy.
func (k *Key) Public() string { return k.key.Public }

// A Version is one content of a named dataset.
type Version struct {
	Commitment transcript.Digest
	// Number counts from 1, and clients accept the version until Expires. Both are
	// zero if it is not signed.
	Number  uint64
	Expires time.Time
}

func versionOf(commitment transcript.Digest, signed publication.Publication) Version {
	return Version{Commitment: commitment, Number: signed.Version, Expires: signed.Expires}
}

// Sign checks the dataset at path, and signs it as the next version of name. It needs no
// server. The signature goes to path + ".signed", where a [Publisher] and "argos serve" find it.
func (k *Key) Sign(name, path string, lifetime time.Duration) (Version, error) {
	if err := httpwire.CheckName(name); err != nil {
		return Version{}, err
	}
	if err := checkLifetime(lifetime); err != nil {
		return Version{}, err
	}
	commitment, err := commitmentOf(path)
	if err != nil {
		return Version{}, err
	}

	k.signing.Lock()
	defer k.signing.Unlock()
	signed, _, err := k.key.Publish(name, path, commitment, time.Now().Add(lifetime), nil)
	if err != nil {
		return Version{}, err
	}
	return versionOf(commitment, signed), nil
}

func checkLifetime(lifetime time.Duration) error {
	if lifetime < time.Second {
		return fmt.Errorf("a signature must last a second or more, not %v", lifetime)
	}
	return nil
}

// commitmentOf returns what a file's content commits to, not what the file says that it does.
func commitmentOf(path string) (transcript.Digest, error) {
	file, err := os.Open(path)
	if err != nil {
		return transcript.Digest{}, err
	}
	defer file.Close()

	state, err := dataset.Load(file)
	if err != nil {
		return transcript.Digest{}, fmt.Errorf("%s: %w", path, err)
	}
	return state.Commitment(), nil
}
