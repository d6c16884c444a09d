package policycmd

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/audit/enroll"
	"github.com/argos/argos/internal/audit/policyedit"
	"github.com/argos/argos/internal/base/atomicfile"
	"github.com/argos/argos/internal/base/programs"
)

// referenceFlags name the auditor's own copy of a release.
type referenceFlags struct{ monitor, enclave, image, name string }

func addReferenceFlags(cmd *cobra.Command) *referenceFlags {
	f := new(referenceFlags)
	cmd.Flags().StringVar(&f.monitor, "monitor", "", "your copy of argos-monitor, a `file` (default: this installation's)")
	cmd.Flags().StringVar(&f.enclave, "enclave", "", "your copy of argos-enclave, a `file` (default: this installation's)")
	cmd.Flags().StringVar(&f.image, "image", "", "your build of the appliance image, a `file`, in place of the programs")
	cmd.Flags().StringVar(&f.name, "name", "", "the reference's `name` (default: made from its digests)")
	return f
}

func (f *referenceFlags) measure() (reference policyfile.Reference, err error) {
	switch {
	case f.image != "" && f.monitor+f.enclave != "":
		err = errors.New("an image holds its own programs: give --image without --monitor and --enclave")
	case f.image != "":
		reference, err = enroll.FromImage(f.image)
	default:
		if f.monitor == "" {
			f.monitor, err = programs.Find(programs.Monitor)
		}
		if f.enclave == "" && err == nil {
			f.enclave, err = programs.Find(programs.Enclave)
		}
		if err == nil {
			reference, err = enroll.FromPrograms(f.monitor, f.enclave)
		}
	}
	reference.Name = cmp.Or(f.name, reference.Name)
	return reference, err
}

func initCommand() *cobra.Command {
	var (
		level            string
		force, allowSHA1 bool
	)
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Start a policy from your own copy of the server's software",
		Long: `Start a policy whose reference is this installation's programs, or the files that you
name. Nothing comes from a server. A policy made from an image accepts only level measured.`,
		Example: "  argos policy init\n  argos policy init --image bin/argos.efi --policy policy.yaml",
		Args:    cobra.NoArgs,
	}
	d, source := addDraftFlag(cmd), addReferenceFlags(cmd)
	cmd.Flags().StringVar(&level, "level", "", "the lowest `level` to accept: development (default) or host")
	cmd.Flags().BoolVar(&allowSHA1, "allow-sha1", false, "accept a TPM that has only SHA-1 PCRs")
	cmd.Flags().BoolVar(&force, "force", false, "replace an existing policy")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		next := "argos enroll --server URL --roots FILE (or --development)"
		if source.image != "" {
			level, next = cmp.Or(level, policyfile.Measured), "argos enroll --server URL --roots FILE --ek FINGERPRINT"
		}
		if (source.image != "") != (level == policyfile.Measured) {
			return errors.New("level measured goes with --image, and the other levels with programs")
		}
		reference, err := source.measure()
		if err != nil {
			return err
		}
		text, err := policyedit.New(cmp.Or(level, policyfile.Development), reference)
		if err != nil {
			return err
		}
		if text, err = policyedit.Text(text, func(doc *policyfile.Document) error { doc.AllowSHA1 = allowSHA1; return nil }); err != nil {
			return err
		}
		path, err := d.path()
		if err != nil {
			return err
		}
		if path == "-" {
			_, err := cmd.OutOrStdout().Write(text)
			return err
		}
		if info, err := os.Stat(path); err == nil && info.Size() > 0 && !force {
			return fmt.Errorf("%s exists: add a release to it with `argos policy add`, or replace it with --force", path)
		}
		perm := os.FileMode(0o644)
		if d.named() == "" { // all of the client's folder is private
			if perm, err = 0o600, os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
				return err
			}
		}
		if err := atomicfile.WriteFile(path, text, perm); err != nil {
			return err
		}
		notef(cmd, "Wrote %s with reference %s.", path, reference.Name)
		notef(cmd, "Next: %s", next)
		return nil
	}
	return cmd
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
	d, source, validity := addDraftFlag(cmd), addReferenceFlags(cmd), addValidityFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		reference, err := source.measure()
		if err != nil {
			return err
		}
		validity.apply(&reference.Validity)
		err = d.edit(cmd, func(doc *policyfile.Document) error {
			if doc.Level == policyfile.Measured && reference.Image == nil {
				return errors.New("the policy accepts only level measured, which needs --image")
			}
			for _, known := range doc.References {
				if known.SameBase(&reference) && slices.ContainsFunc(known.Programs, func(p policyfile.Program) bool { return reflect.DeepEqual(p, reference.Programs[0]) }) {
					return fmt.Errorf("this software is already there as reference %s: change its dates with `argos policy set`", known.Name)
				}
			}
			doc.References = append(doc.References, reference)
			return nil
		})
		if err == nil {
			notef(cmd, "Added reference %s.", reference.Name)
		}
		return err
	}
	return cmd
}

func programCommand() *cobra.Command {
	var (
		args []string
		name string
	)
	cmd := &cobra.Command{
		Use:     "program APPLICATION FILE",
		Short:   "Accept a custom enclave program",
		Long:    "Let a program, run with exactly the given arguments, speak for an application.",
		Example: "  argos policy program tally ./tally-enclave --arg strict",
		Args:    cobra.ExactArgs(2),
	}
	d := addDraftFlag(cmd)
	cmd.Flags().StringArrayVar(&args, "arg", nil, "an `argument` of the program; repeat for more")
	cmd.Flags().StringVar(&name, "reference", "", "the `name` of the reference to add it to (default: the only one in force)")
	cmd.RunE = func(cmd *cobra.Command, words []string) error {
		program, err := enroll.Program{Application: words[0], Path: words[1], Args: args}.Measure()
		if err != nil {
			return err
		}
		err = d.edit(cmd, func(doc *policyfile.Document) error {
			var chosen []*policyfile.Reference
			for i, r := range doc.References {
				if r.Name == name || name == "" && !r.Revoked && !r.Expires.Passed(time.Now()) {
					chosen = append(chosen, &doc.References[i])
				}
			}
			if len(chosen) != 1 {
				return errors.New("choose one of the references with --reference; `argos policy show` lists them")
			}
			if name = chosen[0].Name; !chosen[0].Runs(program.Application, program.Launch()) {
				chosen[0].Programs = append(chosen[0].Programs, program)
			}
			return nil
		})
		if err == nil {
			notef(cmd, "Reference %s accepts program %v for %s.", name, program.Digest, program.Application)
		}
		return err
	}
	return cmd
}
