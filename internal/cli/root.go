// Package cli is the argos command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/base/safetext"
	"github.com/argos/argos/internal/cli/auditcmd"
	"github.com/argos/argos/internal/cli/benchcmd"
	"github.com/argos/argos/internal/cli/cmdenv"
	"github.com/argos/argos/internal/cli/datasetcmd"
	"github.com/argos/argos/internal/cli/democmd"
	"github.com/argos/argos/internal/cli/doctorcmd"
	"github.com/argos/argos/internal/cli/fhecmd"
	"github.com/argos/argos/internal/cli/imagecmd"
	"github.com/argos/argos/internal/cli/inputflags"
	"github.com/argos/argos/internal/cli/keycmd"
	"github.com/argos/argos/internal/cli/pircmd"
	"github.com/argos/argos/internal/cli/policycmd"
	"github.com/argos/argos/internal/cli/proxycmd"
	"github.com/argos/argos/internal/cli/psicmd"
	"github.com/argos/argos/internal/cli/servecmd"
)

// version is set by a release's linker flags.
var version string

// Main runs the command line and returns the exit status.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	err := newRoot().ExecuteContext(ctx)
	if err != nil && !errors.Is(err, cmdenv.ErrNoMatch) {
		fmt.Fprintln(os.Stderr, "argos:", safetext.Lines(err.Error()))
	}
	return cmdenv.Status(err)
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "argos",
		Short: "Verifiable FHE, authenticated PIR and authenticated PSI",
		Long: `Argos computes on encrypted data, looks up keys and matches sets at a server that
you do not trust, and verifies a TPM's evidence before it decrypts. Try "argos demo".

Exit status: 0 done; 1 verified, and a key was absent or nothing matched;
2 bad usage or input; 3 verification failed; 4 server unreachable, busy or refusing.`,
		Version:       version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		root.Version = info.Main.Version
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w\nSee \"%s --help\"", err, cmd.CommandPath())
	})
	for _, cmd := range slices.Concat(
		democmd.Commands(), fhecmd.Commands(), pircmd.Commands(), psicmd.Commands(), proxycmd.Commands(),
		datasetcmd.Commands(), keycmd.Commands(), servecmd.Commands(), imagecmd.Commands(),
		policycmd.Commands(), doctorcmd.Commands(), auditcmd.Commands(), benchcmd.Commands(),
	) {
		add(root, cmd)
	}
	cmdenv.Advise(root, inputflags.Advice)
	return root
}

// add attaches cmd, or gives its subcommands to an earlier group of that name.
func add(root, cmd *cobra.Command) {
	if i := slices.IndexFunc(root.Commands(), func(c *cobra.Command) bool { return c.Name() == cmd.Name() }); i >= 0 {
		root.Commands()[i].AddCommand(cmd.Commands()...)
		return
	}
	requireSubcommand(cmd)
	root.AddCommand(cmd)
}

// requireSubcommand makes a mistyped subcommand an error. Left alone, cobra
// prints the group's help and exits with 0.
func requireSubcommand(group *cobra.Command) {
	if !group.Runnable() {
		group.RunE = func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return cmd.Help()
			}
			return fmt.Errorf("unknown command %q\nSee \"%s --help\"", args[0], cmd.CommandPath())
		}
	}
	for _, cmd := range group.Commands() {
		requireSubcommand(cmd)
	}
}
