// Package cli is FHE's part of the argos command: "argos fhe", "argos dataset build
// table" and the proxy's route. It exports nothing, and registers itself when imported.
package cli

import (
	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/cli/cmdenv"
	"github.com/argos/argos/internal/cli/datasetcmd"
	"github.com/argos/argos/internal/cli/proxy"
	"github.com/argos/argos/internal/cli/registry"
	"github.com/argos/argos/internal/data/dataset"
)

func init() {
	registry.Register(registry.Application{
		Name:    "fhe",
		Command: command,
		Datasets: &datasetcmd.Builder{
			Command: buildCommand,
			Rebuild: rebuild,
			Check:   checkTable,
			Others: map[dataset.Kind]*datasetcmd.Builder{
				dataset.Vectors: vectorsBuilder(),
				dataset.Model:   modelBuilder(),
			},
		},
		Routes: []proxy.Route{
			proxy.NewRoute("/v1/fhe", `{"expr": ["total=sum(x)"], "inputs": {"x": [1, 2.5]}}`, compute),
			proxy.NewRoute("/v1/fhe/predict/{dataset}", `{"inputs": {"age": [41, 29], "income": [52000, 31000]}}`,
				predict),
			proxy.NewRoute("/v1/fhe/search/{dataset}", `{"queries": [[0.5, -1]], "top": 3}`, searchRoute),
		},
	})
}

func command() *cobra.Command {
	group := &cobra.Command{Use: "fhe", Short: "Compute on your encrypted data"}
	group.AddCommand(
		predictCommand(),
		runCommand(),
		searchCommand(),
		commitCommand(),
	)
	cmdenv.Advise(group, advice)
	return group
}
