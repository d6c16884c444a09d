// Package ekcheck checks a file of TPM certificates against manufacturers'
// roots, offline. [Check] describes them only if all pass. That shows that a TPM
// is genuine, and not which machine it is in.
package ekcheck

import (
	"crypto/ecdsa"
	"crypto/rsa"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/argos/argos/internal/attest/ekcert"
)

// A Result describes a file whose certificates passed.
type Result struct {
	// OnlyCAs is set if the file holds no TPM's certificate, so that its CAs' were checked.
	OnlyCAs      bool
	Certificates []Description
}

// A Description is of one certificate. Its texts are the issuer's own.
type Description struct {
	Kind         string    `json:"kind"`
	Manufacturer string    `json:"manufacturer,omitempty"`
	Model        string    `json:"model,omitempty"`
	Version      string    `json:"version,omitempty"`
	TPM          string    `json:"tpm,omitempty"`
	Key          string    `json:"key"`
	Fingerprint  string    `json:"fingerprint"`
	NotBefore    time.Time `json:"not_before"`
	NotAfter     time.Time `json:"not_after"`
	Subject      string    `json:"subject,omitempty"`
	Issuers      []string  `json:"issuers"` // the root last
}

// Check verifies each TPM's certificate in file, whose other certificates serve
// as intermediates. A file of CAs alone has each of them checked. The error
// names every certificate that fails.
func Check(file, roots, intermediates []*ekcert.Certificate, at time.Time) (*Result, error) {
	intermediates = slices.Concat(intermediates, file)
	subjects := slices.DeleteFunc(slices.Clone(file), func(c *ekcert.Certificate) bool { return c.IsCA })
	result := &Result{OnlyCAs: len(subjects) == 0}
	verify := ekcert.Verify
	if result.OnlyCAs {
		subjects = file
		verify = ekcert.Chain
	}

	var faults []error
	for i, c := range subjects {
		chain, err := verify(c, roots, intermediates, at)
		switch {
		case err == nil:
			result.Certificates = append(result.Certificates, describe(c, chain))
		case len(subjects) == 1:
			return nil, err
		default:
			faults = append(faults, fmt.Errorf("certificate %d of %d, %q: %w", i+1, len(subjects), c.Subject, err))
		}
	}
	if len(faults) > 0 {
		return nil, errors.Join(faults...)
	}
	return result, nil
}

func describe(c *ekcert.Certificate, chain []*x509.Certificate) Description {
	d := Description{
		Kind:      kindOf(c),
		Key:       describeKey(c),
		NotBefore: c.NotBefore,
		NotAfter:  c.NotAfter,
		Subject:   c.Subject.String(),
		Issuers:   []string{},
	}
	if !c.IsCA {
		d.Manufacturer = c.Manufacturer
		d.Model = c.Model
		d.Version = c.Version
		d.TPM = c.Kind()
	}
	if fingerprint, err := ekcert.Fingerprint(c.PublicKey); err == nil {
		d.Fingerprint = fmt.Sprintf("%x", fingerprint)
	}
	for _, issuer := range chain[1:] {
		d.Issuers = append(d.Issuers, issuer.Subject.String())
	}
	return d
}

func kindOf(c *ekcert.Certificate) string {
	switch {
	case c.IsCA:
		return "certificate authority"
	case c.KeyUsage == x509.KeyUsageDigitalSignature:
		return "signing key of a TPM"
	}
	return "endorsement key"
}

func describeKey(c *ekcert.Certificate) string {
	switch key := c.PublicKey.(type) {
	case *rsa.PublicKey:
		return fmt.Sprintf("RSA %d", key.N.BitLen())
	case *ecdsa.PublicKey:
		return "ECC " + key.Params().Name
	}
	return c.PublicKeyAlgorithm.String()
}
