package auditcmd

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/rsa"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/attest/ekcert"
	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/base/safetext"
	"github.com/argos/argos/internal/cli/cmdenv"
)

type ekFlags struct {
	roots, intermediates []string
	at                   string
	json                 bool
}

func ekCommand() *cobra.Command {
	var f ekFlags
	cmd := &cobra.Command{
		Use:   "ek FILE --roots FILE",
		Short: "Check a TPM's endorsement certificate against manufacturer roots",
		Long: `Check that an endorsement certificate, in PEM, DER or as read from the TPM, chains to
one of the roots. Further certificates in FILE serve as intermediates. A FILE of CA
certificates alone has each of them checked. Nothing is fetched.

A certificate shows that a TPM is genuine, not which machine it is in.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(cmd, args[0]) },
	}
	cmd.Flags().StringArrayVar(&f.roots, "roots", nil, "`file` of trusted certificates; may repeat")
	cmd.Flags().StringArrayVar(&f.intermediates, "intermediates", nil, "`file` of untrusted issuers that may complete the chain; may repeat")
	cmd.Flags().StringVar(&f.at, "at", "", "check as of this `date` (default: now)")
	cmd.Flags().BoolVar(&f.json, "json", false, "print the result as JSON")
	require(cmd, "roots")
	return cmd
}

// certificateResult describes a certificate that passed.
type certificateResult struct {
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

func (f *ekFlags) run(cmd *cobra.Command, path string) error {
	at, err := parseAt(f.at)
	if err != nil {
		return err
	}
	own, err := cmdenv.ReadCertificates(cmd, []string{path})
	if err != nil {
		return err
	}
	roots, err := cmdenv.ReadCertificates(cmd, f.roots)
	if err != nil {
		return err
	}
	intermediates, err := cmdenv.ReadCertificates(cmd, f.intermediates)
	if err != nil {
		return err
	}
	intermediates = append(intermediates, own...)

	var subjects []*ekcert.Certificate
	for _, c := range own {
		if !c.IsCA {
			subjects = append(subjects, c)
		}
	}
	check, verdict := ekcert.Verify, "verified: the certificate is a TPM's, and chains to a trusted root"
	if subjects == nil {
		subjects, check, verdict = own, ekcert.Chain, "verified: it chains to a trusted root, but it is a CA's certificate and not a TPM's"
	}
	var results []certificateResult
	var faults []error
	for i, c := range subjects {
		chain, err := check(c, roots, intermediates, at)
		if err != nil && len(subjects) > 1 {
			err = fmt.Errorf("certificate %d of %d, %q: %w", i+1, len(subjects), c.Subject, err)
		}
		if faults = append(faults, err); err == nil {
			results = append(results, describeCertificate(c, chain))
		}
	}
	if err := errors.Join(faults...); err != nil {
		return failed(err)
	}

	fmt.Fprintln(cmd.ErrOrStderr(), verdict)
	for i, result := range results {
		if f.json {
			err = errors.Join(err, cmdenv.PrintJSON(cmd, result))
		} else {
			_, printErr := fmt.Fprint(cmd.OutOrStdout(), strings.Repeat("\n", min(i, 1)), result)
			err = errors.Join(err, printErr)
		}
	}
	return err
}

func parseAt(text string) (time.Time, error) {
	if text == "" {
		return time.Now(), nil
	}
	date, err := policyfile.ParseDate(text)
	if err != nil {
		return time.Time{}, fmt.Errorf("--at: %w", err)
	}
	return date.Time(), nil
}

func describeCertificate(c *ekcert.Certificate, chain []*x509.Certificate) certificateResult {
	r := certificateResult{
		Kind: "certificate authority", Subject: c.Subject.String(), Key: c.PublicKeyAlgorithm.String(),
		NotBefore: c.NotBefore, NotAfter: c.NotAfter, Issuers: []string{},
	}
	if !c.IsCA {
		r.Kind, r.TPM = "endorsement key", policyfile.Chip
		r.Manufacturer, r.Model, r.Version = c.Manufacturer, c.Model, c.Version
		if c.KeyUsage == x509.KeyUsageDigitalSignature {
			r.Kind = "signing key of a TPM"
		}
		if c.Virtual() {
			r.TPM = policyfile.Virtual
		}
	}
	switch key := c.PublicKey.(type) {
	case *rsa.PublicKey:
		r.Key = fmt.Sprintf("RSA %d", key.N.BitLen())
	case *ecdsa.PublicKey:
		r.Key = "ECC " + key.Params().Name
	}
	if fingerprint, err := ekcert.Fingerprint(c.PublicKey); err == nil {
		r.Fingerprint = fmt.Sprintf("%x", fingerprint)
	}
	for _, issuer := range chain[1:] {
		r.Issuers = append(r.Issuers, issuer.Subject.String())
	}
	return r
}

func (r certificateResult) String() string {
	var out strings.Builder
	field := func(name, value string) {
		if value != "" {
			fmt.Fprintf(&out, "%-13s %s\n", name+":", safetext.Line(value))
		}
	}
	field("kind", r.Kind)
	field("subject", r.Subject)
	field("manufacturer", r.Manufacturer)
	field("model", r.Model)
	field("version", r.Version)
	field("tpm", r.TPM)
	field("key", r.Key)
	field("fingerprint", r.Fingerprint)
	field("valid", r.NotBefore.Format(time.DateOnly)+" to "+r.NotAfter.Format(time.DateOnly))
	for _, issuer := range r.Issuers {
		field("issued by", cmp.Or(issuer, "(no name)"))
	}
	return out.String()
}
