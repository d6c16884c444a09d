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
	c, ok := cutCertificate(der)
	if !ok {
		return nil, errStructure
	}
	tidied, err := c.tidy()
	if err != nil {
		return nil, err
	}
	parsed, err := x509.ParseCertificate(tidied)
	if err != nil {
		return nil, err
	}
	parsed.Raw = der
	parsed.RawTBSCertificate = c.signed

	certificate := &Certificate{Certificate: parsed}
	certificate.readTCGFields()
	return certificate, nil
}

// A rawCertificate is a certificate cut at the fields that need tidying. Those
// three hold their content, and the others whole elements.
type rawCertificate struct {
	signed cryptobyte.String // the TBSCertificate, which the next fields are parts of

	version   cryptobyte.String // empty in a version 1 certificate
	serial    cryptobyte.String
	algorithm cryptobyte.String
	issuer    cryptobyte.String
	validity  cryptobyte.String
	subject   cryptobyte.String
	rest      cryptobyte.String // the key and the extensions

	signature cryptobyte.String // with its algorithm
}

func cutCertificate(der cryptobyte.String) (c rawCertificate, ok bool) {
	var outer, body cryptobyte.String
	if !der.ReadASN1(&outer, asn1.SEQUENCE) || !outer.ReadASN1Element(&c.signed, asn1.SEQUENCE) {
		return c, false
	}
	c.signature = outer

	signed := c.signed // reading consumes it
	if !signed.ReadASN1(&body, asn1.SEQUENCE) {
		return c, false
	}
	versionTag := asn1.Tag(0).Constructed().ContextSpecific()
	if body.PeekASN1Tag(versionTag) && !body.ReadASN1Element(&c.version, versionTag) {
		return c, false
	}
	ok = body.ReadASN1(&c.serial, asn1.INTEGER) &&
		body.ReadASN1Element(&c.algorithm, asn1.SEQUENCE) &&
		body.ReadASN1(&c.issuer, asn1.SEQUENCE) &&
		body.ReadASN1Element(&c.validity, asn1.SEQUENCE) &&
		body.ReadASN1(&c.subject, asn1.SEQUENCE)
	c.rest = body
	return c, ok
}

// tidy encodes the certificate again, with a serial number and names that crypto/x509 accepts.
func (c rawCertificate) tidy() ([]byte, error) {
	var b cryptobyte.Builder
	b.AddASN1(asn1.SEQUENCE, func(b *cryptobyte.Builder) {
		b.AddASN1(asn1.SEQUENCE, func(b *cryptobyte.Builder) {
			b.AddBytes(c.version)
			b.AddASN1BigInt(new(big.Int).SetBytes(c.serial))
			b.AddBytes(c.algorithm)
			addName(b, c.issuer)
			b.AddBytes(c.validity)
			addName(b, c.subject)
			b.AddBytes(c.rest)
		})
		b.AddBytes(c.signature)
	})
	return b.Bytes()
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
			a, ok := readAttribute(&set)
			if !ok {
				return nil, false
			}
			attributes = append(attributes, a)
		}
		name = append(name, attributes)
	}
	return name, true
}

// readAttribute takes a value of any string type, and makes valid UTF-8 of it.
func readAttribute(set *cryptobyte.String) (attribute, bool) {
	var pair, kind, value cryptobyte.String
	var tag asn1.Tag
	ok := set.ReadASN1(&pair, asn1.SEQUENCE) &&
		pair.ReadASN1(&kind, asn1.OBJECT_IDENTIFIER) &&
		pair.ReadAnyASN1(&value, &tag)
	if !ok {
		return attribute{}, false
	}
	if tag == tagBMPString {
		value, _ = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewDecoder().Bytes(value)
	}
	return attribute{kind: string(kind), text: string(bytes.ToValidUTF8(value, []byte("?")))}, true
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
					addAttribute(b, a)
				}
			})
		}
	})
}

func addAttribute(b *cryptobyte.Builder, a attribute) {
	b.AddASN1(asn1.SEQUENCE, func(b *cryptobyte.Builder) {
		b.AddASN1(asn1.OBJECT_IDENTIFIER, func(b *cryptobyte.Builder) { b.AddBytes([]byte(a.kind)) })
		b.AddASN1(asn1.UTF8String, func(b *cryptobyte.Builder) { b.AddBytes([]byte(a.text)) })
	})
}
