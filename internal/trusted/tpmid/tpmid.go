// Package tpmid holds the two messages of enrolment: what a TPM says about
// itself, and the challenge that makes it prove that.
package tpmid

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/google/go-tpm/tpm2"

	"github.com/argos/argos/transcript"
)

// Version is the version of both messages.
const Version = 1

const (
	maxEKs              = 16
	challengeHeaderSize = 4 // the version, EK and Credential's length
	maxChallengeSize    = 768
)

// An Identity is a TPM's unproved account of its keys. It travels as JSON.
type Identity struct {
	Version int    `json:"version"`
	AK      []byte `json:"ak"` // TPMT_PUBLIC
	EKs     []EK   `json:"eks"`
	// Chain is the NV range where some chips keep intermediate
	// certificates, joined: one certificate may span two indexes.
	Chain []byte `json:"chain,omitempty"`
	// Protected lists the NV indexes of certificates, templates and nonces
	// that the TPM holds, and that could not be read without a password.
	Protected []tpm2.TPMHandle `json:"protected,omitempty"`
}

// An EK is one endorsement key.
type EK struct {
	Public      []byte `json:"public"`                // TPMT_PUBLIC
	Certificate []byte `json:"certificate,omitempty"` // as stored, padding and all
}

// Parse decodes an identity.
func Parse(data []byte) (*Identity, error) {
	var id Identity
	if err := json.Unmarshal(data, &id); err != nil {
		return nil, fmt.Errorf("malformed TPM identity: %w", err)
	}
	if id.Version != Version {
		return nil, fmt.Errorf("the TPM identity has version %d, and this program reads version %d",
			id.Version, Version)
	}
	if len(id.EKs) == 0 || len(id.EKs) > maxEKs {
		return nil, fmt.Errorf("the TPM identity lists %d endorsement keys", len(id.EKs))
	}
	return &id, nil
}

// Fingerprint is the SHA-256 of the key as a DER SubjectPublicKeyInfo.
func (ek EK) Fingerprint() (transcript.Digest, error) {
	public, err := tpm2.Unmarshal[tpm2.TPMTPublic](ek.Public)
	if err != nil {
		return transcript.Digest{}, fmt.Errorf("malformed endorsement key: %w", err)
	}
	key, err := tpm2.Pub(*public)
	if err != nil {
		return transcript.Digest{}, fmt.Errorf("unusable endorsement key: %w", err)
	}
	der, err := x509.MarshalPKIXPublicKey(key)
	if err != nil {
		return transcript.Digest{}, err
	}
	return sha256.Sum256(der), nil
}

// A Challenge is a secret that only the TPM with both keys can recover. Its
// bytes are the version, EK, Credential's length as a big-endian uint16,
// Credential, and Seed.
type Challenge struct {
	EK         uint8  // an index into Identity.EKs
	Credential []byte // the contents of a TPM2B_ID_OBJECT
	Seed       []byte // the contents of a TPM2B_ENCRYPTED_SECRET
}

// Marshal encodes the challenge.
func (c Challenge) Marshal() []byte {
	data := []byte{Version, c.EK}
	data = binary.BigEndian.AppendUint16(data, uint16(len(c.Credential)))
	data = append(data, c.Credential...)
	return append(data, c.Seed...)
}

var errChallenge = errors.New("malformed activation challenge")

// ParseChallenge decodes a challenge from hostile bytes.
func ParseChallenge(data []byte) (Challenge, error) {
	if len(data) < challengeHeaderSize || len(data) > maxChallengeSize || data[0] != Version {
		return Challenge{}, errChallenge
	}
	credentialSize := int(binary.BigEndian.Uint16(data[2:]))
	body := data[challengeHeaderSize:]
	if credentialSize >= len(body) { // the seed is never empty
		return Challenge{}, errChallenge
	}
	return Challenge{EK: data[1], Credential: body[:credentialSize], Seed: body[credentialSize:]}, nil
}
