package client

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/argos/argos/transcript"
)

// WearSeed is [Target.Seed] for a scheme whose results reveal a little of their key, as
// those of CKKS do. wear is the share of a key's life that this run's results use up. Once
// the shares pass 1 the key is retired, and a new one takes its place.
//
// kept is whether other runs may be given the same seed. It is false with fresh keys, for
// a wear of 1 or more, and if the wear cannot be recorded.
func (t *Target) WearSeed(parameters string, wear float64) (seed [32]byte, kept bool) {
	c, keys := t.run.client, t.run.keys
	anchors := t.run.offer.policy.Anchors()
	id := keys.derive("argos/v1/client/wear", string(anchors[:]), t.statement.Application, parameters)

	mine := newUse(wear)
	first := mine
	if !c.state.fresh && wear < 1 {
		first, kept = c.state.wear(id, mine)
	}
	return keys.derive("argos/v1/client/worn", string(id[:]), string(first[:nonceSize])), kept
}

// A use is a random nonce and a uint32, its share of keyLife. A ledger is the uses of one
// key, which is derived from the first. So to lose a ledger is to retire its key.
type use [nonceSize + 4]byte

const (
	nonceSize = 28
	keyLife   = 1 << 30
	minWear   = 1.0 / 4096 // bounds a ledger's length
)

func newUse(wear float64) (u use) {
	rand.Read(u[:nonceSize])
	share := min(max(wear, minWear), 1)
	binary.BigEndian.PutUint32(u[nonceSize:], uint32(math.Ceil(share*keyLife)))
	return u
}

// wear adds a use to the current key's ledger, or else begins the next key's, and returns
// the ledger's first use. If it can do neither, it returns u itself.
func (s *state) wear(id transcript.Digest, u use) (first use, recorded bool) {
	for range 2 {
		ledger, err := s.appendUse(id, u)
		if err == nil && withinLife(ledger) {
			return use(ledger), true
		}
		s.removeLedger(id)
	}
	return u, false
}

// withinLife is false for a ledger that a full disk has cut short.
func withinLife(ledger []byte) bool {
	if len(ledger) == 0 || len(ledger)%len(use{}) != 0 {
		return false
	}
	var total uint64
	for u := range slices.Chunk(ledger, len(use{})) {
		total += uint64(binary.BigEndian.Uint32(u[nonceSize:]))
	}
	return total <= keyLife
}

// appendUse returns the ledger with u in it. A process reads after it has appended, so of
// two that race, at least one counts both.
func (s *state) appendUse(id transcript.Digest, u use) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.dir == "" {
		s.ledgers[id] = append(s.ledgers[id], u[:]...)
		return bytes.Clone(s.ledgers[id]), nil
	}

	if err := os.MkdirAll(filepath.Dir(s.ledgerPath(id)), 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(s.ledgerPath(id), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if _, err := file.Write(u[:]); err != nil {
		return nil, err
	}
	return io.ReadAll(io.NewSectionReader(file, 0, math.MaxInt64))
}

// removeLedger ignores a failure, since a ledger that stays is still past its life.
func (s *state) removeLedger(id transcript.Digest) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.ledgers, id)
	if s.dir != "" {
		_ = os.Remove(s.ledgerPath(id))
	}
}

func (s *state) ledgerPath(id transcript.Digest) string {
	return filepath.Join(s.dir, "wear.v1", id.String())
}
