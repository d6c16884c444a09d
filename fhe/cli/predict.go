package cli

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/argos/argos/client"
	"github.com/argos/argos/fhe"
	"github.com/argos/argos/internal/base/safetext"
	"github.com/argos/argos/internal/cli/cmdenv"
	"github.com/argos/argos/internal/cli/inputflags"
	"github.com/argos/argos/internal/data/table"
)

type predictOptions struct {
	input   string
	reading table.Options
	clip    bool
	query   *cmdenv.QueryFlags
}

func predictCommand() *cobra.Command {
	var o predictOptions
	cmd := &cobra.Command{
		Use:   "predict NAME --input FILE",
		Short: "Have the server's model answer the rows of a file, encrypted",
		Long: `Encrypts the columns that the model takes, has the server run the model on them, verifies
the evidence, and only then decrypts. The server learns only about how many rows there are.

Columns are matched by name, and others are ignored. If the file has other names, give its
columns with --columns, in the order of the model's inputs.

A value outside the model's range changes nothing that the server sees. It is reported as
an error after verification, unless --clip is given.`,
		Example: `  argos fhe predict risk --input applicants.csv
  argos fhe predict risk --input applicants.csv --clip --json`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd, args[0]) },
	}

	cmd.Flags().StringVar(&o.input, "input", "", "the `FILE` of rows, or - for standard input")
	cmd.Flags().BoolVar(&o.clip, "clip", false, "take a value outside the model's range as the nearer end of it")
	inputflags.AddTable(cmd, &o.reading)
	inputflags.AddNumbers(cmd, &o.reading)
	o.query = cmdenv.AddQueryFlags(cmd)
	_ = cmd.MarkFlagRequired("input") // the flag exists
	return cmd
}

func (o *predictOptions) run(cmd *cobra.Command, name string) error {
	file, err := cmdenv.Open(cmd, o.input)
	if err != nil {
		return err
	}
	defer file.Close()
	reader, err := table.NewReader(file, o.input, o.reading)
	if err != nil {
		return err
	}

	rows := &modelRows{reader: reader, chosen: len(o.reading.Columns) > 0, clip: o.clip}
	var result *fhe.Predictions
	err = o.query.Query(func(c *client.Client) (err error) {
		result, err = rows.predict(cmd.Context(), c, name)
		return err
	})
	if err != nil {
		return cmdenv.WithAdvice(err, clipAdvice("--clip"))
	}

	for _, note := range rows.notes(result) {
		cmd.PrintErrln("note:", safetext.Line(note))
	}
	if o.query.JSON {
		return json.NewEncoder(cmd.OutOrStdout()).Encode(result.Rows)
	}
	return writePredictions(cmd.OutOrStdout(), result)
}

// writePredictions writes CSV, with a line for each row.
func writePredictions(out io.Writer, result *fhe.Predictions) error {
	w := csv.NewWriter(out)
	_ = w.Write(predictionColumns(result)) // w.Error reports a failure of any write
	for _, row := range result.Rows {
		var line []string
		if row.Label != nil {
			line = append(line, labelCell(*row.Label))
		}
		for _, p := range row.Probabilities {
			line = append(line, strconv.FormatFloat(p, 'g', 6, 64))
		}
		for _, value := range row.Values {
			line = append(line, strconv.FormatFloat(value, 'f', -1, 64))
		}
		_ = w.Write(line)
	}
	w.Flush()
	return w.Error()
}

func labelCell(label fhe.Label) string {
	if label.IsText() {
		return safetext.Cell(safetext.Line(label.String()))
	}
	return label.String()
}

func predictionColumns(result *fhe.Predictions) []string {
	first := result.Rows[0]
	if first.Label == nil {
		return valueColumns(len(first.Values))
	}
	kind := "p"
	if first.Probabilities == nil {
		kind = "score"
	}
	columns := []string{"label"}
	for _, label := range result.Labels {
		columns = append(columns, fmt.Sprintf("%s(%s)", kind, safetext.Line(label.String())))
	}
	return columns
}

func valueColumns(count int) []string {
	columns := slices.Repeat([]string{"value"}, count)
	if count == 1 {
		return columns
	}
	for i := range columns {
		columns[i] += strconv.Itoa(i + 1)
	}
	return columns
}
