// Package cli is PSI's part of the argos command: "argos psi", "argos dataset build
// psi" and the proxy's route. It exports nothing, and registers itself when imported.
package cli

import (
	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/cli/datasetcmd"
	"github.com/argos/argos/internal/cli/proxy"
	"github.com/argos/argos/internal/cli/registry"
)

func init() {
	registry.Register(registry.Application{
		Name:    "psi",
		Command: command,
		Datasets: &datasetcmd.Builder{
			Command:   buildCommand,
			Shardable: true,
			Rebuild:   rebuild,
			Check:     checkSet,
		},
		Routes: []proxy.Route{
			proxy.NewRoute("/v1/psi/{dataset}", `{"items": ["letmein"]} or {"hashes": [SHA1]}`, match),
		},
	})
}

func command() *cobra.Command {
	group := &cobra.Command{Use: "psi", Short: "Find which of your items are in a server's private set"}
	group.AddCommand(matchCommand())
	return group
}
