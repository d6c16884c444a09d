// Package publication is a publisher's signed word that a dataset's name stands
// for a commitment, until a time. [Publication.Sign] makes one, and [Open] and
// [OpenChain] check them. It is a signed note (golang.org/x/mod/sumdb/note) with
// this text:
//
//	argos publication v1
//	name oui
//	version 2
//	commitment HEX
//	expires 2027-01-02T15:04:05Z
//	previous HEX
//
// Versions count up from 1. Previous is the hash of the version before, and zero
// in the first. A chain is such notes joined together, oldest first.
package publication

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"golang.org/x/mod/sumdb/note"

	"github.com/argos/argos/transcript"
)

const (
	firstLine = "argos publication v1\n"
	format    = firstLine + "name %s\nversion %d\ncommitment %s\nexpires %s\nprevious %s\n"
	hashLabel = "argos/v1/publication"
	maxNote   = 16 << 10
)

var validName = regexp.MustCompile(`^[!-~]{1,128}$`)

// The faults that callers tell apart.
var (
	ErrMalformed = errors.New("the publication is ill formed")
	ErrSignature = errors.New("the publication is not signed by the publisher's key")
	ErrExpired   = errors.New("the publication has expired")
	ErrRollback  = errors.New("the publication is older than one seen before")
	ErrFork      = errors.New("the publisher signed two different histories")
	ErrGap       = errors.New("a publication is missing from the chain")
)

// A Publication is the content of one note.
type Publication struct {
	Name       string
	Version    uint64
	Commitment transcript.Digest
	Expires    time.Time // in whole seconds
	Previous   transcript.Digest
}

func (p Publication) text() string {
	return fmt.Sprintf(format, p.Name, p.Version, p.Commitment, p.Expires.UTC().Format(time.RFC3339), p.Previous)
}

// Hash names a publication. It leaves out the signatures, to which anyone can add.
func (p Publication) Hash() transcript.Digest {
	return sha256.Sum256(append([]byte{byte(len(hashLabel))}, hashLabel+p.text()...))
}

// Next returns the publication that follows p. The zero Publication comes
// before version 1.
func (p Publication) Next(name string, commitment transcript.Digest, expires time.Time) Publication {
	next := Publication{
		Name:       name,
		Version:    p.Version + 1,
		Commitment: commitment,
		Expires:    expires.UTC().Truncate(time.Second),
	}
	if p.Version > 0 {
		next.Previous = p.Hash()
	}
	return next
}

// Sign returns p as a signed note.
func (p Publication) Sign(key note.Signer) ([]byte, error) {
	if !validName.MatchString(p.Name) {
		return nil, fmt.Errorf("%w: %q is not a dataset's name", ErrMalformed, p.Name)
	}
	if _, err := parseText(p.text()); err != nil {
		return nil, err
	}
	return note.Sign(&note.Note{Text: p.text()}, key)
}

// parseText accepts only the one text that a valid publication has.
func parseText(text string) (Publication, error) {
	p, err := scanFields(text)
	if err != nil || p.text() != text {
		return Publication{}, ErrMalformed
	}
	hasPrevious := p.Previous != transcript.Digest{}
	if !validName.MatchString(p.Name) || p.Version == 0 || hasPrevious != (p.Version > 1) {
		return Publication{}, ErrMalformed
	}
	return p, nil
}

func scanFields(text string) (p Publication, err error) {
	var commitment, expires, previous string
	if _, err := fmt.Sscanf(text, format, &p.Name, &p.Version, &commitment, &expires, &previous); err != nil {
		return p, err
	}
	if err := p.Commitment.UnmarshalText([]byte(commitment)); err != nil {
		return p, err
	}
	if err := p.Expires.UnmarshalText([]byte(expires)); err != nil {
		return p, err
	}
	err = p.Previous.UnmarshalText([]byte(previous))
	return p, err
}

