package toolquote

import (
	"crypto/ecdsa"
	"crypto/rsa"
	"encoding/binary"
	"errors"
	"math/big"

	"github.com/google/go-tpm/tpm2"
	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"

	"github.com/argos/argos/internal/attest/quote"
)

// verify takes a TPMT_SIGNATURE, or the bare signature of tpm2_quote's "plain"
// format. That names no hash, but the quote's PCR digest was made with the same.
func verify(key *quote.Key, attest, signature []byte, digestSize int) (*quote.Quote, error) {
	hash := key.Hash()
	if hash == 0 {
		hash = bankOfSize(digestSize)
	}
	switch public := key.Public().(type) {
	case *rsa.PublicKey:
		if len(signature) == public.Size() {
			return verifyPlainRSA(key, attest, signature, hash)
		}
	case *ecdsa.PublicKey:
		if r, s, ok := parsePlainECDSA(signature); ok {
			return key.Verify(attest, marshalSignature(tpm2.TPMAlgECDSA, hash, r, s))
		}
	}
	return key.Verify(attest, signature)
}

// verifyPlainRSA tries both paddings, since a bare signature names neither.
func verifyPlainRSA(key *quote.Key, attest, signature []byte, hash quote.Bank) (*quote.Quote, error) {
	for _, scheme := range []tpm2.TPMAlgID{tpm2.TPMAlgRSASSA, tpm2.TPMAlgRSAPSS} {
		q, err := key.Verify(attest, marshalSignature(scheme, hash, signature))
		if !errors.Is(err, quote.ErrSignature) {
			return q, err
		}
	}
	return nil, quote.ErrSignature
}

// parsePlainECDSA reads a DER sequence of two positive integers.
func parsePlainECDSA(signature []byte) (r, s []byte, ok bool) {
	in := cryptobyte.String(signature)
	var pair cryptobyte.String
	if !in.ReadASN1(&pair, asn1.SEQUENCE) || !in.Empty() {
		return nil, nil, false
	}
	var first, second big.Int
	if !pair.ReadASN1Integer(&first) || !pair.ReadASN1Integer(&second) || !pair.Empty() {
		return nil, nil, false
	}
	if first.Sign() <= 0 || second.Sign() <= 0 {
		return nil, nil, false
	}
	return first.Bytes(), second.Bytes(), true
}

// marshalSignature writes a TPMT_SIGNATURE.
func marshalSignature(scheme tpm2.TPMAlgID, hash quote.Bank, parts ...[]byte) []byte {
	out := binary.BigEndian.AppendUint16(nil, uint16(scheme))
	out = binary.BigEndian.AppendUint16(out, uint16(hash))
	for _, part := range parts {
		out = binary.BigEndian.AppendUint16(out, uint16(len(part)))
		out = append(out, part...)
	}
	return out
}
