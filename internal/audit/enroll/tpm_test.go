package enroll

import (
	"crypto/elliptic"
	"testing"

	"github.com/google/go-tpm/tpm2"

	"github.com/argos/argos/internal/trusted/tpmid"
)

func eccEK(aesBits tpm2.TPMKeyBits, restricted bool) []byte {
	public := tpm2.ECCEKTemplate
	public.ObjectAttributes.Restricted = restricted
	public.Parameters = tpm2.NewTPMUPublicParms(tpm2.TPMAlgECC, &tpm2.TPMSECCParms{
		CurveID: tpm2.TPMECCNistP256,
		Symmetric: tpm2.TPMTSymDefObject{
			Algorithm: tpm2.TPMAlgAES,
			KeyBits:   tpm2.NewTPMUSymKeyBits(tpm2.TPMAlgAES, aesBits),
			Mode:      tpm2.NewTPMUSymMode(tpm2.TPMAlgAES, tpm2.TPMAlgCFB),
		},
	})
	curve := elliptic.P256().Params()
	public.Unique = tpm2.NewTPMUPublicID(tpm2.TPMAlgECC, &tpm2.TPMSECCPoint{
		X: tpm2.TPM2BECCParameter{Buffer: curve.Gx.Bytes()},
		Y: tpm2.TPM2BECCParameter{Buffer: curve.Gy.Bytes()},
	})
	return tpm2.Marshal(public)
}

func TestChallengeNeedsAStrongEK(t *testing.T) {
	for i, ek := range [][]byte{eccEK(128, true), eccEK(8, true), eccEK(128, false)} {
		if _, err := makeChallenge(ek, []byte("name"), make([]byte, 32)); (err == nil) != (i == 0) {
			t.Errorf("key %d: %v", i, err)
		}
	}
}

// FuzzEK gives the TPM library a server's bytes, as enrolment does.
func FuzzEK(f *testing.F) {
	f.Add(eccEK(128, true))
	f.Add(tpm2.Marshal(tpm2.RSAEKTemplate))
	f.Add(tpm2.Marshal(tpm2.ECCEKTemplate))
	f.Fuzz(func(t *testing.T, ek []byte) {
		_, _ = tpmid.EK{Public: ek}.Fingerprint()
		c, err := makeChallenge(ek, []byte("name"), make([]byte, 32))
		if err == nil && (len(c.Seed) == 0 || len(c.Credential) == 0) {
			t.Errorf("%x gave an empty challenge", ek)
		}
	})
}
