package imagecmd

import (
	"encoding/json"
	"fmt"
	"log"

	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/audit/settings"
	"github.com/argos/argos/internal/serve/network"
	"github.com/argos/argos/internal/trusted/appliance"
	"github.com/argos/argos/internal/web/config"
)

// The appliance's first process runs these commands, so that it need not do their work as root.

// checkConfigCommand judges the settings, so that the appliance can go on without unusable ones.
func checkConfigCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "check-config FILE",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			c := config.Default()
			if err := c.Read(args[0]); err != nil {
				return err
			}
			return settings.Check(c, fileReader(cmd))
		},
	}
}

// keepNetworkCommand configures the network from the settings on standard input.
func keepNetworkCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "keep-network",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var static appliance.Network
			if err := json.NewDecoder(cmd.InOrStdin()).Decode(&static); err != nil {
				return fmt.Errorf("reading the network's settings: %w", err)
			}
			return network.Keep(static, log.New(cmd.ErrOrStderr(), "network: ", 0))
		},
	}
}
