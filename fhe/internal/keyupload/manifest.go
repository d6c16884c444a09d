// Package keyupload takes a client's lattigo keys to an enclave: in pieces, once, and under
// the digest of those pieces. The client gives the messages from [Generate] or [Pack] to
// client.Target.UseKeys, and the enclave gives them to a [Store].
//
// The first message is a manifest, which fixes the size of every other before any work is done.
package keyupload

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/argos/argos/fhe/internal/lattigocodec"
)

const (
	// MaxMemory is the most that one set of keys may take once it is decoded.
	MaxMemory = 1 << 30
	// maxPiece keeps the largest set within the 1,024 messages that a fleet stores for one.
	maxPiece = 8 << 20

	magic = "argos/keys/1\n"
)

// Begins reports whether a message is the first of an upload.
func Begins(message []byte) bool { return bytes.HasPrefix(message, []byte(magic)) }

// A manifest is encoded as the magic, the parameters' description, a byte that is 1 if the
// rows are seeded and 0 if not, and then the specs in ascending order.
type manifest struct {
	codec  *lattigocodec.Codec
	seeded bool
	specs  []lattigocodec.KeySpec
}

func (m manifest) encode() []byte {
	var seeded byte
	if m.seeded {
		seeded = 1
	}
	b := slices.Concat([]byte(magic), m.codec.Description(), []byte{seeded})
	for _, k := range m.specs {
		b = k.Append(b)
	}
	return b
}

func parseManifest(c *lattigocodec.Codec, message []byte) (manifest, error) {
	rest, ok := bytes.CutPrefix(message, slices.Concat([]byte(magic), c.Description()))
	if !ok {
		return manifest{}, errOtherParameters
	}
	if len(rest)%lattigocodec.KeySpecSize != 1 || rest[0] > 1 {
		return manifest{}, errors.New("the list of keys is malformed")
	}

	m := manifest{codec: c, seeded: rest[0] == 1}
	var memory int64
	for encoded := range slices.Chunk(rest[1:], lattigocodec.KeySpecSize) {
		k, err := c.ParseKeySpec([lattigocodec.KeySpecSize]byte(encoded))
		if err != nil {
			return manifest{}, err
		}
		m.specs = append(m.specs, k)
		memory += c.KeyMemory(k)
		if memory > MaxMemory {
			break // and check says so
		}
	}
	return m, m.check()
}

var errOtherParameters = errors.New("the keys are for other parameters")

func (m manifest) check() error {
	if len(m.specs) == 0 {
		return errors.New("there are no keys")
	}
	for i, k := range m.specs {
		if err := m.codec.CheckKey(k); err != nil {
			return err
		}
		if i > 0 && m.specs[i-1].Compare(k) >= 0 {
			return fmt.Errorf("%v is repeated or out of order", k)
		}
	}
	if memory := m.memory(); memory > MaxMemory {
		return fmt.Errorf("the keys take %d MiB or more of memory, and the limit is %d MiB", memory>>20, MaxMemory>>20)
	}
	return nil
}

func (m manifest) memory() (total int64) {
	for _, k := range m.specs {
		total += m.codec.KeyMemory(k)
	}
	return total
}

// A piece is one message after the manifest.
type piece struct {
	rows []row
	size int
}

// A row is given by its key's place in the manifest, and its own in that key.
type row struct{ key, index int }

// pieces cuts the rows of all the keys, in order, into the longest runs within maxPiece.
// A row that is longer has a piece to itself.
func (m manifest) pieces() []piece {
	var pieces []piece
	for key, k := range m.specs {
		size := m.codec.RowSize(k, m.seeded)
		for index := range m.codec.Rows(k) {
			if len(pieces) == 0 || pieces[len(pieces)-1].size+size > maxPiece {
				pieces = append(pieces, piece{})
			}
			last := &pieces[len(pieces)-1]
			last.rows = append(last.rows, row{key, index})
			last.size += size
		}
	}
	return pieces
}

func sorted(specs []lattigocodec.KeySpec) []lattigocodec.KeySpec {
	return slices.SortedFunc(slices.Values(specs), lattigocodec.KeySpec.Compare)
}
