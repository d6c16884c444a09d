package servecmd

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/cli/serverflags"
	"github.com/argos/argos/internal/serve/fleet"
	"github.com/argos/argos/internal/serve/server"
)

func gatewayCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "gateway",
		Short: "Serve the HTTP API in front of a fleet of workers",
		Long: `Serve the HTTP API in front of a fleet of workers, which "argos serve --nats" starts.

A gateway is untrusted and keeps nothing, so run as many as you like. Settings come
from --config, then the environment (--nats is ARGOS_NATS), then flags.`,
		Example: "  argos gateway --nats nats://127.0.0.1:4222 --listen 127.0.0.1:8080",
		Args:    cobra.NoArgs,
	}
	flags := serverflags.Add(cmd.Flags())
	cmd.Flags().Lookup("state").Usage = "read tokens from this `folder`"
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, err := flags.Load()
		if err != nil {
			return err
		}
		if c.NATS.URL == "" {
			return errors.New("a gateway needs the fleet's NATS servers: give their URLs with --nats")
		}
		server.RelaxTimers()
		return fleet.RunGateway(cmd.Context(), c, c.Logger(cmd.ErrOrStderr()))
	}
	return cmd
}
