// Package policycmd holds the commands that make, sign and apply a policy:
// policy, enroll, connect and verify.
package policycmd

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/audit/policyedit"
	"github.com/argos/argos/internal/base/safetext"
	"github.com/argos/argos/internal/cli/cmdenv"
	"github.com/argos/argos/internal/web/connection"
)

// Commands returns this package's top-level commands.
func Commands() []*cobra.Command {
	policy := &cobra.Command{
		Use:   "policy",
		Short: "Say which software, machines and datasets clients trust",
		Long: `A policy is a YAML file that lists the software, machines and datasets that clients
trust. Start with "policy init", add a machine with "argos enroll" and a dataset with
"policy pin", and hand it out with "policy sign".`,
	}
	policy.AddCommand(
		initCommand(), addCommand(), programCommand(), pinCommand(), unpinCommand(),
		setCommand(), retireCommand(), revokeCommand(), showCommand(), signCommand(),
	)
	return []*cobra.Command{policy, enrollCommand(), connectCommand(), verifyCommand()}
}

// A draft is the policy file that a command writes.
type draft struct{ flag string }

func addDraftFlag(cmd *cobra.Command) *draft {
	d := new(draft)
	cmd.Flags().StringVar(&d.flag, "policy", "", "policy `file` (default: $ARGOS_POLICY, then policy.yaml in $ARGOS_HOME)")
	return d
}

func (d *draft) named() string { return cmp.Or(d.flag, os.Getenv("ARGOS_POLICY")) }

func (d *draft) path() (string, error) {
	if path := d.named(); path != "" {
		return path, nil
	}
	home, err := cmdenv.Home()
	return connection.OwnPolicy(home), err
}

func (d *draft) read(cmd *cobra.Command) (*policyfile.Document, error) {
	path, err := d.path()
	if err != nil {
		return nil, err
	}
	text, err := cmdenv.ReadFile(cmd, path, policyfile.MaxSize)
	if err != nil {
		return nil, explain(path, err)
	}
	if policyfile.IsSigned(text) {
		return nil, explain(path, policyedit.ErrSigned)
	}
	doc, err := policyfile.Parse(text)
	return doc, explain(path, err)
}

func (d *draft) edit(cmd *cobra.Command, change func(*policyfile.Document) error) error {
	path, err := d.path()
	if err != nil {
		return err
	}
	if _, err := os.Stat(path); err != nil {
		return explain(path, err)
	}
	if err := policyedit.File(path, change); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if home, err := cmdenv.Home(); err == nil && d.named() == "" {
		if saved, err := connection.Load(home); err == nil {
			notef(cmd, "Note: queries from here use the signed policy of %s, unless you give --policy %s.", saved.Server, path)
		}
	}
	return nil
}

func explain(path string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("there is no policy at %s: make one with `argos policy init`", path)
	}
	return fmt.Errorf("%s: %w", path, err)
}

// notef writes one line for the user to standard error.
func notef(cmd *cobra.Command, format string, args ...any) {
	fmt.Fprintln(cmd.ErrOrStderr(), safetext.Line(fmt.Sprintf(format, args...)))
}
