// Package cli is PIR's part of the argos command: "argos pir", "argos dataset build
// pir" and the proxy's route. It exports nothing, and registers itself when imported.
package cli

import (
	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/cli/datasetcmd"
	"github.com/argos/argos/internal/cli/proxy"
	"github.com/argos/argos/internal/cli/registry"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/pir/server"
)

func init() {
	registry.Register(registry.Application{
		Name:    "pir",
		Command: command,
		Datasets: &datasetcmd.Builder{
			Command:     buildCommand,
			Shardable:   true,
			Rebuild:     rebuild,
			ShardMemory: server.Memory,
			Describe:    describeList,
			Others:      map[dataset.Kind]*datasetcmd.Builder{dataset.Hashes: passwordsBuilder},
		},
		Routes: []proxy.Route{
			proxy.NewRoute("/v1/pir/{dataset}", `{"keys": ["002272"]} or {"indexes": [5]}`, lookUp),
			proxy.NewRoute("/v1/pir/{dataset}/check", `{"passwords": ["hunter2"]} or {"hashes": [HEX]}`, checkRoute),
		},
	})
}

func command() *cobra.Command {
	group := &cobra.Command{Use: "pir", Short: "Look records up without telling the server which"}
	group.AddCommand(getCommand(), checkCommand())
	return group
}
