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
	if !pinned {
		detail := fmt.Sprintf("the policy does not pin dataset %q: add it with `argos policy pin`", d.Name)
		return Provenance{}, failure(ErrDataset, detail)
	}
	if len(s.Header) == 0 {
		return Provenance{}, failure(ErrDataset, fmt.Sprintf("the server uses no dataset in place of %s", d.Name))
	}
	if pin.Commitment != nil {
		return checkPinned(d.Name, s.Commitment(), *pin.Commitment)
	}
	return p.checkPublished(d, s.Commitment(), pin.Publisher, at)
}

// checkPinned accepts the one commitment that the policy names.
func checkPinned(name string, commitment, pinned transcript.Digest) (Provenance, error) {
	if commitment != pinned {
		detail := fmt.Sprintf("the server's dataset %s has commitment %v, not the pinned %v", name, commitment, pinned)
		return Provenance{}, failure(ErrDataset, detail)
	}
	return Provenance{Name: name, Commitment: commitment}, nil
}

// checkPublished accepts a commitment that the publisher has signed under the
// dataset's name, until that publication expires.
func (p *Policy) checkPublished(
	d Dataset, commitment transcript.Digest, publisher string, at time.Time,
) (Provenance, error) {
	if len(d.Publication) == 0 {
		detail := fmt.Sprintf("the policy follows the publisher of %s, and the server shows no signed publication",
			d.Name)
		return Provenance{}, failure(ErrDataset, detail)
	}
	signed, err := p.openPublication(d.Publication, publisher)
	if err != nil {
		return Provenance{}, failure(ErrDataset, fmt.Sprintf("%s: %v", d.Name, err))
	}

	if signed.Name != d.Name {
		detail := fmt.Sprintf("the server shows a publication of %q in place of %s", signed.Name, d.Name)
		return Provenance{}, failure(ErrDataset, detail)
	}
	if signed.Commitment != commitment {
		detail := fmt.Sprintf("the server's dataset %s has commitment %v, not the signed %v",
			d.Name, commitment, signed.Commitment)
		return Provenance{}, failure(ErrDataset, detail)
	}
	if signed.CheckTime(at) != nil {
		detail := fmt.Sprintf("version %d of %s expired on %v; its publisher must sign it again",
			signed.Version, d.Name, signed.Expires.Format(time.RFC3339))
		return Provenance{}, failure(ErrExpired, detail)
	}

	return Provenance{
		Name:       d.Name,
		Commitment: commitment,
		Publisher:  publisher,
		Version:    signed.Version,
		Expires:    signed.Expires,
	}, nil
}

type publicationID struct {
	publisher string
	note      transcript.Digest
}

// openPublication checks a note's signature, or finds that it has passed before.
func (p *Policy) openPublication(note []byte, publisher string) (publication.Publication, error) {
	id := publicationID{publisher: publisher, note: sha256.Sum256(note)}
	if signed, cached := p.publications.Get(id); cached {
		return signed, nil
	}

	key, err := publication.ParseKey(publisher)
	if err != nil {
		return publication.Publication{}, err
	}
	signed, err := publication.Open(note, key)
	if err != nil {
		return publication.Publication{}, err
	}
	p.publications.Add(id, signed)
	return signed, nil
}
