package policycmd

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/audit/enroll"
	"github.com/argos/argos/internal/audit/policyedit"
)

// referenceFlags name the auditor's own copy of a release.
type referenceFlags struct {
	monitor string
	enclave string
	image   string
	name    string
}

func addReferenceFlags(cmd *cobra.Command) *referenceFlags {
	f := new(referenceFlags)
	flags := cmd.Flags()
	flags.StringVar(&f.monitor, "monitor", "", "your copy of argos-monitor, a `file` (default: this installation's)")
	flags.StringVar(&f.enclave, "enclave", "", "your copy of argos-enclave, a `file` (default: this installation's)")
	flags.StringVar(&f.image, "image", "", "your build of the appliance image, a `file`, in place of the programs")
	flags.StringVar(&f.name, "name", "", "the reference's `name` (default: made from its digests)")
	return f
}

func (f *referenceFlags) measure() (reference policyfile.Reference, err error) {
	if f.image != "" && (f.monitor != "" || f.enclave != "") {
		return reference, errors.New("an image holds its own programs: give --image without --monitor and --enclave")
	}
	if f.image != "" {
		reference, err = enroll.FromImage(f.image)
	} else {
		reference, err = enroll.FromInstalled(f.monitor, f.enclave)
	}
	if err != nil {
		return reference, err
	}
	reference.Name = cmp.Or(f.name, reference.Name)
	return reference, nil
}

func noteEarlyDMA(cmd *cobra.Command, reference policyfile.Reference) {
	if reference.Image != nil && reference.Image.EarlyDMA {
		notef(cmd, "Warning: %s. The policy and its verdicts show this exception.", earlyDMA)
	}
}

type initFlags struct {
	draft     *draft
	source    *referenceFlags
	level     string
	allowSHA1 bool
	force     bool
}

func initCommand() *cobra.Command {
	var f initFlags
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Start a policy from your own copy of the server's software",
		Long: `Start a policy whose reference is this installation's programs, or the files that you
name. Nothing comes from a server. A policy made from an image accepts only level measured.`,
		Example: "  argos policy init\n  argos policy init --image bin/argos.efi --policy policy.yaml",
		Args:    cobra.NoArgs,
		RunE:    f.run,
	}
	f.draft = addDraftFlag(cmd)
	f.source = addReferenceFlags(cmd)
	cmd.Flags().StringVar(&f.level, "level", "", "the lowest `level` to accept: development (default) or host")
	cmd.Flags().BoolVar(&f.allowSHA1, "allow-sha1", false, "accept a TPM that has only SHA-1 PCRs")
	cmd.Flags().BoolVar(&f.force, "force", false, "replace an existing policy")
	return cmd
}

func (f *initFlags) run(cmd *cobra.Command, _ []string) error {
	level, err := f.lowestLevel()
	if err != nil {
		return err
	}
	reference, err := f.source.measure()
	if err != nil {
		return err
	}
	text, err := policyedit.New(level, reference)
	if err != nil {
		return err
	}
	text, err = policyedit.Text(text, func(doc *policyfile.Document) error {
		doc.AllowSHA1 = f.allowSHA1
		return nil
	})
	if err != nil {
		return err
	}

	path, err := f.draft.path()
	if err != nil {
		return err
	}
	if path == "-" {
		_, err := cmd.OutOrStdout().Write(text)
		return err
	}
	if info, err := os.Stat(path); err == nil && info.Size() > 0 && !f.force {
		return fmt.Errorf("%s exists: add a release to it with `argos policy add`, or replace it with --force", path)
	}
	if err := f.draft.create(path, text); err != nil {
		return err
	}

	notef(cmd, "Wrote %s with reference %s.", path, reference.Name)
	noteEarlyDMA(cmd, reference)
	if level == policyfile.Measured {
		notef(cmd, "Next: argos enroll --server URL --roots FILE --confirm CODE")
	} else {
		notef(cmd, "Next: argos enroll --server URL --roots FILE (or --development)")
	}
	return nil
}

func (f *initFlags) lowestLevel() (string, error) {
	fromImage := f.source.image != ""
	switch {
	case f.level == "" && fromImage:
		return policyfile.Measured, nil
	case f.level == "":
		return policyfile.Development, nil
	case fromImage != (f.level == policyfile.Measured):
		return "", errors.New("level measured goes with --image, and the other levels with programs")
	}
	return f.level, nil
}

func addCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add",
		Short: "Accept another release of the software, for an upgrade",
		Long: `Add a reference beside the others, so that machines may run either release. They need
no new enrolment. When all have moved, end the old one with "argos policy retire".`,
		Example: "  argos policy add --image argos-2.efi --name v2",
		Args:    cobra.NoArgs,
	}
	d := addDraftFlag(cmd)
	source := addReferenceFlags(cmd)
	validity := addValidityFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		reference, err := source.measure()
		if err != nil {
			return err
		}
		validity.apply(&reference.Validity)
		if err := d.edit(cmd, policyedit.AddReference(reference)); err != nil {
			return err
		}
		notef(cmd, "Added reference %s.", reference.Name)
		noteEarlyDMA(cmd, reference)
		return nil
	}
	return cmd
}

func programCommand() *cobra.Command {
	var (
		programArgs []string
		reference   string
	)
	cmd := &cobra.Command{
		Use:     "program APPLICATION FILE",
		Short:   "Accept a custom enclave program",
		Long:    "Let a program, run with exactly the given arguments, speak for an application.",
		Example: "  argos policy program tally ./tally-enclave --arg strict",
		Args:    cobra.ExactArgs(2),
	}
	d := addDraftFlag(cmd)
	cmd.Flags().StringArrayVar(&programArgs, "arg", nil, "an `argument` of the program; repeat for more")
	cmd.Flags().StringVar(&reference, "reference", "",
		"the `name` of the reference to add it to (default: the only one in force)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		program, err := enroll.Program{Application: args[0], Path: args[1], Args: programArgs}.Measure()
		if err != nil {
			return err
		}
		var chosen string
		err = d.edit(cmd, func(doc *policyfile.Document) (err error) {
			chosen, err = policyedit.AddProgram(doc, reference, program, time.Now())
			return err
		})
		if err != nil {
			return err
		}
		notef(cmd, "Reference %s accepts program %v for %s.", chosen, program.Digest, program.Application)
		return nil
	}
	return cmd
}
