// Package toolquote checks quotes that other tools made, reading the files that
// tpm2-tools writes.
package toolquote

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/binary"
	"encoding/pem"
	"errors"
	"fmt"
	"math/big"

	"github.com/google/go-tpm/tpm2"
	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/argos/argos/internal/attest/ekcert"
	"github.com/argos/argos/internal/attest/eventlog"
	"github.com/argos/argos/internal/attest/quote"
)

// text decodes a file that starts with a byte order mark, and leaves others alone.
func text(data []byte) []byte {
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return decoded
}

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
	if block, _ := pem.Decode(text(data)); block != nil {
		return parseDERKey(block.Bytes)
	}
	if bytes.Contains(text(data), []byte("-----BEGIN")) {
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
	var public crypto.PublicKey
	if key, err := x509.ParsePKIXPublicKey(der); err == nil {
		public = key
	} else if key, err := x509.ParsePKCS1PublicKey(der); err == nil {
		public = key
	} else if certificate, err := ekcert.Parse(der); err == nil {
		public = certificate.PublicKey
	} else {
		return nil, errors.New("not a whole public key or certificate")
	}
	return quote.BareKey(public)
}

// ParseLog reads a firmware event log, in binary or in base64.
func ParseLog(data []byte) (*eventlog.Log, error) {
	// A binary log starts with a PCR index, whose zero bytes are not base64.
	if decoded, err := base64.StdEncoding.DecodeString(string(bytes.Join(bytes.Fields(text(data)), nil))); err == nil {
		data = decoded
	}
	return eventlog.Parse(data)
}

// verify takes a TPMT_SIGNATURE, or the bare signature of tpm2_quote's "plain"
// format. That names no hash, but the quote's PCR digest was made with the same.
func verify(key *quote.Key, attest, signature []byte, digestSize int) (*quote.Quote, error) {
	hash := key.Hash()
	if hash == 0 {
		hash = bankOfSize(digestSize)
	}
	wrap := func(scheme tpm2.TPMAlgID, parts ...[]byte) []byte {
		wrapped := binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint16(nil, uint16(scheme)), uint16(hash))
		for _, part := range parts {
			wrapped = append(binary.BigEndian.AppendUint16(wrapped, uint16(len(part))), part...)
		}
		return wrapped
	}
	switch public := key.Public().(type) {
	case *rsa.PublicKey:
		if len(signature) == public.Size() {
			if q, err := key.Verify(attest, wrap(tpm2.TPMAlgRSASSA, signature)); !errors.Is(err, quote.ErrSignature) {
				return q, err
			}
			if q, err := key.Verify(attest, wrap(tpm2.TPMAlgRSAPSS, signature)); !errors.Is(err, quote.ErrSignature) {
				return q, err
			}
			return nil, quote.ErrSignature
		}
	case *ecdsa.PublicKey:
		var pair cryptobyte.String
		var r, s big.Int
		if in := cryptobyte.String(signature); in.ReadASN1(&pair, asn1.SEQUENCE) && in.Empty() &&
			pair.ReadASN1Integer(&r) && pair.ReadASN1Integer(&s) && pair.Empty() && r.Sign() > 0 && s.Sign() > 0 {
			signature = wrap(tpm2.TPMAlgECDSA, r.Bytes(), s.Bytes())
		}
	}
	return key.Verify(attest, signature)
}
