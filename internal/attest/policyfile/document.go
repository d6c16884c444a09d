// Package policyfile is the policy's YAML format, plain and signed. [Read] and
// [Open] return a policy that is valid but for its dates, and [Document.States]
// derives the PCR values and level that each of its entries stands for.
package policyfile

import (
	"cmp"
	"crypto/sha256"
	"time"

	"github.com/argos/argos/internal/attest/quote"
	"github.com/argos/argos/transcript"
)

// The format's versions. A client refuses one that it does not know, so only a
// policy with an exception, which no client may overlook, has the second.
const (
	Version           = 1
	ExceptionsVersion = 2
)

// The levels, weakest first.
const (
	Development = "development"
	Host        = "host"
	Measured    = "measured"
)

// Levels lists the levels, weakest first.
var Levels = []string{Development, Host, Measured}

// The kinds of TPM. The file has a firmware TPM as a virtual one with [NoteFirmwareTPM].
const (
	Chip        = "chip"
	FirmwareTPM = "firmware"
	Virtual     = "virtual"
)

// A Document is one policy.
type Document struct {
	Version    int            `yaml:"version"`
	Auditor    string         `yaml:"auditor,omitempty"` // the public key that signs it
	Serial     uint64         `yaml:"serial,omitempty"`
	Expires    Date           `yaml:"expires,omitempty"`
	Level      string         `yaml:"level"` // the lowest accepted
	AllowSHA1  bool           `yaml:"allow-sha1,omitempty"`
	References []Reference    `yaml:"references"`
	Machines   []Machine      `yaml:"machines"`
	Datasets   map[string]Pin `yaml:"datasets"`
}

// Validity says when an entry counts: from NotBefore until just before
// Expires, and at no date at all once revoked.
type Validity struct {
	NotBefore Date `yaml:"not-before,omitempty"`
	Expires   Date `yaml:"expires,omitempty"`
	Revoked   bool `yaml:"revoked,omitempty"`
}

// A Reference is one release of the server's software: a monitor or an
// appliance image, and the enclave programs that it may run.
type Reference struct {
	Name     string             `yaml:"name"`
	Monitor  *transcript.Digest `yaml:"monitor,omitempty"`
	Image    *Image             `yaml:"image,omitempty"`
	Programs []Program          `yaml:"programs"`
	Validity `yaml:",inline"`
}

// An Image holds the predicted SHA-256 measurements of an appliance.
type Image struct {
	PCRs map[uint8]Hex `yaml:"pcrs"`
	// Applications are the digests with which PCR 4 ends: the image, then
	// its kernel. A Secure Boot twin has the image alone.
	Applications []transcript.Digest `yaml:"applications"`
	// EarlyDMA is an exception: the image leaves PCI devices able to write to
	// memory until its kernel turns the IOMMU on.
	EarlyDMA bool `yaml:"early-dma,omitempty"`
}

// A Program is an enclave program that may speak for an application.
type Program struct {
	Application string            `yaml:"application"`
	Digest      transcript.Digest `yaml:"digest"`
	Args        []string          `yaml:"args,flow"`
}

// A Machine is an enrolled attestation key.
type Machine struct {
	Name        string            `yaml:"name"`
	AK          Hex               `yaml:"ak"` // TPMT_PUBLIC
	EK          transcript.Digest `yaml:"ek"` // fingerprint
	TPM         string            `yaml:"tpm"`
	CertifiedBy string            `yaml:"certified-by,omitempty"` // the root that the EK's certificate led to
	EKConfirmed bool              `yaml:"ek-confirmed,omitempty"` // the auditor read EK at the machine
	EKGiven     bool              `yaml:"ek-given,omitempty"`     // an exception: no certificate vouches for EK
	Firmware    []Firmware        `yaml:"firmware"`
	References  []string          `yaml:"references,omitempty,flow"` // empty: all of them
	Validity    `yaml:",inline"`
}

// Key is the digest by which quotes name the machine's AK.
func (m *Machine) Key() transcript.Digest { return sha256.Sum256(m.AK) }

// Firmware is one state of a machine's firmware, as enrolment found it.
type Firmware struct {
	Bank quote.Bank    `yaml:"bank"`
	PCRs map[uint8]Hex `yaml:"pcrs,omitempty"` // empty when no firmware measures into the TPM
	// BeforeImage is PCR 4 just before the firmware starts the image. It is
	// set only when every event in PCRs 2 and 4 was accounted for.
	BeforeImage Hex `yaml:"pcr4-before-image,omitempty"`
	// AllowedEvents are exceptions: what this boot measured besides the image.
	AllowedEvents []Event `yaml:"allowed-events,omitempty"`
	Validity      `yaml:",inline"`
}

// An Event is a measurement that the auditor allowed.
type Event struct {
	PCR    uint8             `yaml:"pcr"`
	Digest transcript.Digest `yaml:"digest"`
	Name   string            `yaml:"name,omitempty"` // of the auditor's own copy, never the machine's word
}

// A Pin says which content a dataset may have: one commitment, or whatever
// one publisher signs.
type Pin struct {
	Commitment *transcript.Digest `yaml:"commitment,omitempty"`
	Publisher  string             `yaml:"publisher,omitempty"`
}

// Early reports whether the entry has not begun at the given time.
func (v Validity) Early(at time.Time) bool {
	return !v.NotBefore.IsZero() && at.Before(v.NotBefore.Time())
}

// Active reports whether the entry counts at the given time.
func (v Validity) Active(at time.Time) bool {
	return !v.Revoked && !v.Early(at) && !v.Expires.Passed(at)
}

// Launch returns the launch that the entry accepts.
func (p Program) Launch() transcript.Launch {
	return transcript.Launch{Program: p.Digest, Args: p.Args}
}

// Entry finds a reference or a machine, which never share a name. The validity
// is nil if there is none. A Secure Boot twin stands for its original.
func (d *Document) Entry(name string) (kind string, validity *Validity) {
	if r := d.reference(name); r != nil {
		return "reference", &cmp.Or(d.TwinOf(r), r).Validity
	}
	for i := range d.Machines {
		if d.Machines[i].Name == name {
			return "machine", &d.Machines[i].Validity
		}
	}
	return "", nil
}

func (d *Document) reference(name string) *Reference {
	for i := range d.References {
		if d.References[i].Name == name {
			return &d.References[i]
		}
	}
	return nil
}
