package policycmd

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/base/atomicfile"
	"github.com/argos/argos/internal/data/publisher"
)

func signCommand() *cobra.Command {
	var (
		keyPath, output string
		expires         dateFlag
	)
	cmd := &cobra.Command{
		Use:   "sign --key FILE --expires WHEN",
		Short: "Sign the policy, for the server to hand out",
		Long: `Write a signed copy of the policy with the next serial number, and print its path. Give
it to "argos serve --signed-policy", and clients need only "argos connect". A server can
withhold a newer policy until the older one expires, so a short life makes revocation quick.`,
		Example: "  argos key create -o auditor.key\n  argos policy sign --key auditor.key --expires 90d",
		Args:    cobra.NoArgs,
	}
	d := addDraftFlag(cmd)
	cmd.Flags().StringVar(&keyPath, "key", "", "the auditor's private key, a `file` from \"argos key create\"")
	cmd.Flags().Var(&expires, "expires", "when the signed policy stops counting: a span such as 90d, or 2027-03-01")
	cmd.Flags().StringVarP(&output, "output", "o", "", "`file` to write, or - (default: the policy's name, ending in .signed)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if keyPath == "" || expires.date.IsZero() {
			return errors.New("give --key FILE and --expires, such as --expires 90d")
		}
		if expires.date.Passed(time.Now()) {
			return fmt.Errorf("--expires %v has already passed", expires.date)
		}
		signer, err := publisher.LoadKey(keyPath)
		if err != nil {
			return err
		}
		auditor := signer.Public
		path, err := d.path()
		if err != nil {
			return err
		}
		if output == "" {
			output = strings.TrimSuffix(path, filepath.Ext(path)) + ".signed"
		}
		issued, err := issuedSerial(output, auditor)
		if err != nil {
			return err
		}
		var signed []byte
		// The serial is saved first, so a crash can skip a number and never repeat one.
		err = d.edit(cmd, func(doc *policyfile.Document) error {
			if len(doc.Machines) == 0 {
				return errors.New("it has no machines, so it would accept nothing: run `argos enroll` first")
			}
			if doc.Expires.Passed(time.Now()) {
				return fmt.Errorf("its own `expires: %v` has passed: remove that line", doc.Expires)
			}
			doc.Auditor, doc.Serial = auditor, max(doc.Serial, issued)+1
			dated := *doc
			if !doc.Expires.Passed(expires.date.Time()) {
				dated.Expires = expires.date
			}
			issued, expires.date = doc.Serial, dated.Expires
			signed, err = dated.Sign(signer)
			return err
		})
		if err != nil {
			return err
		}
		if output == "-" {
			_, err = cmd.OutOrStdout().Write(signed)
		} else if err = atomicfile.WriteFile(output, signed, 0o644); err == nil {
			fmt.Fprintln(cmd.OutOrStdout(), output)
		}
		if err == nil {
			notef(cmd, "Signed serial %d, which expires on %v. Serve it with --signed-policy; clients run:", issued, expires.date)
			notef(cmd, "  argos connect URL --auditor %s", shellWord(auditor))
		}
		return err
	}
	return cmd
}

// issuedSerial returns the serial of the signed policy that is about to be
// replaced, which is ahead when the policy was restored from a copy.
func issuedSerial(output, auditor string) (uint64, error) {
	if info, err := os.Stat(output); output == "-" || err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return 0, nil
	}
	old, err := os.ReadFile(output)
	if err != nil {
		return 0, err
	}
	if !policyfile.IsSigned(old) {
		return 0, fmt.Errorf("%s exists and is not a signed policy: choose another file with -o", output)
	}
	if doc, err := policyfile.Open(old, auditor); err == nil {
		return doc.Serial, nil
	}
	return 0, nil
}
