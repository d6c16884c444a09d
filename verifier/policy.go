// Package verifier decides, offline, whether a receipt satisfies a policy.
//
// Load the auditor's policy with [ParsePolicy] or [OpenPolicy]. Call
// [Policy.CheckStatement] before forming a query, and [Policy.Verify] before
// using the reply. The receipt must be built from the statement, nonce and
// messages that the caller really used: package client does that.
//
// A [Verdict] holds only against those whom its [Level] excludes.
package verifier

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/attest/quote"
	"github.com/argos/argos/internal/data/publication"
	"github.com/argos/argos/transcript"
)

// cacheSize is far more than the batches or publications that a client has in use.
const cacheSize = 256

// A Policy lists the machines, software and datasets that an auditor trusts.
// It never changes, and is safe for concurrent use.
type Policy struct {
	source   []byte
	doc      *policyfile.Document
	level    Level
	anchors  transcript.Digest
	machines map[transcript.Digest]*machine

	// batches holds what does not depend on the date about the quotes that
	// passed, under the hash of the whole batch.
	batches      *lru.Cache[transcript.Digest, []policyfile.State]
	publications *lru.Cache[publicationID, publication.Publication]
}

// A machine is an entry of the policy with its attestation key parsed.
type machine struct {
	*policyfile.Machine
	key *quote.Key
}

// ParsePolicy reads a policy, plain or signed, from a source that the caller
// trusts. For a policy that came from a server, use [OpenPolicy].
func ParsePolicy(data []byte) (*Policy, error) {
	doc, err := policyfile.Read(data)
	if err != nil {
		return nil, err
	}
	return compile(doc, data)
}

// OpenPolicy reads a signed policy from anywhere, if the auditor with that
// public key signed it. The caller should refuse a [Policy.Serial] below one
// that it has seen.
func OpenPolicy(signed []byte, auditor string) (*Policy, error) {
	doc, err := policyfile.Open(signed, auditor)
	if err != nil {
		return nil, failure(ErrPolicy, err.Error())
	}
	return compile(doc, signed)
}

func compile(doc *policyfile.Document, source []byte) (*Policy, error) {
	anchors, err := hashAnchors(doc)
	if err != nil {
		return nil, err
	}
	machines, err := machinesByKey(doc)
	if err != nil {
		return nil, err
	}
	batches, err := lru.New[transcript.Digest, []policyfile.State](cacheSize)
	if err != nil {
		return nil, err
	}
	publications, err := lru.New[publicationID, publication.Publication](cacheSize)
	if err != nil {
		return nil, err
	}

	return &Policy{
		source:       bytes.Clone(source),
		doc:          doc,
		level:        levelOf(doc.Level),
		anchors:      anchors,
		machines:     machines,
		batches:      batches,
		publications: publications,
	}, nil
}

// hashAnchors computes [Policy.Anchors].
func hashAnchors(doc *policyfile.Document) (transcript.Digest, error) {
	anchors := policyfile.Document{
		Level:      doc.Level,
		AllowSHA1:  doc.AllowSHA1,
		References: doc.References,
		Machines:   doc.Machines,
	}
	text, err := anchors.Marshal()
	if err != nil {
		return transcript.Digest{}, err
	}
	return sha256.Sum256(append([]byte("argos trust anchors/1\n"), text...)), nil
}

func machinesByKey(doc *policyfile.Document) (map[transcript.Digest]*machine, error) {
	machines := make(map[transcript.Digest]*machine, len(doc.Machines))
	for i := range doc.Machines {
		entry := &doc.Machines[i]
		key, err := quote.ParseKey(entry.AK)
		if err != nil {
			return nil, err
		}
		machines[entry.Key()] = &machine{Machine: entry, key: key}
	}
	return machines, nil
}

// Bytes returns the text from which the policy was read.
func (p *Policy) Bytes() []byte { return bytes.Clone(p.source) }

// Auditor returns the public key that signs the policy, or "" if none has.
func (p *Policy) Auditor() string { return p.doc.Auditor }

// Serial returns the number of the policy's latest signing, or 0.
func (p *Policy) Serial() uint64 { return p.doc.Serial }

// Expires returns when the policy stops accepting anything, or the zero time.
func (p *Policy) Expires() time.Time { return p.doc.Expires.Time() }

// Anchors identifies the policy's level, machines and references, and ignores
// its datasets and serial number. Secrets cached under one value must not be
// used under another, lest a weakly trusted server meet them.
func (p *Policy) Anchors() transcript.Digest { return p.anchors }

func (p *Policy) checkExpiry(at time.Time) error {
	if p.doc.Expires.Passed(at) {
		detail := fmt.Sprintf("the policy expired on %v; its auditor must sign it again", p.doc.Expires)
		return failure(ErrExpired, detail)
	}
	return nil
}
