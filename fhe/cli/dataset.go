package cli

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/argos/argos/fhe/server"
	"github.com/argos/argos/internal/cli/datasetcmd"
	"github.com/argos/argos/internal/cli/inputflags"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/importer"
)

func buildCommand(output *datasetcmd.Output) *cobra.Command {
	var options importer.TableOptions
	importTable := func(job *importer.Job, _ dataset.Summary) (*dataset.State, error) {
		return job.Table(options)
	}
	cmd := &cobra.Command{
		Use:   "table FILE -o OUTPUT",
		Short: "Build a table of numbers for FHE circuits",
		Long: `Build a table of numbers that FHE circuits can use. Each column's range and decimal places
are committed with it. The table is authenticated, but not hidden from clients.`,
		Example: "  argos dataset build table digits.csv --columns p0..p63 -o digits.argos",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return output.Build(cmd, args[0], dataset.Table, importTable)
		},
	}
	datasetcmd.AddRowFlags(cmd, &options)
	inputflags.AddTable(cmd, &options.Table)
	inputflags.AddNumbers(cmd, &options.Table)
	return cmd
}

func rebuild(job *importer.Job, want *dataset.State, flags datasetcmd.SourceFlags) (*dataset.State, error) {
	options := flags.Rows
	options.Table = flags.Items.Table
	options.Table.Columns = datasetcmd.ColumnNames(want.Header)
	return job.Table(options)
}

// checkTable refuses what the enclave would. It gives no estimate, because the
// queries decide how much memory a table needs.
func checkTable(_ dataset.Header, file io.Reader, _ datasetcmd.Servers) (uint64, error) {
	_, err := server.Load(file)
	return 0, err
}
