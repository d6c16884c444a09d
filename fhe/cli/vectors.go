package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/argos/argos/fhe/internal/vectors"
	"github.com/argos/argos/fhe/internal/vectors/vectorfile"
	"github.com/argos/argos/fhe/internal/vectors/vectorserver"
	"github.com/argos/argos/internal/cli/cmdenv"
	"github.com/argos/argos/internal/cli/datasetcmd"
	"github.com/argos/argos/internal/cli/inputflags"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/importer"
	"github.com/argos/argos/internal/data/table"
)

func vectorsBuilder() *datasetcmd.Builder {
	return &datasetcmd.Builder{
		Command:     buildVectorsCommand,
		Shardable:   true,
		Rebuild:     rebuildVectors,
		ShardMemory: vectorsMemory,
		Describe:    describeVectors,
	}
}

func buildVectorsCommand(output *datasetcmd.Output) *cobra.Command {
	var reading table.Options
	var metricName string
	cmd := &cobra.Command{
		Use:   "vectors FILE -o OUTPUT",
		Short: "Build a dataset of vectors for private search",
		Long: `Build a dataset for "argos fhe search" from a NumPy .npy file with a vector in each row,
from a table with a column for each dimension, or from a table with a column of lists.
A vector's index is its position in the file, from 0. Values are kept as 32-bit floats.
The vectors are authenticated, but not hidden from clients.`,
		Example: `  argos dataset build vectors embeddings.npy --metric cosine -o papers.argos
  argos dataset build vectors digits.csv --columns p0..p63 -o digits.argos`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			metric, err := vectors.ParseMetric(metricName)
			if err != nil {
				return err
			}
			run := func(job *importer.Job, previous dataset.Summary) (*dataset.State, error) {
				before, _ := vectors.Describe(previous.Header) // zero if there is none
				return vectorfile.Import(job, reading, cmp.Or(metric, before.Metric, vectors.Dot))
			}
			return output.Build(cmd, args[0], dataset.Vectors, run)
		},
	}
	cmd.Flags().StringVar(&metricName, "metric", "",
		"the `metric` of searches that choose none: dot or cosine (default: that of --previous, or dot)")
	addVectorFlags(cmd, &reading)
	return cmd
}

// addVectorFlags gives a command that reads a file of vectors its flags and its advice.
func addVectorFlags(cmd *cobra.Command, reading *table.Options) {
	inputflags.AddTable(cmd, reading)
	inputflags.AddNumbers(cmd, reading)
	reading.Advice = func(warning error) string { return cmp.Or(vectorAdvice(warning), inputflags.Advice(warning)) }
	cmdenv.Advise(cmd, vectorAdvice)
}

func vectorAdvice(err error) string {
	if errors.Is(err, vectorfile.ErrChooseColumns) {
		return "use --columns"
	}
	return ""
}

func rebuildVectors(job *importer.Job, want *dataset.State, flags datasetcmd.SourceFlags) (*dataset.State, error) {
	d, err := vectors.Describe(want.Header)
	if err != nil {
		return nil, err
	}
	reading := flags.Items.Table
	if len(d.Columns) > 0 {
		reading.Columns = d.Columns
	}
	state, err := vectorfile.Import(job, reading, d.Metric)
	return state, cmdenv.WithAdvice(err, vectorAdvice)
}

func vectorsMemory(file io.Reader) (uint64, error) {
	r, err := dataset.NewReader(file)
	if err != nil {
		return 0, err
	}
	d, err := vectors.Describe(r.Header)
	if err != nil {
		return 0, err
	}
	return vectorserver.Memory(d.Layout(r.Shard.Index, r.Shard.Count)), nil
}

// vectorDetails are what "dataset inspect" shows. The figures are for a dataset that is served whole.
type vectorDetails struct {
	Dimension  int     `json:"dimension"`
	Metric     string  `json:"metric"`
	ErrorBound float64 `json:"error_bound"`
	QueryBytes int     `json:"query_bytes"`
	ReplyBytes int     `json:"reply_bytes"`
}

func describeVectors(h dataset.Header) (datasetcmd.Description, error) {
	d, err := vectors.Describe(h)
	if err != nil {
		return datasetcmd.Description{}, err
	}
	l := d.Layout(0, 1)
	details := vectorDetails{Dimension: d.Dimension, Metric: d.Metric.String(), ErrorBound: l.ErrorBound()}
	details.QueryBytes, details.ReplyBytes = l.Traffic()
	encoded, err := json.Marshal(details)

	return datasetcmd.Description{
		Summary: fmt.Sprintf("%s %s of %s, searched by %v", humanize.Comma(int64(d.Count)),
			english.PluralWord(d.Count, "vector", ""), english.Plural(d.Dimension, "number", ""), d.Metric),
		Lines: []string{
			fmt.Sprintf("Traffic for a query: %s up, %s down, and no keys",
				humanize.Bytes(uint64(details.QueryBytes)), humanize.Bytes(uint64(details.ReplyBytes))),
			fmt.Sprintf("Error bound of a cosine: ±%.2g", details.ErrorBound),
		},
		JSON: encoded,
	}, err
}
