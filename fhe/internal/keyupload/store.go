package keyupload

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tuneinsight/lattigo/v5/core/rlwe"

	"github.com/argos/argos/enclave"
	"github.com/argos/argos/fhe/internal/lattigocodec"
	"github.com/argos/argos/internal/lattice/keycache"
	"github.com/argos/argos/transcript"
)

const (
	maxSets = 1024
	setIdle = 30 * time.Minute
)

// A Set is a finished upload. Exchanges share it, so nothing may change it.
type Set struct {
	lattigocodec.Keys
	Specs []lattigocodec.KeySpec // in ascending order

	parameters []byte
}

// A Store holds an enclave's sets of keys. It is safe for concurrent use.
type Store struct{ cache *keycache.Cache[*Set] }

// NewStore returns a store that drops the least recently used sets past maxBytes.
func NewStore(maxBytes int64) *Store { return &Store{keycache.New[*Set](maxSets, maxBytes, setIdle)} }

// Find returns the set that a query names, or [enclave.ErrKeysMissing]. A fleet restores
// missing keys only for a query's first call, so look for them then.
func (s *Store) Find(digest transcript.Digest, c *lattigocodec.Codec) (*Set, error) {
	set, ok := s.cache.Get(digest)
	if !ok {
		return nil, enclave.ErrKeysMissing
	}
	if !bytes.Equal(set.parameters, c.Description()) {
		return nil, errOtherParameters
	}
	return set, nil
}

// Exactly returns a check, for [Store.Receive] and [Set.Specs], that accepts only the given
// keys. lattigo uses a key whose level is too low without an error, and leaves in the
// result whatever its evaluator's buffers held before.
func Exactly(want []lattigocodec.KeySpec) func([]lattigocodec.KeySpec) error {
	want = sorted(want)
	return func(specs []lattigocodec.KeySpec) error {
		if !slices.Equal(specs, want) {
			return errors.New("the keys are not those that the service needs")
		}
		return nil
	}
}

// An Upload is the enclave's end of one exchange that uploads keys.
type Upload struct {
	store   *Store
	codec   *lattigocodec.Codec
	accept  func([]lattigocodec.KeySpec) error
	reserve func(bytes, peak int64) error

	manifest manifest
	pieces   []piece           // that are still to come
	rows     [][]rlwe.VectorQP // by key
	memory   int64             // of rows
	digests  []transcript.Digest
}

// Receive starts an upload. It asks accept whether the listed keys are wanted. Before it
// decodes a piece, it asks reserve for the memory that it will then hold, and will at most.
func (s *Store) Receive(
	c *lattigocodec.Codec, accept func([]lattigocodec.KeySpec) error, reserve func(bytes, peak int64) error,
) *Upload {
	return &Upload{store: s, codec: c, accept: accept, reserve: reserve}
}

// Add takes the next message. After the last, it stores the set under the digest of all the
// messages, so that no client can replace another's keys. An error ends the upload.
func (u *Upload) Add(message []byte) error {
	add := u.addPiece
	if len(u.digests) == 0 {
		add = u.begin
	}
	if err := add(message); err != nil {
		return err
	}
	u.digests = append(u.digests, sha256.Sum256(message))
	if len(u.pieces) == 0 {
		u.finish()
	}
	return nil
}

func (u *Upload) begin(message []byte) error {
	m, err := parseManifest(u.codec, message)
	if err != nil {
		return err
	}
	if err := u.accept(m.specs); err != nil {
		return err
	}
	u.manifest = m
	u.pieces = m.pieces()
	u.rows = make([][]rlwe.VectorQP, len(m.specs))
	return nil
}

func (u *Upload) addPiece(message []byte) error {
	if len(u.pieces) == 0 {
		return errors.New("a message follows the last piece of the keys")
	}
	p := u.pieces[0]
	if len(message) != p.size {
		return fmt.Errorf("a piece of the keys has %d bytes, and must have %d", len(message), p.size)
	}
	for _, r := range p.rows {
		k := u.manifest.specs[r.key]
		u.memory += u.codec.KeyMemory(k) / int64(u.codec.Rows(k))
	}
	if err := u.reserve(u.memory, u.manifest.memory()); err != nil {
		return err
	}

	for _, r := range p.rows {
		decoded, rest, err := u.codec.ReadRow(message, u.manifest.specs[r.key], u.manifest.seeded)
		if err != nil {
			return err
		}
		u.rows[r.key] = append(u.rows[r.key], decoded)
		message = rest
	}
	u.pieces = u.pieces[1:]
	return nil
}

func (u *Upload) finish() {
	set := &Set{Specs: u.manifest.specs, parameters: u.codec.Description()}
	set.Evaluation = rlwe.NewMemEvaluationKeySet(nil)
	for key, k := range set.Specs {
		u.codec.Assemble(&set.Keys, k, u.rows[key])
	}
	u.store.cache.Put(transcript.KeysDigest(u.digests), set, u.manifest.memory())
}
