package server

import (
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/argos/argos/enclave"
	"github.com/argos/argos/fhe/internal/program"
	"github.com/argos/argos/fhe/internal/scheme"
	"github.com/argos/argos/transcript"
)

// A keySet is a finished upload.
type keySet struct {
	set    *scheme.Set
	primes int
	keys   scheme.Keys
}

// An upload collects keys, one a call, in the order of their steps.
type upload struct {
	reserve func(bytes, peak int64) error
	started bool
	last    program.KeyHeader
	digests []transcript.Digest
	keys    scheme.Keys
}

// add takes the next key. After the last, it caches the set under the digest of all the
// messages, so that no client can replace another's keys.
func (u *upload) add(message []byte) error {
	h, data, err := program.ParseKeyHeader(message)
	if err != nil {
		return err
	}
	if u.started && !follows(h, u.last) {
		return errors.New("the evaluation key does not follow the one before it")
	}
	u.started = true

	each := h.Set.KeyMemory(h.Primes)
	total := each * int64(len(u.keys)+1+h.Remaining)
	if total > program.MaxState {
		return fmt.Errorf("the evaluation keys take %d bytes, and the limit is %d", total, program.MaxState)
	}
	size := each * int64(len(u.keys)+1)
	if err := u.reserve(size, total); err != nil {
		return err
	}

	key, err := h.Set.DecodeKey(data, h.Primes, h.Step)
	if err != nil {
		return err
	}
	u.keys[h.Step] = key
	u.last = h
	u.digests = append(u.digests, sha256.Sum256(message))
	if h.Remaining == 0 {
		keyCache.Put(transcript.KeysDigest(u.digests), &keySet{h.Set, h.Primes, u.keys}, size)
	}
	return nil
}

// follows reports whether a key may come straight after last.
func follows(h, last program.KeyHeader) bool {
	sameParameters := h.Set == last.Set && h.Primes == last.Primes
	return sameParameters && h.Step > last.Step && h.Remaining == last.Remaining-1
}

// findKeys returns the keys that a request names, if they are those that it needs.
func findKeys(digest transcript.Digest, p *program.Program, steps []int) (scheme.Keys, error) {
	needed := len(steps) > 0
	named := digest != transcript.Digest{}
	if needed != named {
		return nil, errors.New("a request must name evaluation keys if its program needs them, and only then")
	}
	if !needed {
		return nil, nil
	}

	found, ok := keyCache.Get(digest)
	if !ok {
		return nil, enclave.ErrKeysMissing
	}
	if found.set != p.Set || found.primes != p.Primes {
		return nil, errors.New("the evaluation keys are for other parameters")
	}
	for _, step := range steps {
		if found.keys[step] == nil {
			return nil, fmt.Errorf("the evaluation keys lack the one for step %d", step)
		}
	}
	return found.keys, nil
}
