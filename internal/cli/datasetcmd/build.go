package datasetcmd

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/datasetbuild"
	"github.com/argos/argos/internal/data/publisher"
)

// An Output is the flags that every build has. They name the files to write: the
// dataset, its shards, and the delta from the previous version.
type Output struct {
	// Servers are those that the dataset is meant for. They are known once
	// [Output.Build] has been called.
	Servers Servers
	// Report may be set by the import.
	Report Report

	builders builders
	path     string
	previous string
	asJSON   bool
}

// A Report is what an import found out, beyond what the dataset's header says.
type Report struct {
	Lines []string
	JSON  json.RawMessage
}

func buildCommand(all builders, builder *Builder) *cobra.Command {
	o := &Output{Servers: Servers{shards: 1}, builders: all}
	cmd := builder.Command(o)

	flags := cmd.Flags()
	flags.StringVarP(&o.path, "output", "o", "", "the dataset `file` to write")
	flags.StringVar(&o.previous, "previous", "",
		"the `file` of the version before: keep its salt, and write OUTPUT.delta for publish to send")
	flags.BoolVar(&o.asJSON, "json", false, "print the commitment and the counts as JSON")
	if builder.Shardable {
		flags.IntVar(&o.Servers.shards, "shards", 1, "also write the dataset in `N` parts, for that many servers")
		flags.Var(&o.Servers.memory, "memory", "the memory of one server, such as 64GiB (default: this machine's)")
	}
	return cmd
}

// Build imports the file input, or standard input for "-". It writes the files, and
// prints the commitment.
func (o *Output) Build(cmd *cobra.Command, input string, kind dataset.Kind, run datasetbuild.Import) error {
	if err := o.checkFlags(); err != nil {
		return err
	}
	builder, err := o.builders.of(kind)
	if err != nil {
		return err
	}
	if o.Servers.memory == 0 {
		o.Servers.memory = machineMemory()
	}
	s, err := openSource(cmd, input)
	if err != nil {
		return err
	}
	defer s.close()

	var memory uint64
	build := datasetbuild.Build{
		Path:     o.path,
		Kind:     kind,
		Shards:   o.Servers.shards,
		Previous: o.previous,
		Import:   run,
		Accept: func(state *dataset.State, file io.Reader) (err error) {
			s.progress.clear()
			if memory, err = builder.check(state.Header, file, o.Servers); err != nil {
				return err
			}
			return o.reportContent(cmd, input, state.Header)
		},
	}
	result, err := build.Run(cmd.Context(), &s.job)
	s.progress.clear()
	if unusable, ok := errors.AsType[*datasetbuild.PreviousError](err); ok {
		return previousFlagError{unusable}
	}
	if err != nil {
		return err
	}

	for _, line := range o.Report.Lines {
		say(cmd, "%s", line)
	}
	o.reportDelta(cmd, result.DeltaSize)
	if builder.ShardMemory != nil {
		memory = largestShardMemory(cmd, build.ShardPaths(), builder.ShardMemory)
	}
	o.reportServing(cmd, build.ShardPaths(), memory)

	built := summarize(result.State)
	built.Memory = memory
	built.Report = o.Report.JSON
	return built.print(cmd, o.asJSON)
}

func (o *Output) checkFlags() error {
	if o.path == "" || o.path == "-" {
		return errors.New("name the dataset file to write with -o, as in -o data.argos")
	}
	if o.Servers.shards < 1 || o.Servers.shards > dataset.MaxShards {
		return fmt.Errorf("--shards must be from 1 to %d", dataset.MaxShards)
	}

	if existing, err := os.Stat(o.path); err == nil && !existing.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file: a dataset cannot be written in one pass", o.path)
	}
	return nil
}

func (b *Builder) check(h dataset.Header, file io.Reader, servers Servers) (memory uint64, err error) {
	if b.Check == nil {
		return 0, nil
	}
	return b.Check(h, file, servers)
}

func (o *Output) reportContent(cmd *cobra.Command, input string, h dataset.Header) error {
	description, err := o.builders.describe(h)
	if err != nil {
		return err
	}
	say(cmd, "%s: %s", o.path, description.Summary)
	if h.Records == 0 {
		say(cmd, "note: the dataset is empty; check that %s is whole", input)
	}
	return nil
}

func (o *Output) reportDelta(cmd *cobra.Command, size int64) {
	switch {
	case size > 0:
		path := publisher.DeltaPath(o.path)
		say(cmd, "%s: the difference from %s, %s", path, o.previous, humanize.IBytes(uint64(size)))
	case o.previous != "":
		say(cmd, "note: %s has other columns, rules, ranges or bucket sizes, so this version will be published whole",
			o.previous)
	}
}

func (o *Output) reportServing(cmd *cobra.Command, shards []string, memory uint64) {
	where := ""
	if len(shards) > 1 {
		say(cmd, "Shards: %s to %s", shards[0], shards[len(shards)-1])
		where = " for each shard"
	}
	if memory > 0 {
		say(cmd, "Serving will take about %s of memory%s.", humanize.IBytes(memory), where)
	}
	if !o.Servers.have(memory) {
		say(cmd, "note: that is more than a server's %v; --shards spreads a dataset over several", &o.Servers.memory)
	}
}

// A previousFlagError names the flag that gave the previous version.
type previousFlagError struct{ *datasetbuild.PreviousError }

func (e previousFlagError) Error() string { return fmt.Sprintf("--previous %s: %v", e.Path, e.Err) }
func (e previousFlagError) Unwrap() error { return e.PreviousError }
