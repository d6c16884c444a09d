package ekcert

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"errors"
	"math/big"
	"slices"
	"strings"
	"testing"
	"time"
)

var now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type holder struct {
	*x509.Certificate
	key *ecdsa.PrivateKey
}

// issue signs a certificate, or self-signs one if parent is nil.
func issue(parent *holder, template x509.Certificate) *holder {
	h := &holder{&template, must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))}
	if parent == nil {
		parent = h
	}
	template.SerialNumber = big.NewInt(0x4142434445)
	template.NotBefore = now.AddDate(-1, 0, 0)
	template.NotAfter = now.AddDate(1, 0, 0)
	der := must(x509.CreateCertificate(rand.Reader, &template, parent.Certificate, h.key.Public(), parent.key))
	h.Certificate = must(x509.ParseCertificate(der))
	return h
}

func authority(name string) x509.Certificate {
	return x509.Certificate{
		Subject:               pkix.Name{CommonName: name},
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign,
	}
}

func endorsement(vendor, model string) x509.Certificate {
	name := must(asn1.Marshal(pkix.RDNSequence{
		{{Type: asn1.ObjectIdentifier{2, 23, 133, 2, 1}, Value: vendor}},
		{{Type: asn1.ObjectIdentifier{2, 23, 133, 2, 2}, Value: model}},
	}))
	directoryName := asn1.RawValue{Class: asn1.ClassContextSpecific, Tag: 4, IsCompound: true, Bytes: name}
	names := must(asn1.Marshal([]asn1.RawValue{directoryName}))
	return x509.Certificate{
		UnknownExtKeyUsage: []asn1.ObjectIdentifier{oidEKUsage},
		ExtraExtensions:    []pkix.Extension{{Id: oidAlternativeName, Critical: true, Value: names}},
	}
}

// resign has parent sign c again with some bytes replaced.
func resign(parent, c *holder, from, to string) []byte {
	signed := bytes.Replace(c.RawTBSCertificate, []byte(from), []byte(to), 1)
	if bytes.Equal(signed, c.RawTBSCertificate) {
		panic("nothing to replace")
	}
	digest := sha256.Sum256(signed)
	signature := must(ecdsa.SignASN1(rand.Reader, parent.key, digest[:]))
	return must(asn1.Marshal(struct {
		Signed    asn1.RawValue
		Algorithm pkix.AlgorithmIdentifier
		Signature asn1.BitString
	}{
		Signed:    asn1.RawValue{FullBytes: signed},
		Algorithm: pkix.AlgorithmIdentifier{Algorithm: asn1.ObjectIdentifier{1, 2, 840, 10045, 4, 3, 2}},
		Signature: asn1.BitString{Bytes: signature, BitLength: 8 * len(signature)},
	}))
}

func TestVerify(t *testing.T) {
	root := issue(nil, authority("Root"))
	middle := issue(root, authority("Middle_1"))
	ek := issue(middle, endorsement("id:49465800", "SLB"))
	chained := func(der []byte) []byte { return slices.Concat(der, middle.Raw) }
	armored := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ek.Raw})
	armored = append(armored, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: middle.Raw})...)
	critical := endorsement("id:49465800", "SLB")
	unknown := pkix.Extension{Id: asn1.ObjectIdentifier{1, 2, 3}, Critical: true}
	critical.ExtraExtensions = append(critical.ExtraExtensions, unknown)

	fromWindows := append([]byte("\ufeff"), bytes.ReplaceAll(armored, []byte("\n"), []byte("\r\n"))...)
	stored := slices.Concat([]byte{0x10, 1, 0, 4, 0, 0x10, 2}, ek.Raw, []byte{0xff, 0xff})
	stored = slices.Concat(stored, middle.Raw, []byte{0x11, 0x11})
	edited := func(from, to string) []byte { return chained(bytes.Replace(ek.Raw, []byte(from), []byte(to), 1)) }
	fromNamesake := issue(issue(nil, authority("Root")), endorsement("id:49465800", "SLB"))
	fromEK := issue(ek, endorsement("id:49465800", "SLB"))
	website := issue(root, x509.Certificate{DNSNames: []string{"a.example"}})

	for name, test := range map[string]struct {
		file  []byte
		years int
		want  error
	}{
		"DER":                  {file: chained(ek.Raw)},
		"PEM from Windows":     {file: fromWindows},
		"stored and padded":    {file: stored},
		"negative serial":      {file: chained(resign(middle, ek, "ABCDE", "\xffBCDE"))},
		"padded serial":        {file: chained(resign(middle, ek, "ABCDE", "\x00\x00CDE"))},
		"wrong string type":    {file: chained(resign(middle, ek, "\x0c\x08Middle_1", "\x13\x08Middle_1"))},
		"changed serial":       {file: edited("ABCDE", "ABCDF"), want: ErrUntrusted},
		"changed string type":  {file: edited("\x0c\x08Mid", "\x13\x08Mid"), want: ErrUntrusted},
		"no intermediate":      {file: ek.Raw, want: ErrUntrusted},
		"namesake of the root": {file: fromNamesake.Raw, want: ErrUntrusted},
		"issued by an EK":      {file: slices.Concat(fromEK.Raw, chained(ek.Raw)), want: ErrUntrusted},
		"critical extension":   {file: chained(issue(middle, critical).Raw), want: ErrUntrusted},
		"expired":              {file: chained(ek.Raw), years: 2, want: ErrExpired},
		"early":                {file: chained(ek.Raw), years: -2, want: ErrExpired},
		"an authority":         {file: middle.Raw, want: ErrNotEK},
		"not a TPM's":          {file: website.Raw, want: ErrNotEK},
		"truncated":            {file: ek.Raw[:200], want: ErrMalformed},
		"truncated PEM":        {file: armored[:len(armored)-40], want: ErrMalformed},
		"empty":                {want: ErrMalformed},
	} {
		if err := verifyFile(test.file, root, now.AddDate(test.years, 0, 0)); !errors.Is(err, test.want) {
			t.Errorf("%s: got %v, want %v", name, err, test.want)
		}
	}
}

