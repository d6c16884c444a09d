// Package quotetest makes quotes with a software key, so that tests can forge
// what no TPM would sign and make many quotes quickly.
package quotetest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"

	"github.com/google/go-tpm/tpm2"

	"github.com/argos/argos/internal/attest/quote"
)

// A Signer is an ECDSA P-256 key that claims to be an attestation key.
type Signer struct {
	Public tpm2.TPMTPublic
	key    *ecdsa.PrivateKey
	hash   quote.Bank
}

// NewSigner draws a key that signs with SHA-256.
func NewSigner() *Signer { return newSigner(quote.SHA256) }

// NewSHA1Signer draws a key that signs with SHA-1.
func NewSHA1Signer() *Signer { return newSigner(quote.SHA1) }

func newSigner(hash quote.Bank) *Signer {
	scheme := &tpm2.TPMSSigSchemeECDSA{HashAlg: tpm2.TPMAlgID(hash)}
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	point := must(key.PublicKey.Bytes())
	return &Signer{key: key, hash: hash, Public: tpm2.TPMTPublic{
		Type:    tpm2.TPMAlgECC,
		NameAlg: tpm2.TPMAlgSHA256,
		ObjectAttributes: tpm2.TPMAObject{
			FixedTPM:            true,
			FixedParent:         true,
			SensitiveDataOrigin: true,
			UserWithAuth:        true,
			NoDA:                true,
			Restricted:          true,
			SignEncrypt:         true,
		},
		Parameters: tpm2.NewTPMUPublicParms(tpm2.TPMAlgECC, &tpm2.TPMSECCParms{
			CurveID: tpm2.TPMECCNistP256,
			Scheme: tpm2.TPMTECCScheme{
				Scheme:  tpm2.TPMAlgECDSA,
				Details: tpm2.NewTPMUAsymScheme(tpm2.TPMAlgECDSA, scheme),
			},
		}),
		Unique: tpm2.NewTPMUPublicID(tpm2.TPMAlgECC, &tpm2.TPMSECCPoint{
			X: tpm2.TPM2BECCParameter{Buffer: point[1:33]},
			Y: tpm2.TPM2BECCParameter{Buffer: point[33:]},
		}),
	}}
}

// Area is the key's TPMT_PUBLIC.
func (s *Signer) Area() []byte { return tpm2.Marshal(s.Public) }

// Sign gives a TPMT_SIGNATURE over any bytes.
func (s *Signer) Sign(message []byte) []byte {
	r, t, err := ecdsa.Sign(rand.Reader, s.key, s.hash.Sum(message))
	if err != nil {
		panic(err)
	}
	signature := []byte{0x00, 0x18, 0x00, byte(s.hash)} // ECDSA
	signature = append(signature, 0, 32)
	signature = append(signature, r.FillBytes(make([]byte, 32))...)
	signature = append(signature, 0, 32)
	return append(signature, t.FillBytes(make([]byte, 32))...)
}

// Attest gives the TPMS_ATTEST of a quote over pcrs. A PCR that does not
// follow the one before it in the same bank starts a new selection.
func Attest(nonce []byte, clock tpm2.TPMSClockInfo, pcrs []quote.PCR) []byte {
	return attest(quote.SHA256, nonce, clock, pcrs)
}

// Quote gives the TPMS_ATTEST and the signature of a quote with the key's own hash.
func (s *Signer) Quote(nonce []byte, pcrs []quote.PCR) (attested, signature []byte) {
	attested = attest(s.hash, nonce, tpm2.TPMSClockInfo{}, pcrs)
	return attested, s.Sign(attested)
}

func attest(hash quote.Bank, nonce []byte, clock tpm2.TPMSClockInfo, pcrs []quote.PCR) []byte {
	var selections []tpm2.TPMSPCRSelection
	var values []byte
	for i, pcr := range pcrs {
		if i == 0 || pcr.Bank != pcrs[i-1].Bank || pcr.Index <= pcrs[i-1].Index {
			selection := tpm2.TPMSPCRSelection{Hash: tpm2.TPMAlgID(pcr.Bank), PCRSelect: make([]byte, 3)}
			selections = append(selections, selection)
		}
		selections[len(selections)-1].PCRSelect[pcr.Index/8] |= 1 << (pcr.Index % 8)
		values = append(values, pcr.Value...)
	}
	return tpm2.Marshal(tpm2.TPMSAttest{
		Magic:           tpm2.TPMGeneratedValue,
		Type:            tpm2.TPMSTAttestQuote,
		QualifiedSigner: tpm2.TPM2BName{Buffer: append([]byte{0x00, 0x0b}, make([]byte, 32)...)},
		ExtraData:       tpm2.TPM2BData{Buffer: nonce},
		ClockInfo:       clock,
		Attested: tpm2.NewTPMUAttest(tpm2.TPMSTAttestQuote, &tpm2.TPMSQuoteInfo{
			PCRSelect: tpm2.TPMLPCRSelection{PCRSelections: selections},
			PCRDigest: tpm2.TPM2BDigest{Buffer: hash.Sum(values)},
		}),
	})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
