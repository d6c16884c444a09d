// Package servecmd has the operator's commands, which [Commands] returns.
package servecmd

import (
	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/cli/cmdenv"
	"github.com/argos/argos/internal/cli/serverflags"
	"github.com/argos/argos/internal/serve/fleet"
	"github.com/argos/argos/internal/serve/server"
	"github.com/argos/argos/internal/serve/standalone"
)

// Commands returns this package's top-level commands.
func Commands() []*cobra.Command {
	dataset := &cobra.Command{Use: "dataset"}
	dataset.AddCommand(publishCommand(), removeCommand())

	commands := []*cobra.Command{serveCommand(), gatewayCommand(), statusCommand(), tokenCommand(), dataset}
	for _, cmd := range commands {
		cmdenv.Advise(cmd, advice)
	}
	return commands
}

func serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve FHE, and PIR and PSI datasets, under the security monitor",
		Long: `Serve FHE, and PIR and PSI datasets, under the security monitor.

Settings come from --config, then the environment (--tls-cert is ARGOS_TLS_CERT),
then flags. GET /readyz answers 200 once every undamaged dataset is loaded.

With --nats the server is a worker of a fleet, and serves HTTP only if --listen is given.`,
		Example: "  argos serve --state state --dataset oui=oui.argos",
		Args:    cobra.NoArgs,
	}
	flags := serverflags.Add(cmd.Flags())
	flags.AddMachineFlags(cmd.Flags())
	monitorFD := cmd.Flags().Int("monitor-fd", 0,
		"use the running monitor on this file `descriptor`, as the appliance does")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, err := flags.Load()
		if err != nil {
			return err
		}
		server.RelaxTimers()
		log := c.Logger(cmd.ErrOrStderr())
		if c.NATS.URL != "" {
			return fleet.RunWorker(cmd.Context(), c, log, *monitorFD)
		}
		listener, err := server.Listen(c, log)
		if err != nil {
			return err
		}
		return standalone.Run(cmd.Context(), listener, c, log, *monitorFD)
	}
	return cmd
}
