package ekcert

import (
	"bytes"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"time"
)

// maxDepth bounds the search for why a chain failed.
const maxDepth = 10

// Verify checks that c certifies a key of a TPM 2.0 and chains to one of roots
// at the given time. It returns the chain, c first.
func Verify(c *Certificate, roots, intermediates []*Certificate, at time.Time) ([]*x509.Certificate, error) {
	switch {
	case c.IsCA:
		return nil, fmt.Errorf("%w: it is a certificate authority's", ErrNotEK)
	case c.family == "1.2":
		return nil, ErrTPM12
	case c.PublicKey == nil:
		return nil, fmt.Errorf("%w: its key is neither RSA nor ECC", ErrNotEK)
	case c.vendor == "" && c.family == "" && !slices.ContainsFunc(c.UnknownExtKeyUsage, oidEKUsage.Equal):
		return nil, fmt.Errorf("%w: it names no TPM maker and lacks the endorsement key usage", ErrNotEK)
	}
	return Chain(c, roots, intermediates, at)
}

// Chain is Verify for a certificate of any kind. Each of roots is trusted as it
// stands, whether or not it is self-signed: some makers publish no other.
func Chain(c *Certificate, roots, intermediates []*Certificate, at time.Time) ([]*x509.Certificate, error) {
	chains, err := c.Verify(x509.VerifyOptions{
		Roots:         pool(roots),
		Intermediates: pool(intermediates),
		CurrentTime:   at,
		KeyUsages:     []x509.ExtKeyUsage{x509.ExtKeyUsageAny},
	})
	if err == nil {
		return chains[0], nil
	}

	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		return nil, explainDates(c, invalid.Cert, at)
	}
	if orphan := lastLink(c, roots, intermediates, byName); orphan != nil {
		return nil, explainOrphan(orphan)
	}
	if orphan := lastLink(c, roots, intermediates, bySignature); orphan != nil {
		return nil, explainNamesake(orphan)
	}
	return nil, fmt.Errorf("%w: %w", ErrUntrusted, err)
}

// explainNamesake is for a certificate whose issuer's name is known, with another key.
func explainNamesake(orphan *Certificate) error {
	hint := ""
	if len(orphan.AuthorityKeyId) > 0 {
		hint = fmt.Sprintf(", whose key identifier is %x", orphan.AuthorityKeyId)
	}
	return fmt.Errorf("%w: a certificate named %q is among the roots or intermediates, but with another key than "+
		"the one that signed; two authorities can have one name, and this chain needs the other%s",
		ErrUntrusted, orphan.Issuer, hint)
}

// explainDates says which certificate of c's chain is not valid at the given time.
func explainDates(c *Certificate, invalid *x509.Certificate, at time.Time) error {
	whose := "the certificate"
	if invalid != c.Certificate {
		whose = fmt.Sprintf("its issuer %q", invalid.Subject)
	}
	fault := "expired on " + invalid.NotAfter.UTC().Format(time.DateOnly)
	if at.Before(invalid.NotBefore) {
		fault = "is not valid before " + invalid.NotBefore.UTC().Format(time.DateOnly)
	}
	return fmt.Errorf("%w: %s %s", ErrExpired, whose, fault)
}

// explainOrphan says why a chain ends at this certificate, short of a root.
func explainOrphan(orphan *Certificate) error {
	if bytes.Equal(orphan.RawIssuer, orphan.RawSubject) {
		return fmt.Errorf("%w: it ends at the self-signed %q, which is not among the roots",
			ErrUntrusted, orphan.Subject)
	}
	hint := ""
	if len(orphan.IssuingCertificateURL) > 0 {
		hint = fmt.Sprintf(" (said to be published at %q)", orphan.IssuingCertificateURL[0])
	}
	return fmt.Errorf("%w: the issuer %q is not among the roots or intermediates%s", ErrUntrusted, orphan.Issuer, hint)
}

// pool is never nil, which would mean the system's roots.
func pool(certificates []*Certificate) *x509.CertPool {
	p := x509.NewCertPool()
	for _, c := range certificates {
		p.AddCert(c.Certificate)
	}
	return p
}

// A link reports whether issuer is the next certificate in c's chain.
type link func(c, issuer *Certificate) bool

func byName(c, issuer *Certificate) bool { return bytes.Equal(issuer.RawSubject, c.RawIssuer) }

func bySignature(c, issuer *Certificate) bool {
	return byName(c, issuer) && issuer.CheckSignature(c.SignatureAlgorithm, c.RawTBSCertificate, c.Signature) == nil
}

// lastLink follows links from c, and returns the certificate whose issuer is
// missing or is itself. It is nil if the links lead to a root.
func lastLink(c *Certificate, roots, intermediates []*Certificate, linked link) *Certificate {
	issued := func(issuer *Certificate) bool { return linked(c, issuer) }
	for range maxDepth {
		if slices.ContainsFunc(roots, issued) {
			return nil
		}
		next := slices.IndexFunc(intermediates, issued)
		if next < 0 || issued(c) {
			return c
		}
		c = intermediates[next]
	}
	return nil
}
