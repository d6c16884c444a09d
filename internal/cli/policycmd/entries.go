package policycmd

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/audit/enroll"
	"github.com/argos/argos/internal/audit/policyedit"
	"github.com/argos/argos/internal/cli/cmdenv"
	"github.com/argos/argos/internal/web/httpwire"
)

func pinCommand() *cobra.Command {
	var publisher string
	cmd := &cobra.Command{
		Use:   "pin NAME [COMMITMENT]",
		Short: "Say which content a dataset must have",
		Long: `Pin a dataset to the commitment that "argos dataset build" printed, or to whatever one
publisher signs. This replaces an earlier pin. Take either from your own files or the
publisher, never from the server.`,
		Example: `  argos policy pin oui "$(argos dataset build pir oui.csv --key Assignment -o oui.argos)"
  argos policy pin oui --publisher "$(cat publisher.pub)"`,
		Args: cobra.RangeArgs(1, 2),
	}
	d := addDraftFlag(cmd)
	cmd.Flags().StringVar(&publisher, "publisher", "", "the publisher's public `key`, or a file that holds it")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		name := args[0]
		if err := httpwire.CheckName(name); err != nil {
			return err
		}
		pin, err := parsePin(cmd, args[1:], publisher)
		if err != nil {
			return err
		}
		if err := d.edit(cmd, policyedit.SetPin(name, pin)); err != nil {
			return err
		}

		if pin.Commitment != nil {
			notef(cmd, "Pinned %s to %s.", name, pin.Commitment)
		} else {
			notef(cmd, "Pinned %s to publisher %s.", name, pin.Publisher)
		}
		return nil
	}
	return cmd
}

// parsePin takes the arguments after the dataset's name, and --publisher.
func parsePin(cmd *cobra.Command, args []string, publisher string) (policyfile.Pin, error) {
	switch {
	case len(args) == 0 && publisher != "":
		key, err := cmdenv.PublicKey(cmd, publisher)
		return policyfile.Pin{Publisher: key}, err
	case len(args) == 1 && publisher == "":
		commitment, err := enroll.ParseDigest(strings.TrimSpace(args[0]))
		return policyfile.Pin{Commitment: &commitment}, err
	}
	return policyfile.Pin{}, errors.New("give either a commitment or --publisher KEY")
}

func unpinCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "unpin NAME", Short: "Stop accepting a dataset", Args: cobra.ExactArgs(1)}
	d := addDraftFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return d.edit(cmd, policyedit.Unpin(args[0]))
	}
	return cmd
}

// changeEntry changes the validity of the machine or reference with that name.
func changeEntry(cmd *cobra.Command, d *draft, name string, change func(*policyfile.Validity)) error {
	var outcome string
	err := d.edit(cmd, func(doc *policyfile.Document) error {
		kind, validity, err := policyedit.Entry(doc, name)
		if err != nil {
			return err
		}
		change(validity)

		outcome = fmt.Sprintf("The %s %s: %s.", kind, name, describeValidity(*validity))
		if doc.Serial > 0 {
			outcome += " Clients learn of this once you sign the policy and the server hands it out."
		}
		return nil
	})
	if err != nil {
		return err
	}
	notef(cmd, "%s", outcome)
	return nil
}

func retireCommand() *cobra.Command {
	var at dateFlag
	cmd := &cobra.Command{
		Use:   "retire NAME",
		Short: "End a reference or machine that is no longer in use",
		Long: `Make a reference or machine expire. Its receipts still pass "argos verify --at" an
earlier date. If it may have been compromised, revoke it instead.`,
		Args: cobra.ExactArgs(1),
	}
	d := addDraftFlag(cmd)
	cmd.Flags().Var(&at, "at", "when it ends: 2027-03-01, or a span from now such as 7d (default: now)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if at.isNever() {
			return fmt.Errorf("--at never is no date to retire on; to take an end date away, run "+
				"`argos policy set %s --expires never`", cmdenv.ShellWord(args[0]))
		}
		return changeEntry(cmd, d, args[0], func(v *policyfile.Validity) {
			// Only --at moves the end of an entry that has expired already.
			end := at.orNow()
			if at.set || !v.Expires.Passed(end) {
				policyedit.Retire(v, end)
			}
		})
	}
	return cmd
}

func revokeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "revoke NAME",
		Short: "Distrust a reference or machine at every date",
		Long: `Revoke a reference or machine. Nothing proves when a receipt was made, so all of its
receipts fail from now on, whatever their date.`,
		Args: cobra.ExactArgs(1),
	}
	d := addDraftFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return changeEntry(cmd, d, args[0], func(v *policyfile.Validity) { v.Revoked = true })
	}
	return cmd
}

func setCommand() *cobra.Command {
	var (
		level     string
		allowSHA1 bool
	)
	cmd := &cobra.Command{
		Use:     "set [NAME]",
		Short:   "Set the dates of a reference or machine, or the policy's level",
		Example: "  argos policy set rack-1 --expires 2028-01-01\n  argos policy set --level host",
		Args:    cobra.MaximumNArgs(1),
	}
	d := addDraftFlag(cmd)
	validity := addValidityFlags(cmd)
	cmd.Flags().StringVar(&level, "level", "", "the lowest `level` to accept: development, host or measured")
	cmd.Flags().BoolVar(&allowSHA1, "allow-sha1", false, "accept a TPM that has only SHA-1 PCRs (=false to stop)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		hasName := len(args) == 1
		hasDates := validity.notBefore.set || validity.expires.set
		hasSettings := level != "" || cmd.Flags().Changed("allow-sha1")
		if hasName && hasDates && !hasSettings {
			return changeEntry(cmd, d, args[0], validity.apply)
		}
		if hasName || hasDates || !hasSettings {
			return errors.New("give a NAME with --not-before or --expires, or else --level or --allow-sha1 alone")
		}
		return d.edit(cmd, func(doc *policyfile.Document) error {
			if level != "" {
				doc.Level = level
			}
			if cmd.Flags().Changed("allow-sha1") {
				doc.AllowSHA1 = allowSHA1
			}
			return nil
		})
	}
	return cmd
}
