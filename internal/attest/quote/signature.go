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

func parseSignature(in cryptobyte.String) (signature, error) {
	var sig signature
	whole := in.ReadUint16(&sig.scheme) && in.ReadUint16((*uint16)(&sig.hash))
	switch {
	case whole && schemeNames[sig.scheme] == "":
		return sig, fmt.Errorf("%w: the signature's scheme 0x%04x is not RSASSA, RSAPSS or ECDSA", ErrMalformed, sig.scheme)
	case whole && banks[sig.hash].hash == 0:
		return sig, fmt.Errorf("%w: the signature's hash %v is not supported", ErrMalformed, sig.hash)
	case !whole || !in.ReadUint16LengthPrefixed(&sig.r) || sig.scheme == algECDSA && !in.ReadUint16LengthPrefixed(&sig.s):
		return sig, fmt.Errorf("%w: the signature is truncated", ErrMalformed)
	case !in.Empty():
		return sig, fmt.Errorf("%w: %d bytes follow the signature", ErrMalformed, len(in))
	}
	return sig, nil
}

func (k *Key) check(message []byte, sig signature) error {
	if k.name != nil && (sig.scheme != k.scheme || sig.hash != k.hash) {
		return fmt.Errorf("%w: it is %s with %v, and the key signs only %s with %v",
			ErrSignature, schemeNames[sig.scheme], sig.hash, schemeNames[k.scheme], k.hash)
	}
	digest, hash := sig.hash.Sum(message), banks[sig.hash].hash
	valid := false
	switch public := k.public.(type) {
	case *ecdsa.PublicKey:
		size := coordinateSize(public.Curve)
		valid = sig.scheme == algECDSA && len(sig.r) <= size && len(sig.s) <= size &&
			ecdsa.Verify(public, digest, new(big.Int).SetBytes(sig.r), new(big.Int).SetBytes(sig.s))
	case *rsa.PublicKey:
		// TPMs differ in the length of a PSS salt, so nil options accept any.
		valid = sig.scheme == algRSASSA && rsa.VerifyPKCS1v15(public, hash, digest, sig.r) == nil ||
			sig.scheme == algRSAPSS && rsa.VerifyPSS(public, hash, digest, sig.r, nil) == nil
	}
	if !valid {
		return ErrSignature
	}
	return nil
}