// Parse reads a note without checking who signed it. It is for servers, which
// only pass notes on.
func Parse(signed []byte) (Publication, error) {
	if len(signed) > maxNote {
		return Publication{}, ErrMalformed
	}
	// Given no keys, Open returns a well-formed note inside this error.
	_, err := note.Open(signed, nil)
	unverified, ok := errors.AsType[*note.UnverifiedNoteError](err)
	if !ok {
		return Publication{}, ErrMalformed
	}
	return parseText(unverified.Note.Text)
}

// Open reads a note, and checks that key signed it. The caller still has to
// compare Name and Commitment, and to call [Publication.CheckTime].
func Open(signed []byte, key note.Verifier) (Publication, error) {
	p, err := Parse(signed)
	if err != nil {
		return Publication{}, err
	}
	if _, err := note.Open(signed, note.VerifierList(key)); err != nil {
		return Publication{}, ErrSignature
	}
	return p, nil
}

// CheckTime fails if p has expired at the given time.
func (p Publication) CheckTime(at time.Time) error {
	if !at.Before(p.Expires) {
		return fmt.Errorf("%w: version %d of %s held until %s",
			ErrExpired, p.Version, p.Name, p.Expires.Format(time.RFC3339))
	}
	return nil
}

// CheckAfter fails if a client that has accepted seen, for the same name and
// publisher, must refuse p. Over a gap in versions, it cannot see a fork.
func (p Publication) CheckAfter(seen Publication) error {
	switch {
	case p.Version < seen.Version:
		return fmt.Errorf("%w: version %d of %s, after version %d", ErrRollback, p.Version, p.Name, seen.Version)
	case p.Version == seen.Version && p.Hash() != seen.Hash():
		return fmt.Errorf("%w: there are two of version %d of %s", ErrFork, p.Version, p.Name)
	case p.Version == seen.Version+1 && seen.Version > 0 && (p.Previous != seen.Hash() || p.Name != seen.Name):
		return fmt.Errorf("%w: version %d of %s follows another version %d", ErrFork, p.Version, p.Name, seen.Version)
	}
	return nil
}

// Split cuts a chain into its notes, without reading them.
func Split(chain []byte) (notes [][]byte) {
	for len(chain) > 0 {
		end := bytes.Index(chain, []byte("\n"+firstLine)) + 1
		if end == 0 {
			end = len(chain)
		}
		notes = append(notes, chain[:end:end])
		chain = chain[end:]
	}
	return notes
}

// OpenChain checks that key signed every note of a chain, and that each follows
// the one before. A chain may be empty, and may start after version 1. On a
// fault, it also returns the publications before it.
func OpenChain(chain []byte, key note.Verifier) ([]Publication, error) {
	var all []Publication
	for i, signed := range Split(chain) {
		p, err := openNext(signed, key, all)
		if err != nil {
			return all, fmt.Errorf("note %d of the chain: %w", i+1, err)
		}
		all = append(all, p)
	}
	return all, nil
}

// openNext opens a note that must directly follow the last of before, if any.
func openNext(signed []byte, key note.Verifier, before []Publication) (Publication, error) {
	p, err := Open(signed, key)
	if err != nil || len(before) == 0 {
		return p, err
	}
	last := before[len(before)-1]
	if err := p.CheckAfter(last); err != nil {
		return Publication{}, err
	}
	if p.Version != last.Version+1 {
		return Publication{}, fmt.Errorf("%w: version %d follows version %d", ErrGap, p.Version, last.Version)
	}
	return p, nil
}

// ParseKey reads a public key, as argos key create prints it.
func ParseKey(public string) (note.Verifier, error) {
	if strings.HasPrefix(strings.TrimSpace(public), "PRIVATE+") {
		return nil, errors.New("this is a private key: give the public key, which argos key show prints")
	}
	key, err := note.NewVerifier(strings.TrimSpace(public))
	if err != nil {
		return nil, errors.New("this is not a public key: want NAME+HASH+KEY, as argos key create prints it")
	}
	return key, nil
}
