package ekcert

import (
	"cmp"
	encodingasn1 "encoding/asn1"
	"slices"
	"strings"

	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"
)

var (
	oidAlternativeName     = encodingasn1.ObjectIdentifier{2, 5, 29, 17}
	oidDirectoryAttributes = encodingasn1.ObjectIdentifier{2, 5, 29, 9}
	oidSpecification       = encodingasn1.ObjectIdentifier{2, 23, 133, 2, 16}
	oidEKUsage             = encodingasn1.ObjectIdentifier{2, 23, 133, 8, 1}
	oidOAEP                = encodingasn1.ObjectIdentifier{1, 2, 840, 113549, 1, 1, 7}
	oidGoogleInstance      = encodingasn1.ObjectIdentifier{1, 3, 6, 1, 4, 1, 11129, 2, 1, 21}
)

// The encodings of 2.23.133.2.1 to 2.23.133.2.3.
const (
	kindManufacturer = "\x67\x81\x05\x02\x01"
	kindModel        = "\x67\x81\x05\x02\x02"
	kindVersion      = "\x67\x81\x05\x02\x03"
)

const (
	vendorGoogle    = "474F4F47"
	vendorMicrosoft = "4D534654"
)

// The kinds of TPM, as a policy names them.
const (
	kindChip     = "chip"
	kindFirmware = "firmware"
	kindVirtual  = "virtual"
)

// vendors maps TCG vendor identifiers to names, and to the kind of TPM that each makes.
var vendors = map[string]struct {
	name string
	kind string
}{
	"414D4400": {"AMD", kindFirmware},
	"41544D4C": {"Atmel", kindChip},
	"4252434D": {"Broadcom", kindChip},
	"49465800": {"Infineon", kindChip},
	"494E5443": {"Intel", kindFirmware},
	"4E534700": {"NSING", kindChip},
	"4E544300": {"Nuvoton", kindChip},
	"4E545A00": {"Nationz", kindChip},
	"51434F4D": {"Qualcomm", kindFirmware},
	"53544D20": {"STMicroelectronics", kindChip},
	"53544D00": {"STMicroelectronics", kindChip},
	"57454300": {"Winbond", kindChip},

	"414D5A4E":      {"Amazon", kindVirtual},
	vendorGoogle:    {"Google", kindVirtual},
	vendorMicrosoft: {"Microsoft", kindVirtual},
	"00001014":      {"IBM", kindVirtual},
	"49424D00":      {"IBM", kindVirtual},
	"49424D20":      {"IBM", kindVirtual},
	"564D5700":      {"VMware", kindVirtual},
}

// Kind is "chip" for a known maker's separate chip, "firmware" for a TPM inside a
// processor or its chipset, and "virtual" for any other.
func (c *Certificate) Kind() string {
	if c.vendor == vendorMicrosoft && strings.Contains(c.Model, "Pluton") {
		return kindFirmware
	}
	return cmp.Or(vendors[c.vendor].kind, kindVirtual)
}

// Virtual reports whether the TPM may be software under a hypervisor.
func (c *Certificate) Virtual() bool { return c.Kind() == kindVirtual }

// readTCGFields handles the two extensions that describe the TPM. The first is
// critical in every endorsement certificate, and unknown to crypto/x509.
func (c *Certificate) readTCGFields() {
	for _, extension := range c.Extensions {
		switch {
		case extension.Id.Equal(oidAlternativeName):
			c.readAlternativeNames(extension.Value)
		case extension.Id.Equal(oidDirectoryAttributes):
			c.readFamily(extension.Value)
		case extension.Id.Equal(oidGoogleInstance) && c.vendor == "":
			c.vendor = vendorGoogle
			c.Manufacturer = vendors[vendorGoogle].name
		}
	}

	handled := func(id encodingasn1.ObjectIdentifier) bool {
		return id.Equal(oidAlternativeName) || id.Equal(oidDirectoryAttributes)
	}
	c.UnhandledCriticalExtensions = slices.DeleteFunc(c.UnhandledCriticalExtensions, handled)

	if c.hasOAEPKey() { // only TPM 1.2 labels its RSA key so
		c.family = "1.2"
	}
}

func (c *Certificate) hasOAEPKey() bool {
	in := cryptobyte.String(c.RawSubjectPublicKeyInfo)
	var info, algorithm cryptobyte.String
	var id encodingasn1.ObjectIdentifier
	return in.ReadASN1(&info, asn1.SEQUENCE) &&
		info.ReadASN1(&algorithm, asn1.SEQUENCE) &&
		algorithm.ReadASN1ObjectIdentifier(&id) &&
		id.Equal(oidOAEP)
}

func (c *Certificate) readAlternativeNames(in cryptobyte.String) {
	directoryName := asn1.Tag(4).Constructed().ContextSpecific()
	var names, entry, content cryptobyte.String
	var tag asn1.Tag
	in.ReadASN1(&names, asn1.SEQUENCE) // a damaged extension describes nothing, and is no error
	for names.ReadAnyASN1(&entry, &tag) {
		if tag != directoryName || !entry.ReadASN1(&content, asn1.SEQUENCE) {
			continue
		}
		name, _ := readName(content)
		for _, a := range slices.Concat(name...) {
			c.setAttribute(a)
		}
	}
}

func (c *Certificate) setAttribute(a attribute) {
	switch a.kind {
	case kindManufacturer:
		c.vendor = strings.TrimPrefix(strings.ToUpper(a.text), "ID:")
		c.Manufacturer = a.text
		if vendor, known := vendors[c.vendor]; known {
			c.Manufacturer = vendor.name
		}
	case kindModel:
		c.Model = a.text
	case kindVersion:
		c.Version = a.text
	}
}

func (c *Certificate) readFamily(in cryptobyte.String) {
	var attributes, entry, values, specification, family cryptobyte.String
	var id encodingasn1.ObjectIdentifier
	in.ReadASN1(&attributes, asn1.SEQUENCE) // a damaged extension describes nothing, and is no error
	for attributes.ReadASN1(&entry, asn1.SEQUENCE) {
		found := entry.ReadASN1ObjectIdentifier(&id) &&
			id.Equal(oidSpecification) &&
			entry.ReadASN1(&values, asn1.SET) &&
			values.ReadASN1(&specification, asn1.SEQUENCE) &&
			specification.ReadASN1(&family, asn1.UTF8String)
		if found {
			c.family = string(family)
		}
	}
}
