package ekcert

import (
	"bytes"
	"crypto/x509"
	"errors"
	"math/big"
	"slices"
	"strings"

	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"
	"golang.org/x/text/encoding/unicode"
)

const tagBMPString = asn1.Tag(30)

var errStructure = errors.New("it is not an X.509 certificate")

// parseDER gives crypto/x509 a tidied copy and then restores the signed bytes.
//
// Chips were shipped with serial numbers that are negative or start with zeros,
// with names in unsorted sets or with characters that their string type
// forbids, and with issuers named in another string type than the issuer's own
// certificate uses. None of that can be reissued, and none of it bears on trust.
func parseDER(der []byte) (*Certificate, error) {
	var (
		in                                           = cryptobyte.String(der)
		outer, signed, body                          cryptobyte.String
		version, serial, algorithm, issuer, validity cryptobyte.String
		subject                                      cryptobyte.String
	)
	if !in.ReadASN1(&outer, asn1.SEQUENCE) || !outer.ReadASN1Element(&signed, asn1.SEQUENCE) {
		return nil, errStructure
	}
	in = signed
	versionTag := asn1.Tag(0).Constructed().ContextSpecific()
	if !in.ReadASN1(&body, asn1.SEQUENCE) || body.PeekASN1Tag(versionTag) && !body.ReadASN1Element(&version, versionTag) ||
		!body.ReadASN1(&serial, asn1.INTEGER) || !body.ReadASN1Element(&algorithm, asn1.SEQUENCE) ||
		!body.ReadASN1(&issuer, asn1.SEQUENCE) || !body.ReadASN1Element(&validity, asn1.SEQUENCE) ||
		!body.ReadASN1(&subject, asn1.SEQUENCE) {
		return nil, errStructure
	}

	var b cryptobyte.Builder
	b.AddASN1(asn1.SEQUENCE, func(b *cryptobyte.Builder) {
		b.AddASN1(asn1.SEQUENCE, func(b *cryptobyte.Builder) {
			b.AddBytes(version)
			b.AddASN1BigInt(new(big.Int).SetBytes(serial))
			b.AddBytes(algorithm)
			addName(b, issuer)
			b.AddBytes(validity)
			addName(b, subject)
			b.AddBytes(body)
		})
		b.AddBytes(outer)
	})
	tidied, err := b.Bytes()
	if err != nil {
		return nil, err
	}
	parsed, err := x509.ParseCertificate(tidied)
	if err != nil {
		return nil, err
	}
	parsed.Raw, parsed.RawTBSCertificate = der, signed
	c := &Certificate{Certificate: parsed}
	c.readTCGFields()
	return c, nil
}

// An attribute is one part of a name. Its kind is an encoded object identifier.
type attribute struct{ kind, text string }

// readName reads the content of a Name: sets of attributes.
func readName(in cryptobyte.String) (name [][]attribute, ok bool) {
	for !in.Empty() {
		var set cryptobyte.String
		if !in.ReadASN1(&set, asn1.SET) {
			return nil, false
		}
		var attributes []attribute
		for !set.Empty() {
			var pair, kind, value cryptobyte.String
			var tag asn1.Tag
			if !set.ReadASN1(&pair, asn1.SEQUENCE) || !pair.ReadASN1(&kind, asn1.OBJECT_IDENTIFIER) || !pair.ReadAnyASN1(&value, &tag) {
				return nil, false
			}
			if tag == tagBMPString {
				value, _ = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewDecoder().Bytes(value)
			}
			attributes = append(attributes, attribute{string(kind), string(bytes.ToValidUTF8(value, []byte("?")))})
		}
		name = append(name, attributes)
	}
	return name, true
}

// addName writes a name with sorted sets and UTF-8 strings.
func addName(b *cryptobyte.Builder, content cryptobyte.String) {
	name, ok := readName(content)
	if !ok {
		b.SetError(errors.New("a name in it is damaged"))
		return
	}
	b.AddASN1(asn1.SEQUENCE, func(b *cryptobyte.Builder) {
		for _, set := range name {
			slices.SortStableFunc(set, func(x, y attribute) int { return strings.Compare(x.kind, y.kind) })
			b.AddASN1(asn1.SET, func(b *cryptobyte.Builder) {
				for _, a := range set {
					b.AddASN1(asn1.SEQUENCE, func(b *cryptobyte.Builder) {
						b.AddASN1(asn1.OBJECT_IDENTIFIER, func(b *cryptobyte.Builder) { b.AddBytes([]byte(a.kind)) })
						b.AddASN1(asn1.UTF8String, func(b *cryptobyte.Builder) { b.AddBytes([]byte(a.text)) })
					})
				}
			})
		}
	})
}
