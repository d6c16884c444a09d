package quote

import (
	"crypto/ecdsa"
	"crypto/rsa"
	"fmt"
	"math/big"

	"golang.org/x/crypto/cryptobyte"
)

var schemeNames = map[uint16]string{algRSASSA: "RSASSA", algRSAPSS: "RSAPSS", algECDSA: "ECDSA"}

// signature is a TPMT_SIGNATURE. RSA uses only r.
type signature struct {
	scheme uint16
	hash   Bank
	r, s   cryptobyte.String
}

var errSignatureTruncated = fmt.Errorf("%w: the signature is truncated", ErrMalformed)

func parseSignature(in cryptobyte.String) (signature, error) {
	var sig signature
	if !in.ReadUint16(&sig.scheme) || !readBank(&in, &sig.hash) {
		return sig, errSignatureTruncated
	}
	if schemeNames[sig.scheme] == "" {
		return sig, fmt.Errorf("%w: the signature's scheme 0x%04x is not RSASSA, RSAPSS or ECDSA",
			ErrMalformed, sig.scheme)
	}
	if !sig.hash.canSign() {
		return sig, fmt.Errorf("%w: the signature's hash %v is not supported", ErrMalformed, sig.hash)
	}

	if !in.ReadUint16LengthPrefixed(&sig.r) {
		return sig, errSignatureTruncated
	}
	if sig.scheme == algECDSA && !in.ReadUint16LengthPrefixed(&sig.s) {
		return sig, errSignatureTruncated
	}
	if !in.Empty() {
		return sig, fmt.Errorf("%w: %d bytes follow the signature", ErrMalformed, len(in))
	}
	return sig, nil
}

// check verifies a signature, which must use the key's own scheme unless the key is bare.
func (k *Key) check(message []byte, sig signature) error {
	bare := k.name == nil
	if !bare && (sig.scheme != k.scheme || sig.hash != k.hash) {
		return fmt.Errorf("%w: it is %s with %v, and the key signs only %s with %v",
			ErrSignature, schemeNames[sig.scheme], sig.hash, schemeNames[k.scheme], k.hash)
	}

	digest := sig.hash.Sum(message)
	valid := false
	switch public := k.public.(type) {
	case *ecdsa.PublicKey:
		valid = sig.validECDSA(public, digest)
	case *rsa.PublicKey:
		valid = sig.validRSA(public, digest)
	}
	if !valid {
		return ErrSignature
	}
	return nil
}

func (sig signature) validECDSA(public *ecdsa.PublicKey, digest []byte) bool {
	size := coordinateSize(public.Curve)
	if sig.scheme != algECDSA || len(sig.r) > size || len(sig.s) > size {
		return false
	}
	return ecdsa.Verify(public, digest, new(big.Int).SetBytes(sig.r), new(big.Int).SetBytes(sig.s))
}

func (sig signature) validRSA(public *rsa.PublicKey, digest []byte) bool {
	hash := banks[sig.hash].hash
	switch sig.scheme {
	case algRSASSA:
		return rsa.VerifyPKCS1v15(public, hash, digest, sig.r) == nil
	case algRSAPSS:
		// TPMs differ in the length of a PSS salt, so nil options accept any.
		return rsa.VerifyPSS(public, hash, digest, sig.r, nil) == nil
	}
	return false
}
