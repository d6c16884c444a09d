package policycmd

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/audit/policyedit"
	"github.com/argos/argos/internal/base/atomicfile"
	"github.com/argos/argos/internal/cli/cmdenv"
	"github.com/argos/argos/internal/data/publisher"
)

type signFlags struct {
	draft   *draft
	key     string
	expires dateFlag
	output  string
}

func signCommand() *cobra.Command {
	var f signFlags
	cmd := &cobra.Command{
		Use:   "sign --key FILE --expires WHEN",
		Short: "Sign the policy, for the server to hand out",
		Long: `Write a signed copy of the policy with the next serial number, and print its path. Give
it to "argos serve --signed-policy", and clients need only "argos connect". A server can
withhold a newer policy until the older one expires, so a short life makes revocation quick.`,
		Example: "  argos key create -o auditor.key\n  argos policy sign --key auditor.key --expires 90d",
		Args:    cobra.NoArgs,
		RunE:    f.run,
	}
	f.draft = addDraftFlag(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.key, "key", "", "the auditor's private key, a `file` from \"argos key create\"")
	flags.Var(&f.expires, "expires", "when the signed policy stops counting: a span such as 90d, or 2027-03-01")
	flags.StringVarP(&f.output, "output", "o", "",
		"`file` to write, or - (default: the policy's name, ending in .signed)")
	return cmd
}

func (f *signFlags) run(cmd *cobra.Command, _ []string) error {
	expires := f.expires.date
	if f.key == "" || expires.IsZero() {
		return errors.New("give --key FILE and --expires, such as --expires 90d")
	}
	if expires.Passed(time.Now()) {
		return fmt.Errorf("--expires %v has already passed", expires)
	}
	key, err := publisher.LoadKey(f.key)
	if err != nil {
		return err
	}
	path, err := f.draft.path()
	if err != nil {
		return err
	}
	output := cmp.Or(f.output, strings.TrimSuffix(path, filepath.Ext(path))+".signed")

	var issued uint64
	if output != "-" {
		if issued, err = policyedit.IssuedSerial(output, key.Public); err != nil {
			return err
		}
	}
	// The serial is saved first, so a crash can skip a number and never repeat one.
	var signed *policyedit.Signed
	err = f.draft.edit(cmd, func(doc *policyfile.Document) (err error) {
		signed, err = policyedit.Sign(doc, key, issued, expires)
		return err
	})
	if err != nil {
		return err
	}
	if err := writeSigned(cmd, output, signed.Text); err != nil {
		return err
	}

	if signed.Version == policyfile.ExceptionsVersion {
		notef(cmd, "Warning: the policy has exceptions, so it has version %d, and older clients that read only "+
			"version %d cannot use it. `argos policy show` lists the exceptions.", signed.Version, policyfile.Version)
	}
	notef(cmd, "Signed serial %d, which expires on %v. Serve it with --signed-policy; clients run:",
		signed.Serial, signed.Expires)
	notef(cmd, "  argos connect URL --auditor %s", cmdenv.ShellWord(key.Public))
	return nil
}

func writeSigned(cmd *cobra.Command, output string, text []byte) error {
	if output == "-" {
		_, err := cmd.OutOrStdout().Write(text)
		return err
	}
	if err := atomicfile.WriteFile(output, text, 0o644); err != nil {
		return err
	}
	fmt.Fprintln(cmd.OutOrStdout(), output)
	return nil
}
