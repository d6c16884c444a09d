package verifier

import (
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/argos/argos/internal/data/publication"
	"github.com/argos/argos/transcript"
)

// A Dataset names the data that the caller means to query.
type Dataset struct {
	// Name is the dataset's name in the policy. Empty means that the
	// statement must have no dataset.
	Name string
	// Publication is the publisher's signed note, as the server gave it. A
	// dataset that is pinned to a commitment needs none.
	Publication []byte
}

// Provenance says why a dataset was accepted.
type Provenance struct {
	Name       string            `json:"name"`
	Commitment transcript.Digest `json:"commitment"`
	// Publisher is the key that signed this version, or "" if the policy pins
	// the commitment. A caller that keeps state should refuse a Version below
	// one that it has seen, and a second Commitment for the same Version.
	Publisher string    `json:"publisher,omitempty"`
	Version   uint64    `json:"version,omitempty"`
	Expires   time.Time `json:"expires,omitzero"`
}

// String describes the dataset for a person.
func (p Provenance) String() string {
	if p.Publisher == "" {
		return fmt.Sprintf("dataset %s (pinned, %.12s)", p.Name, p.Commitment)
	}
	return fmt.Sprintf("dataset %s (signed, version %d, %.12s)", p.Name, p.Version, p.Commitment)
}

// CheckStatement checks that a statement's header and root are those that the
// policy accepts for a dataset at the given time. The layout is the
// application's to check, and that an enclave made the statement is
// [Policy.Verify]'s.
func (p *Policy) CheckStatement(s transcript.Statement, d Dataset, at time.Time) (Provenance, error) {
	if err := p.checkExpiry(at); err != nil {
		return Provenance{}, err
	}
	if d.Name == "" {
		if len(s.Header) > 0 {
			return Provenance{}, failure(ErrDataset, "the server uses a dataset where none was asked for")
		}
		return Provenance{}, nil
	}
	pin, pinned := p.doc.Datasets[d.Name]
	found := Provenance{Name: d.Name, Commitment: s.Commitment()}
	switch {
	case !pinned:
		return Provenance{}, failure(ErrDataset, fmt.Sprintf("the policy does not pin dataset %q: add it with `argos policy pin`", d.Name))
	case len(s.Header) == 0:
		return Provenance{}, failure(ErrDataset, fmt.Sprintf("the server uses no dataset in place of %s", d.Name))
	case pin.Commitment == nil:
		return p.checkPublication(found, pin.Publisher, d.Publication, at)
	case *pin.Commitment != found.Commitment:
		return Provenance{}, failure(ErrDataset, fmt.Sprintf("the server's dataset %s has commitment %v, not the pinned %v", d.Name, found.Commitment, *pin.Commitment))
	}
	return found, nil
}

type publicationID struct {
	publisher string
	note      transcript.Digest
}

func (p *Policy) checkPublication(found Provenance, publisher string, note []byte, at time.Time) (Provenance, error) {
	if len(note) == 0 {
		return Provenance{}, failure(ErrDataset, fmt.Sprintf("the policy follows the publisher of %s, and the server shows no signed publication", found.Name))
	}
	id := publicationID{publisher, sha256.Sum256(note)}
	signed, known := p.publications.Get(id)
	if !known {
		key, err := publication.ParseKey(publisher)
		if err == nil {
			signed, err = publication.Open(note, key)
		}
		if err != nil {
			return Provenance{}, failure(ErrDataset, fmt.Sprintf("%s: %v", found.Name, err))
		}
		p.publications.Add(id, signed)
	}
	switch {
	case signed.Name != found.Name:
		return Provenance{}, failure(ErrDataset, fmt.Sprintf("the server shows a publication of %q in place of %s", signed.Name, found.Name))
	case signed.Commitment != found.Commitment:
		return Provenance{}, failure(ErrDataset, fmt.Sprintf("the server's dataset %s has commitment %v, not the signed %v", found.Name, found.Commitment, signed.Commitment))
	case signed.CheckTime(at) != nil:
		return Provenance{}, failure(ErrExpired, fmt.Sprintf("version %d of %s expired on %v; its publisher must sign it again", signed.Version, found.Name, signed.Expires.Format(time.RFC3339)))
	}
	found.Publisher, found.Version, found.Expires = publisher, signed.Version, signed.Expires
	return found, nil
}
