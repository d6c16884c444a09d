// Package datasetcmd is "argos dataset build", "inspect", "verify" and "sign", which
// [Commands] returns. It holds what all datasets have in common, and each application
// brings the rest in a [Builder].
package datasetcmd

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/cli/cmdenv"
	"github.com/argos/argos/internal/data/apps"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/importer"
)

// A Builder is an application's part in building and verifying its datasets.
type Builder struct {
	// Command returns its subcommand of "dataset build", which ends by calling
	// [Output.Build]. The flags of the output are added to it. It is nil in one of
	// Others whose kind has no subcommand of its own.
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

	// Describe, if set, reads the Details of a header that has any. Its error means
	// that the dataset is not valid.
	Describe func(dataset.Header) (Description, error)

	// Others take the place of this builder for some of the application's kinds.
	Others map[dataset.Kind]*Builder
}

// A Description is what a header's Details say.
type Description struct {
	// Summary follows the file's name, as in "1,000 vectors of 384 numbers".
	Summary string
	// Lines and JSON are the rest, for "dataset inspect".
	Lines []string
	JSON  json.RawMessage
}

// builders has an entry for each application that serves datasets, under its name.
type builders map[string]*Builder

func (b builders) of(kind dataset.Kind) (*Builder, error) {
	builder, ok := b[apps.Serving(kind).Name]
	if !ok {
		return nil, fmt.Errorf("no application builds a %v dataset", kind)
	}
	return cmp.Or(builder.Others[kind], builder), nil
}

// withCommands returns the builders that have a subcommand.
func (b builders) withCommands() []*Builder {
	var all []*Builder
	for _, builder := range b {
		all = append(all, builder)
		all = slices.AppendSeq(all, maps.Values(builder.Others))
	}
	return slices.DeleteFunc(all, func(builder *Builder) bool { return builder.Command == nil })
}

func (b builders) describe(h dataset.Header) (Description, error) {
	builder, err := b.of(h.Kind)
	if err != nil {
		return Description{}, err
	}
	if len(h.Details) == 0 || builder.Describe == nil {
		return Description{Summary: describe(h)}, nil
	}
	return builder.Describe(h)
}

// Commands returns this package's top-level commands. applications has an entry for
// each application that serves datasets, under the application's name.
func Commands(applications map[string]*Builder) []*cobra.Command {
	all := builders(applications)
	build := &cobra.Command{Use: "build", Short: "Turn a file into a dataset, and print its commitment"}
	for _, builder := range all.withCommands() {
		build.AddCommand(buildCommand(all, builder))
	}
	cmdenv.Advise(build, shardAdvice)
	group := &cobra.Command{Use: "dataset", Short: "Build, check, sign and publish datasets"}
	group.AddCommand(build, inspectCommand(all), verifyCommand(all), signCommand(all))
	return []*cobra.Command{group}
}

// RunBuild runs "argos dataset build" with args, for another command. Its notes and
// progress go to stderr.
func RunBuild(ctx context.Context, applications map[string]*Builder, stderr io.Writer, args ...string) error {
	root := Commands(applications)[0]
	root.SilenceErrors = true
	root.SilenceUsage = true
	root.SetOut(io.Discard)
	root.SetErr(stderr)
	root.SetArgs(append([]string{"build"}, args...))
	return root.ExecuteContext(ctx)
}
