// Package cli is the argos command: call [Main]. The packages below it are flags
// and printing. An application's own commands are in its folder, as NAME/cli, and
// arrive through package registry.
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
	"github.com/argos/argos/internal/cli/fileguard"
	"github.com/argos/argos/internal/cli/imagecmd"
	"github.com/argos/argos/internal/cli/inputflags"
	"github.com/argos/argos/internal/cli/keycmd"
	"github.com/argos/argos/internal/cli/pagecmd"
	"github.com/argos/argos/internal/cli/policycmd"
	"github.com/argos/argos/internal/cli/proxy"
	"github.com/argos/argos/internal/cli/proxycmd"
	"github.com/argos/argos/internal/cli/registry"
	"github.com/argos/argos/internal/cli/servecmd"
	"github.com/argos/argos/internal/cli/sitecmd"
	"github.com/argos/argos/internal/serve/softtpm"
)

// version is set by a release's linker flags.
var version string

// Main runs the command line and returns the exit status.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	err := NewRoot().ExecuteContext(ctx)
	if err != nil && !errors.Is(err, cmdenv.ErrNoMatch) {
		fmt.Fprintln(os.Stderr, "argos:", safetext.Lines(err.Error()))
	}
	return cmdenv.Status(err)
}

// NewRoot returns the whole tree of commands.
func NewRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "argos",
		Short: "Verifiable FHE, authenticated PIR and authenticated PSI",
		Long: `Argos computes on encrypted data, looks up keys and matches sets at a server that
you do not trust, and verifies a TPM's evidence before it decrypts. Try "argos demo",
and then "argos init" to serve a file of your own.

Exit status: 0 done; 1 verified, and a key was absent or nothing matched;
2 bad usage or input; 3 verification failed; 4 server unreachable, busy or refusing.`,
		Version:       buildVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w\nSee \"%s --help\"", err, cmd.CommandPath())
	})
	for _, cmd := range commands() {
		add(root, cmd)
	}
	cmdenv.AdviseOnOwnFlags(root, inputflags.Advice)
	cmdenv.Advise(root, tpmAdvice)
	fileguard.Apply(root)
	return root
}

func buildVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version
	}
	return ""
}

// commands returns the top-level commands. The help lists them by name.
func commands() []*cobra.Command {
	var applications []*cobra.Command
	var routes []proxy.Route
	builders := map[string]*datasetcmd.Builder{}
	for _, app := range registry.All() {
		applications = append(applications, app.Command())
		routes = append(routes, app.Routes...)
		if app.Datasets != nil {
			builders[app.Name] = app.Datasets
		}
	}
	return slices.Concat(
		applications,
		democmd.Commands(builders),
		proxycmd.Commands(routes),
		datasetcmd.Commands(builders),
		keycmd.Commands(),
		pagecmd.Commands(),
		sitecmd.Commands(builders),
		servecmd.Commands(),
		imagecmd.Commands(),
		policycmd.Commands(),
		doctorcmd.Commands(),
		auditcmd.Commands(),
		benchcmd.Commands(),
	)
}

// add attaches cmd, or gives its subcommands to an earlier group of that name.
func add(root, cmd *cobra.Command) {
	for _, group := range root.Commands() {
		if group.Name() == cmd.Name() {
			group.AddCommand(cmd.Commands()...)
			return
		}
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

// tpmAdvice is for every command that starts a TPM.
func tpmAdvice(err error) string {
	if errors.Is(err, softtpm.ErrNoSimulator) {
		return "use --tpm /dev/tpmrm0 or --tpm swtpm:SOCKET"
	}
	return ""
}
