package request

import (
	"crypto/sha256"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/lattice"
	"github.com/argos/argos/transcript"
)

// Application is the name under which statements and policies know PIR.
const Application = "pir"

// MaxLookups is the most lookups in one call.
const MaxLookups = 8

// Schemes maps the name of a scheme to its parser.
type Schemes map[string]Parser

// A Parser reads the statements of all of a dataset's shards, which are in order and at least one.
// It refuses a layout that no honest enclave would choose for the header.
type Parser func([]transcript.Statement) (dataset.Header, Layout, error)

// A Layout is how one scheme has laid out the shards of one version of a dataset.
type Layout interface {
	// ReplySize returns the length of a shard's reply to one lookup. A call's output is the replies
	// to its lookups, in order.
	ReplySize(shard int) int
	// NewQuerier starts a request. Both seeds are private: key is the same from one request to the
	// next, and random is this request's alone.
	NewQuerier(key, random lattice.Seed) Querier
}

// A Querier encrypts and decrypts for one request. It is safe for concurrent use. It draws only from
// its seeds, so that saved evidence makes the same inputs again.
type Querier interface {
	// Input returns one call to a shard, whose size and cost do not depend on what is looked up.
	// keys names the evaluation keys of a [KeyUploader], and is zero otherwise.
	Input(keys transcript.Digest, shard int, lookups []Lookup) []byte
	// Value decrypts a shard's verified reply to a lookup. It returns nil for an absent key, and
	// never for an empty value.
	Value(shard int, lookup Lookup, reply []byte) []byte
}

// A KeyUploader is a [Querier] whose evaluation keys the enclave keeps between requests.
type KeyUploader interface {
	// KeysInput returns the call that uploads the keys. It depends only on the key seed.
	KeysInput() []byte
}

// KeysDigest names the evaluation keys that a call uploads.
func KeysDigest(input []byte) transcript.Digest {
	return transcript.KeysDigest([]transcript.Digest{sha256.Sum256(input)})
}

// A Lookup is one question as it is put to one shard.
type Lookup struct {
	// Number counts a request's lookups from 0, padding included. Each call starts at a multiple of
	// MaxLookups.
	Number int
	// Key is a normalised key, in a dataset that has keys.
	Key []byte
	// Offset is a record's place in the shard, in an Indexed dataset.
	Offset uint64
}
