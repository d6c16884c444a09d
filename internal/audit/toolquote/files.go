// Package toolquote checks quotes that other tools made. [ParseKey], [ParseQuote],
// [ParsePCRs] and [ParseLog] read the files that tpm2-tools writes,
// [ParsePlatform] what go-attestation collects, and [Evidence.Check] verifies them.
// That does not show that the key is in a genuine TPM.
package toolquote

import (
	"bytes"
	"crypto/x509"
	"encoding/base64"
	"encoding/binary"
	"encoding/pem"
	"errors"
	"fmt"

	"golang.org/x/crypto/cryptobyte/asn1"

	"github.com/argos/argos/internal/attest/ekcert"
	"github.com/argos/argos/internal/attest/eventlog"
	"github.com/argos/argos/internal/attest/quote"
	"github.com/argos/argos/internal/base/textfile"
)

// unsized strips the size from a TPM2B structure, and leaves others alone.
func unsized(data []byte) []byte {
	if len(data) > 2 && int(binary.BigEndian.Uint16(data)) == len(data)-2 {
		return data[2:]
	}
	return data
}

// ParseKey reads an attestation key as a TPM2B_PUBLIC, a TPMT_PUBLIC, or a
// public key or certificate in PEM or DER.
func ParseKey(data []byte) (*quote.Key, error) {
	text := textfile.Decode(data)
	if block, _ := pem.Decode(text); block != nil {
		return parseDERKey(block.Bytes)
	}
	if bytes.Contains(text, []byte("-----BEGIN")) {
		return nil, errors.New("its PEM block is damaged or cut short")
	}
	if len(data) > 0 && data[0] == byte(asn1.SEQUENCE) {
		return parseDERKey(data)
	}
	key, err := quote.ParseKey(unsized(data))
	if errors.Is(err, quote.ErrMalformed) {
		return nil, fmt.Errorf("not a whole PEM key, TPM2B_PUBLIC or TPMT_PUBLIC: %w", err)
	}
	return key, err
}

func parseDERKey(der []byte) (*quote.Key, error) {
	if public, err := x509.ParsePKIXPublicKey(der); err == nil {
		return quote.BareKey(public)
	}
	if public, err := x509.ParsePKCS1PublicKey(der); err == nil {
		return quote.BareKey(public)
	}
	if certificate, err := ekcert.Parse(der); err == nil {
		return quote.BareKey(certificate.PublicKey)
	}
	return nil, errors.New("not a whole public key or certificate")
}

// ParseLog reads a firmware event log, in binary or in base64.
func ParseLog(data []byte) (*eventlog.Log, error) {
	// A binary log starts with a PCR index, whose zero bytes are not base64.
	unspaced := bytes.Join(bytes.Fields(textfile.Decode(data)), nil)
	if decoded, err := base64.StdEncoding.DecodeString(string(unspaced)); err == nil {
		return eventlog.Parse(decoded)
	}
	return eventlog.Parse(data)
}

// ParseQuote reads a TPMS_ATTEST or a TPM2B_ATTEST, and returns the former with
// the registers that it claims to cover.
func ParseQuote(data []byte) (attest []byte, selection []quote.Register, err error) {
	attest = unsized(data)
	q, err := quote.Parse(attest)
	if err != nil {
		return nil, nil, err
	}
	return attest, q.Selection, nil
}
