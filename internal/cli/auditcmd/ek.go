package auditcmd

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/audit/ekcheck"
	"github.com/argos/argos/internal/base/safetext"
	"github.com/argos/argos/internal/cli/cmdenv"
)

type ekFlags struct {
	roots         []string
	intermediates []string
	at            string
	json          bool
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
		RunE: f.run,
	}
	cmd.Flags().StringArrayVar(&f.roots, "roots", nil, "`file` of trusted certificates; may repeat")
	cmd.Flags().StringArrayVar(&f.intermediates, "intermediates", nil,
		"`file` of untrusted issuers that may complete the chain; may repeat")
	cmd.Flags().StringVar(&f.at, "at", "", "check as of this `date` (default: now)")
	cmd.Flags().BoolVar(&f.json, "json", false, "print the result as JSON")
	require(cmd, "roots")
	return cmd
}

func (f *ekFlags) run(cmd *cobra.Command, args []string) error {
	at, err := parseAt(f.at)
	if err != nil {
		return err
	}
	file, err := cmdenv.ReadCertificates(cmd, args)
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

	result, err := ekcheck.Check(file, roots, intermediates, at)
	if err != nil {
		return failed(err)
	}
	if result.OnlyCAs {
		cmd.PrintErrln("verified: it chains to a trusted root, but it is a CA's certificate and not a TPM's")
	} else {
		cmd.PrintErrln("verified: the certificate is a TPM's, and chains to a trusted root")
	}
	return f.print(cmd, result.Certificates)
}

func (f *ekFlags) print(cmd *cobra.Command, certificates []ekcheck.Description) error {
	if f.json {
		for _, c := range certificates {
			if err := cmdenv.PrintJSON(cmd, c); err != nil {
				return err
			}
		}
		return nil
	}
	var blocks []string
	for _, c := range certificates {
		blocks = append(blocks, formatCertificate(c))
	}
	_, err := io.WriteString(cmd.OutOrStdout(), strings.Join(blocks, "\n"))
	return err
}

func formatCertificate(c ekcheck.Description) string {
	var out strings.Builder
	field := func(name, value string) {
		if value != "" {
			fmt.Fprintf(&out, "%-13s %s\n", name+":", safetext.Line(value))
		}
	}
	field("kind", c.Kind)
	field("subject", c.Subject)
	field("manufacturer", c.Manufacturer)
	field("model", c.Model)
	field("version", c.Version)
	field("tpm", c.TPM)
	field("key", c.Key)
	field("fingerprint", c.Fingerprint)
	field("valid", c.NotBefore.Format(time.DateOnly)+" to "+c.NotAfter.Format(time.DateOnly))
	for _, issuer := range c.Issuers {
		field("issued by", cmp.Or(issuer, "(no name)"))
	}
	return out.String()
}
