// Package ristretto multiplies many elements of the group ristretto255 (RFC 9496) by scalars. Call
// [Multiply] or [HashAndMultiply], which take constant time.
//
// With AVX2 or AVX-512 IFMA it works on Lanes elements at once. Elsewhere circl does the same work,
// one element at a time.
package ristretto

import (
	"crypto/subtle"

	"github.com/cloudflare/circl/group"
)

// Lanes is the number of elements that cost as much as one.
const Lanes = 16

// An Element is a group element's encoding. The identity's is all zero.
type Element = [32]byte

// A Scalar is a little-endian number below the group's order.
type Scalar = [32]byte

// HashAndMultiply sets dst[i] to scalar(i) times the hash of messages[i] to the group, by
// hash_to_ristretto255 of RFC 9380 with SHA-512 and the given domain of at most 255 bytes.
func HashAndMultiply(dst []Element, messages [][]byte, domain string, scalar func(i int) *Scalar) {
	if hashAndMultiplyVector(dst, messages, domain, scalar) {
		return
	}
	for i, message := range messages {
		dst[i] = multiply(group.Ristretto255.HashToElement(message, []byte(domain)), scalar(i))
	}
}

// Multiply sets dst[i] to scalar(i) times src[i], and reports whether every src[i] is the canonical
// encoding of an element other than the identity. One that is not takes the same time, and gives
// the identity. dst may be src.
func Multiply(dst, src []Element, scalar func(i int) *Scalar) (valid bool) {
	if !multiplyVector(dst, src, scalar) {
		multiplyGeneric(dst, src, scalar)
	}

	// The order is prime, so a scalar other than zero gives the identity only for those inputs.
	var identity Element
	identities := 0
	for i := range src {
		identities += subtle.ConstantTimeCompare(dst[i][:], identity[:])
	}
	return identities == 0
}

func multiplyGeneric(dst, src []Element, scalar func(i int) *Scalar) {
	for i := range src {
		element := group.Ristretto255.NewElement()
		if err := element.UnmarshalBinary(src[i][:]); err != nil {
			element = group.Ristretto255.Identity()
		}
		dst[i] = multiply(element, scalar(i))
	}
}

// DecodeScalar returns circl's form of a scalar.
func DecodeScalar(scalar *Scalar) group.Scalar {
	decoded := group.Ristretto255.NewScalar()
	if err := decoded.UnmarshalBinary(scalar[:]); err != nil {
		panic("ristretto: scalar is not reduced")
	}
	return decoded
}

func multiply(element group.Element, scalar *Scalar) Element {
	encoded, _ := element.Mul(element, DecodeScalar(scalar)).MarshalBinary() // never fails
	return Element(encoded)
}
