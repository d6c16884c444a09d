// Package ekcert reads TPM endorsement certificates as chips really store them,
// with [Parse] or [ParseBundle], and checks them against manufacturer roots with
// [Verify]. It never uses the network or the system's trust store.
//
// A certificate shows that a key belongs to a genuine TPM. It does not show
// which machine that TPM is in.
package ekcert

import (
	"bytes"
	"crypto"
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"

	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"

	"github.com/argos/argos/internal/base/textfile"
)

// Every error of this package wraps one of these.
var (
	ErrMalformed = errors.New("malformed certificate")
	ErrTPM12     = errors.New("this is a TPM 1.2 certificate, and Argos needs TPM 2.0")
	ErrNotEK     = errors.New("not a TPM's endorsement certificate")
	ErrUntrusted = errors.New("the certificate does not chain to a trusted root")
	ErrExpired   = errors.New("a certificate is not valid at that date")
)

// A Certificate is an endorsement certificate or one of its issuers. Raw is its
// DER as it was signed, without header or padding.
type Certificate struct {
	*x509.Certificate
	// Manufacturer, Model and Version are as the issuer wrote them, and may be
	// empty. Manufacturer is a name when the TCG identifier is a known one.
	Manufacturer, Model, Version string

	vendor string // TCG identifier in upper-case hex
	family string // "1.2", "2.0" or empty
}

// Parse reads the first certificate of what ParseBundle reads.
func Parse(data []byte) (*Certificate, error) {
	certificates, err := ParseBundle(data)
	if err != nil {
		return nil, err
	}
	return certificates[0], nil
}

// ParseBundle reads one or more certificates: PEM, or concatenated DER with the
// header and padding that it has in a TPM's non-volatile memory.
func ParseBundle(data []byte) ([]*Certificate, error) {
	blocks, err := split(data)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	certificates := make([]*Certificate, len(blocks))
	for i, der := range blocks {
		c, err := parseDER(der)
		if err != nil {
			return nil, fmt.Errorf("%w: number %d of %d: %w", ErrMalformed, i+1, len(blocks), err)
		}
		certificates[i] = c
	}
	return certificates, nil
}

// A stored certificate may follow the tag 0x1001, a type and a size, and then the tag 0x1002.
var (
	storedTag = []byte{0x10, 0x01, 0x00} // with the type
	fullTag   = []byte{0x10, 0x02}
)

const storedHeaderSize = 5 // storedTag and the size

// split returns the DER of each certificate, of which there is at least one.
func split(data []byte) ([][]byte, error) {
	if bytes.HasPrefix(data, storedTag) && len(data) > storedHeaderSize {
		data = bytes.TrimPrefix(data[storedHeaderSize:], fullTag)
	}
	if !startsDER(data) {
		return splitPEM(data)
	}

	var blocks [][]byte
	for in := cryptobyte.String(data); startsDER(in); {
		var der cryptobyte.String
		if !in.ReadASN1Element(&der, asn1.SEQUENCE) {
			return nil, errors.New("it is truncated")
		}
		blocks = append(blocks, der)
		for len(in) > 0 && (in[0] == 0 || in[0] == 0xff) { // padding
			in = in[1:]
		}
	}
	return blocks, nil
}

// startsDER looks for a SEQUENCE whose length takes one or two more bytes, as a certificate's does.
func startsDER(data []byte) bool {
	return len(data) > 1 && data[0] == 0x30 && (data[1] == 0x81 || data[1] == 0x82)
}

func splitPEM(data []byte) ([][]byte, error) {
	text := textfile.Decode(data)
	var blocks [][]byte
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" {
			return nil, fmt.Errorf("it holds a PEM block of type %q", block.Type)
		}
		inner, err := split(block.Bytes)
		if err != nil {
			return nil, err
		}
		blocks = append(blocks, inner[0])
	}
	// The PEM decoder passes over a damaged block in silence.
	if begun := bytes.Count(text, []byte("-----BEGIN")); begun > len(blocks) {
		return nil, fmt.Errorf("%d of its %d PEM blocks are damaged or cut short", begun-len(blocks), begun)
	}
	if len(blocks) == 0 {
		return nil, errors.New("it holds no certificate in PEM or DER form")
	}
	return blocks, nil
}

// Fingerprint names a public key: the SHA-256 of its DER SubjectPublicKeyInfo.
func Fingerprint(public crypto.PublicKey) ([sha256.Size]byte, error) {
	der, err := x509.MarshalPKIXPublicKey(public)
	if err != nil {
		return [sha256.Size]byte{}, fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	return sha256.Sum256(der), nil
}
