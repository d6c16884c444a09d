package store

import (
	"errors"
	"fmt"
	"slices"

	"golang.org/x/mod/sumdb/note"

	"github.com/argos/argos/internal/data/publication"
	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/transcript"
)

// Publication returns the signed note for the version that m gives, or "".
func (m Manifest) Publication() string {
	if !m.Signed || len(m.Publications) == 0 {
		return ""
	}
	return m.Publications[len(m.Publications)-1]
}

// Extend returns m with a new version's notes: the end of a publisher's chain,
// or none. A server does not know the publisher's key, so this only stops the
// mistakes for which clients would refuse the new version.
func (m Manifest) Extend(name string, commitment transcript.Digest, chain []byte) (Manifest, error) {
	notes := publication.Split(chain)
	if len(notes) == 0 {
		if m.Signed {
			return m, wire.Refuse(wire.Conflict, "%s is signed and this version is not, "+
				"so its clients would refuse it: sign it, or remove the dataset first", name)
		}
		return m, nil
	}

	var head publication.Publication // the last of m.Publications
	if n := len(m.Publications); n > 0 && signer(m.Publications[n-1]) == signer(string(notes[0])) {
		head, _ = publication.Parse([]byte(m.Publications[n-1])) // it parsed when it was stored
	} else {
		m.Publications = nil // a new key starts a new chain
	}

	var offered publication.Publication // after the loop, the last of the notes
	for _, signed := range notes {
		var err error
		offered, err = parseNote(name, signed)
		if err != nil {
			return m, err
		}
		if offered.Version <= head.Version {
			continue
		}
		if head.Version > 0 {
			if err := offered.CheckAfter(head); err != nil {
				return m, wire.AsRefusal(err, wire.Conflict)
			}
		}
		m.Publications = append(slices.Clip(m.Publications), string(signed))
		head = offered
	}

	if err := offered.CheckAfter(head); err != nil {
		return m, wire.AsRefusal(err, wire.Conflict)
	}
	if offered.Commitment != commitment {
		return m, wire.Refuse(wire.Invalid,
			"the signature is for the commitment %s, and the dataset has %s: sign it again",
			offered.Commitment, commitment)
	}
	m.Signed = true
	return m, nil
}

// parseNote reads a note that must be for the named dataset.
func parseNote(name string, signed []byte) (publication.Publication, error) {
	p, err := publication.Parse(signed)
	if err != nil {
		return p, wire.AsRefusal(err, wire.Invalid)
	}
	if p.Name != name {
		return p, wire.Refuse(wire.Invalid, "the signature is for the name %q, not %s", p.Name, name)
	}
	return p, nil
}

// signer names the key that a note claims to be signed with.
func signer(signed string) string {
	_, err := note.Open([]byte(signed), note.VerifierList())
	unverified, ok := errors.AsType[*note.UnverifiedNoteError](err)
	if !ok || len(unverified.Note.UnverifiedSigs) == 0 {
		return ""
	}
	first := unverified.Note.UnverifiedSigs[0]
	return fmt.Sprint(first.Name, "+", first.Hash)
}
