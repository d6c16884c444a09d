package tpm

import (
	"encoding/hex"

	"github.com/google/go-tpm/tpm2"
)

var akTemplate = tpm2.TPMTPublic{
	Type:    tpm2.TPMAlgECC,
	NameAlg: tpm2.TPMAlgSHA256,
	ObjectAttributes: tpm2.TPMAObject{
		FixedTPM:            true,
		FixedParent:         true,
		SensitiveDataOrigin: true,
		UserWithAuth:        true,
		NoDA:                true, // or a few unclean restarts would lock the key out
		Restricted:          true,
		SignEncrypt:         true,
	},
	Parameters: tpm2.NewTPMUPublicParms(tpm2.TPMAlgECC, &tpm2.TPMSECCParms{
		CurveID: tpm2.TPMECCNistP256,
		Scheme: tpm2.TPMTECCScheme{
			Scheme:  tpm2.TPMAlgECDSA,
			Details: tpm2.NewTPMUAsymScheme(tpm2.TPMAlgECDSA, &tpm2.TPMSSigSchemeECDSA{HashAlg: tpm2.TPMAlgSHA256}),
		},
	}),
	Unique: tpm2.NewTPMUPublicID(tpm2.TPMAlgECC, &tpm2.TPMSECCPoint{
		X: tpm2.TPM2BECCParameter{Buffer: []byte("argos attestation key/1")},
	}),
}

// NV indexes from the TCG EK Credential Profile.
const (
	highRange  = 0x1c00012 // where the high-range certificates begin
	chainFirst = 0x1c00100 // intermediate certificates lie from here to chainLast
	chainLast  = 0x1c001ff
)

// That profile's PolicyB, which the high-range templates carry, for each hash.
const (
	policyBSHA256 = "ca3d0a99a2b93906f7a3342414efcfb3a385d44cd1fd459089d19b5071c0b7a0"
	policyBSHA384 = "b26e7d28d11a50bc53d882bcf5fd3a1a074148bb35d3b4e4cb1c0ad9bde419cacb47ba09699646150f9fc000f3f80e12"
)

// policyCOf gives the second of the two branches of each PolicyB.
var policyCOf = map[string]string{
	policyBSHA256: "3767e2edd43ff45a3a7e1eaefcef78643dca964632e7aad82c673a30d8633fde",
	policyBSHA384: "d6032ce61f2fb3c240eb3cf6a33237ef2b6a16f4293c22b455e261cffd217ad5b4947c2d73e63005eed2dc2b3593d165",
}

// An ekSlot is one of that profile's keys: its default template, and the NV
// indexes of its certificate, of a template that replaces the default, and of a nonce.
type ekSlot struct {
	certificate, override, nonce tpm2.TPMHandle
	template                     tpm2.TPMTPublic
}

// ekSlots are the templates L-1, L-2, H-1, H-2, H-3 and H-6. The high range has no nonces.
var ekSlots = []ekSlot{
	{0x1c00002, 0x1c00004, 0x1c00003, tpm2.RSAEKTemplate},
	{0x1c0000a, 0x1c0000c, 0x1c0000b, tpm2.ECCEKTemplate},
	{0x1c00012, 0x1c00013, 0, highTemplate(tpm2.TPMAlgSHA256, 2048, 0)},
	{0x1c00014, 0x1c00015, 0, highTemplate(tpm2.TPMAlgSHA256, 0, tpm2.TPMECCNistP256)},
	{0x1c00016, 0x1c00017, 0, highTemplate(tpm2.TPMAlgSHA384, 0, tpm2.TPMECCNistP384)},
	{0x1c0001c, 0x1c0001d, 0, highTemplate(tpm2.TPMAlgSHA384, 3072, 0)},
}

// templateFrom gives the template of the key that the maker certified. A nonce
// that comes without a template goes into the default one, as in go-attestation.
func (s ekSlot) templateFrom(nv map[tpm2.TPMHandle][]byte) tpm2.TPMTPublic {
	template := s.template
	if override, err := tpm2.Unmarshal[tpm2.TPMTPublic](nv[s.override]); err == nil {
		template = *override
	}
	nonce := nv[s.nonce]
	if len(nonce) == 0 {
		return template
	}

	const modulusSize, coordinateSize = 256, 32
	switch template.Type {
	case tpm2.TPMAlgRSA:
		template.Unique = tpm2.NewTPMUPublicID(template.Type, &tpm2.TPM2BPublicKeyRSA{
			Buffer: zeroPadded(nonce, modulusSize),
		})
	case tpm2.TPMAlgECC:
		template.Unique = tpm2.NewTPMUPublicID(template.Type, &tpm2.TPMSECCPoint{
			X: tpm2.TPM2BECCParameter{Buffer: zeroPadded(nonce, coordinateSize)},
			Y: tpm2.TPM2BECCParameter{Buffer: make([]byte, coordinateSize)},
		})
	}
	return template
}

func zeroPadded(data []byte, size int) []byte {
	padded := make([]byte, size)
	copy(padded, data)
	return padded
}

// highTemplate describes an RSA key of rsaBits, or if that is 0 a key on curve.
func highTemplate(hash tpm2.TPMAlgID, rsaBits tpm2.TPMKeyBits, curve tpm2.TPMECCCurve) tpm2.TPMTPublic {
	aesBits := tpm2.TPMKeyBits(128)
	policyB := policyBSHA256
	if hash == tpm2.TPMAlgSHA384 {
		aesBits = 256
		policyB = policyBSHA384
	}
	aes := tpm2.TPMTSymDefObject{
		Algorithm: tpm2.TPMAlgAES,
		KeyBits:   tpm2.NewTPMUSymKeyBits(tpm2.TPMAlgAES, aesBits),
		Mode:      tpm2.NewTPMUSymMode(tpm2.TPMAlgAES, tpm2.TPMAlgCFB),
	}

	public := tpm2.TPMTPublic{NameAlg: hash, ObjectAttributes: tpm2.RSAEKTemplate.ObjectAttributes}
	public.ObjectAttributes.UserWithAuth = true
	public.AuthPolicy.Buffer, _ = hex.DecodeString(policyB)
	if rsaBits != 0 {
		public.Type = tpm2.TPMAlgRSA
		public.Parameters = tpm2.NewTPMUPublicParms(public.Type, &tpm2.TPMSRSAParms{Symmetric: aes, KeyBits: rsaBits})
	} else {
		public.Type = tpm2.TPMAlgECC
		public.Parameters = tpm2.NewTPMUPublicParms(public.Type, &tpm2.TPMSECCParms{Symmetric: aes, CurveID: curve})
	}
	return public
}