// verifyFile checks a file's first certificate, with the others as intermediates.
func verifyFile(file []byte, root *holder, at time.Time) error {
	own, err := ParseBundle(file)
	if err != nil {
		return err
	}
	_, err = Verify(own[0], must(ParseBundle(root.Raw)), own[1:], at)
	return err
}

func TestUntrustedRootIsNamed(t *testing.T) {
	root := issue(nil, authority("Stranger"))
	own := must(ParseBundle(slices.Concat(issue(root, endorsement("id:49465800", "SLB")).Raw, root.Raw)))
	_, err := Verify(own[0], nil, own, now)
	if !errors.Is(err, ErrUntrusted) || !strings.Contains(err.Error(), `self-signed "CN=Stranger"`) {
		t.Errorf("got %v", err)
	}
}

func TestTwoRootsOfOneName(t *testing.T) {
	root, namesake := issue(nil, authority("Root")), issue(nil, authority("Root"))
	intermediate := issue(root, authority("Intermediate"))
	ek := issue(intermediate, endorsement("id:49465800", "SLB"))
	own := must(ParseBundle(slices.Concat(ek.Raw, intermediate.Raw)))
	_, err := Verify(own[0], must(ParseBundle(namesake.Raw)), own, now)
	if !errors.Is(err, ErrUntrusted) || !strings.Contains(err.Error(), `named "CN=Root" is among the roots`) {
		t.Errorf("got %v", err)
	}
	if _, err := Verify(own[0], must(ParseBundle(slices.Concat(namesake.Raw, root.Raw))), own, now); err != nil {
		t.Errorf("with both roots: %v", err)
	}
}

func TestKind(t *testing.T) {
	for vendor, want := range map[string]string{
		"id:49465800": "chip", "id:494E5443": "firmware", "id:414D4400": "firmware", "id:474F4F47": "virtual",
	} {
		if got := must(Parse(issue(issue(nil, authority("Root")), endorsement(vendor, "")).Raw)).Kind(); got != want {
			t.Errorf("%s is %s, not %s", vendor, got, want)
		}
	}
}

func TestVirtual(t *testing.T) {
	for _, test := range []struct {
		vendor, model string
		want          bool
	}{
		{"id:4e544300", "NPCT75x", false},
		{"id:4D534654", "Pluton.TPM.A", false},
		{"id:4D534654", "IoT Software TPM", true},
		{"id:00001014", "swtpm", true},
		{"id:12345678", "new", true},
	} {
		c := must(Parse(issue(issue(nil, authority("Root")), endorsement(test.vendor, test.model)).Raw))
		if c.Virtual() != test.want || c.Model != test.model {
			t.Errorf("%v: virtual %v, model %q", test, c.Virtual(), c.Model)
		}
	}
}

func FuzzParseBundle(f *testing.F) {
	root := issue(nil, authority("Root"))
	ek := issue(root, endorsement("id:49465800", "SLB"))
	f.Add(ek.Raw)
	f.Add(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ek.Raw}))
	roots := must(ParseBundle(root.Raw))
	f.Fuzz(func(t *testing.T, data []byte) {
		own, err := ParseBundle(data)
		if err != nil {
			return
		}
		_, err = Verify(own[0], roots, own[1:], now)
		if err == nil && !bytes.Equal(own[0].RawTBSCertificate, ek.RawTBSCertificate) {
			t.Error("accepted a certificate that the root did not sign")
		}
	})
}
