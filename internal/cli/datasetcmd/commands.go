// Package datasetcmd is "argos dataset build", "verify" and "sign", which [Commands]
// returns. It holds what all datasets have in common, and each application brings
// the rest in a [Builder].
package datasetcmd

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/cli/cmdenv"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/importer"
)

// A Builder is an application's part in building and verifying its datasets.
type Builder struct {
	// Command returns its subcommand of "dataset build", which ends by calling
	// [Output.Build]. The flags of the output are added to it.
	Command func(*Output) *cobra.Command
	// Shardable is whether a dataset can be spread over several servers.
	Shardable bool

	// Rebuild imports a source again under want's header, for "dataset verify --source".
	Rebuild func(job *importer.Job, want *dataset.State, flags SourceFlags) (*dataset.State, error)

	// Check, if set, can refuse a new dataset that the servers could not serve. It
	// returns the bytes of memory that each will need, or zero if it cannot tell.
	Check func(header dataset.Header, file io.Reader, servers Servers) (uint64, error)
	// ShardMemory, if set, estimates that memory from each shard's finished file.
	// Its error is only a note: such a dataset is still worth having, to verify or sign.
	ShardMemory func(file io.Reader) (uint64, error)
}

// Commands returns this package's top-level commands. builders has an entry for
// each application that serves datasets, under the application's name.
func Commands(builders map[string]*Builder) []*cobra.Command {
	build := &cobra.Command{Use: "build", Short: "Turn a file into a dataset, and print its commitment"}
	for _, builder := range builders {
		build.AddCommand(buildCommand(builder))
	}
	cmdenv.Advise(build, shardAdvice)
	group := &cobra.Command{Use: "dataset", Short: "Build, check, sign and publish datasets"}
	group.AddCommand(build, verifyCommand(builders), signCommand())
	return []*cobra.Command{group}
}
