package keyupload

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"runtime"
	"slices"

	"github.com/tuneinsight/lattigo/v5/core/rlwe"
	"golang.org/x/sync/errgroup"

	"github.com/argos/argos/fhe/internal/lattigocodec"
	"github.com/argos/argos/transcript"
)

// Generate returns the messages that upload a secret's keys, seeded. The same secret and
// specs, in any order, give the same messages.
func Generate(s *lattigocodec.Secret, specs []lattigocodec.KeySpec) ([][]byte, error) {
	m := manifest{codec: s.Codec(), seeded: true, specs: sorted(specs)}
	return m.messages(func(dst []byte, r row) []byte { return s.AppendRow(dst, m.specs[r.key], r.index) })
}

// Size returns the bytes in all of [Generate]'s messages.
func Size(c *lattigocodec.Codec, specs []lattigocodec.KeySpec) int64 {
	m := manifest{codec: c, seeded: true, specs: specs}
	size := int64(len(m.encode()))
	for _, p := range m.pieces() {
		size += int64(p.size)
	}
	return size
}

// Pack returns the messages that upload keys that lattigo made.
func Pack(c *lattigocodec.Codec, keys *rlwe.MemEvaluationKeySet) ([][]byte, error) {
	m := manifest{codec: c}
	var rows [][]rlwe.VectorQP // by key
	add := func(kind lattigocodec.KeyKind, element uint64, key rlwe.GadgetCiphertext) error {
		spec, keyRows, err := c.Disassemble(kind, element, key)
		m.specs = append(m.specs, spec)
		rows = append(rows, keyRows)
		return err
	}

	if key := keys.RelinearizationKey; key != nil {
		if err := add(lattigocodec.Relinearization, 0, key.GadgetCiphertext); err != nil {
			return nil, err
		}
	}
	for _, element := range slices.Sorted(maps.Keys(keys.GaloisKeys)) {
		key := keys.GaloisKeys[element]
		if key == nil || key.GaloisElement != element {
			return nil, fmt.Errorf("the key filed under Galois element %d is nil, or is for another", element)
		}
		if err := add(lattigocodec.Galois, element, key.GadgetCiphertext); err != nil {
			return nil, err
		}
	}
	return m.messages(func(dst []byte, r row) []byte { return c.AppendRow(dst, rows[r.key][r.index]) })
}

// Digest returns the digest under which an enclave stores the keys that the messages upload.
func Digest(messages [][]byte) transcript.Digest {
	digests := make([]transcript.Digest, len(messages))
	for i, m := range messages {
		digests[i] = sha256.Sum256(m)
	}
	return transcript.KeysDigest(digests)
}

// messages returns the manifest and then the pieces, which it encodes in parallel.
func (m manifest) messages(appendRow func(dst []byte, r row) []byte) ([][]byte, error) {
	if err := m.check(); err != nil {
		return nil, err
	}
	pieces := m.pieces()
	messages := make([][]byte, 1+len(pieces))
	messages[0] = m.encode()

	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, p := range pieces {
		group.Go(func() error {
			message := make([]byte, 0, p.size)
			for _, r := range p.rows {
				message = appendRow(message, r)
			}
			messages[1+i] = message
			return nil
		})
	}
	return messages, group.Wait()
}
