// Package policycmd holds the commands that make, sign and apply a policy:
// policy, enroll, connect and verify.
package policycmd

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/base/safetext"
	"github.com/argos/argos/internal/cli/cmdenv"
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

	commands := []*cobra.Command{policy, enrollCommand(), connectCommand(), verifyCommand()}
	for _, cmd := range commands {
		cmdenv.Advise(cmd, advice)
	}
	return commands
}

// notef writes one line for the user to standard error.
func notef(cmd *cobra.Command, format string, args ...any) {
	fmt.Fprintln(cmd.ErrOrStderr(), safetext.Line(fmt.Sprintf(format, args...)))
}
