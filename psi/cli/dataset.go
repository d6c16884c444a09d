package cli

import (
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/cli/datasetcmd"
	"github.com/argos/argos/internal/cli/inputflags"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/datasetbuild"
	"github.com/argos/argos/internal/data/importer"
	"github.com/argos/argos/internal/data/items"
	"github.com/argos/argos/internal/data/normalize"
	"github.com/argos/argos/psi/server"
)

type buildOptions struct {
	output *datasetcmd.Output
	set    importer.SetOptions
}

func buildCommand(output *datasetcmd.Output) *cobra.Command {
	o := &buildOptions{output: output}
	cmd := &cobra.Command{
		Use:   "psi FILE -o OUTPUT",
		Short: "Build a private set for matching",
		Long: `Build a private set from one item a line, columns of a table or contact export, vCards,
or a list from Have I Been Pwned. The output holds the items and the salt that hides
them, so only its owner can read it. Each build draws a new salt, and so has a new
commitment, unless --previous keeps the old one.`,
		Example: `  argos dataset build psi words.txt -o words.argos
  argos dataset build psi users.csv --key phone --label name --normalize phone --region GB -o users.argos
  argos dataset build psi pwned.txt --format hibp -o breached.argos`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd, args[0]) },
	}
	inputflags.AddItems(cmd, &o.set.Items)
	cmd.Flags().StringArrayVar(&o.set.Items.Labels, "label", nil,
		"a `column` that a client gets with a match; repeat it for several")
	datasetcmd.AddKeyFlags(cmd, &o.set.Items.Rule, &o.set.Items.Region, &o.set.Duplicates)
	return cmd
}

func (o *buildOptions) run(cmd *cobra.Command, input string) error {
	o.set.Check = o.checkWhileReading
	importSet, err := datasetbuild.ImportSet(o.set)
	if errors.Is(err, datasetbuild.ErrHashRule) {
		return errors.New("a list of password hashes takes --format hibp, and no --normalize")
	}
	if err != nil {
		return err
	}
	return o.output.Build(cmd, input, dataset.Set, importSet)
}

// checkWhileReading refuses a set that is too large before all of it has been read.
func (o *buildOptions) checkWhileReading(count uint64, longestLabel int) error {
	if count == 0 { // only the label is in question
		_, err := server.Memory(0, longestLabel)
		return err
	}
	_, err := shardMemory(o.output.Servers, count, longestLabel)
	return err
}

func checkSet(header dataset.Header, _ io.Reader, servers datasetcmd.Servers) (uint64, error) {
	return shardMemory(servers, header.Records, int(header.MaxValue))
}

// shardMemory estimates what one server needs for its part of a set, and refuses
// a part that it cannot hold.
func shardMemory(servers datasetcmd.Servers, count uint64, longestLabel int) (uint64, error) {
	share := servers.PerShard(count)
	memory, err := server.Memory(share, longestLabel)
	if err != nil {
		return 0, err
	}
	return memory, servers.CheckMemory(share, memory)
}

func rebuild(job *importer.Job, want *dataset.State, flags datasetcmd.SourceFlags) (*dataset.State, error) {
	reading := flags.Items
	reading.Rule = want.Header.Normalize
	reading.Region = want.Header.Region
	if reading.Rule == normalize.HIBP {
		reading.Format = items.HIBP // which brings its own label
	} else {
		reading.Labels = datasetcmd.ColumnNames(want.Header)
	}
	return job.Set(importer.SetOptions{Items: reading, Duplicates: flags.Duplicates, Salt: want.Salt})
}
