package cli

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/argos/argos/client"
	"github.com/argos/argos/fhe"
	"github.com/argos/argos/fhe/internal/fhedata"
	"github.com/argos/argos/internal/cli/cmdenv"
	"github.com/argos/argos/internal/cli/inputflags"
	"github.com/argos/argos/internal/data/table"
)

const defaultSampleRows = 1000

type runOptions struct {
	circuit     circuitFlags
	input       string
	reading     table.Options
	skipMissing bool
	explain     bool
	plain       bool
	tableFile   string
	rows        int
	query       *cmdenv.QueryFlags
}

func runCommand() *cobra.Command {
	var o runOptions
	cmd := &cobra.Command{
		Use:   "run --input FILE (--expr NAME=EXPRESSION | --circuit FILE)",
		Short: "Evaluate a circuit on the columns of a file, encrypted",
		Long: `Encrypts the columns that the circuit uses, has the server evaluate it, verifies the
evidence, and only then decrypts. A result is exact, or its error bound is printed.

Expressions have + - * / ^, comparisons, and, or, not, and these functions:
  over rows   sum mean var cov dot count
  in a row    if abs min max sigmoid tanh exp log sqrt sin cos
  in a table  argmin argmax
Put a column's name in backquotes if it has spaces or signs. p0..p63 is a list of
columns, and table.NAME is a column of the server's table. Comparisons also take
text in quotes and dates, as in team=="compilers" and hired>=2015-01-01.`,
		Example: `  argos fhe run --input penguins.csv --skip-missing --expr 'total=sum(body_mass_g)'
  argos fhe run --input rows.csv --expr 'y=3*a^2+b-7' --range a=0:100 --json
  argos fhe run --input query.csv --circuit nearest.yaml --table digits`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd) },
	}

	flags := cmd.Flags()
	flags.StringVar(&o.input, "input", "", "the `FILE` of columns, or - for standard input")
	flags.BoolVar(&o.skipMissing, "skip-missing", false, "skip rows that lack a value in a column that is used")
	flags.BoolVar(&o.explain, "explain", false,
		"show depth, parameters, security, traffic and error bounds, with no server")
	flags.BoolVar(&o.plain, "plain", false, "evaluate the circuit here, unencrypted")
	flags.StringVar(&o.tableFile, "table-file", "", "the table's dataset `FILE`, for --explain and --plain")
	flags.IntVar(&o.rows, "rows", 0,
		"the `NUMBER` of rows to plan for, if --explain has no --input (default 1000, or 1 with a table)")
	o.circuit.add(cmd)
	inputflags.AddTable(cmd, &o.reading)
	inputflags.AddNumbers(cmd, &o.reading)
	inputflags.AddDates(cmd, &o.reading)
	o.query = cmdenv.AddQueryFlags(cmd)

	cmd.MarkFlagsMutuallyExclusive("input", "rows")
	cmd.MarkFlagsOneRequired("expr", "circuit")
	cmd.MarkFlagsMutuallyExclusive("explain", "plain", "receipt")
	cmd.MarkFlagsMutuallyExclusive("explain", "plain", "evidence")
	return cmd
}

func (o *runOptions) run(cmd *cobra.Command) error {
	if err := o.checkFlags(); err != nil {
		return err
	}
	circuit, err := o.circuit.load(cmd)
	if err != nil {
		return err
	}
	data, err := o.readInput(cmd, circuit)
	if err != nil {
		return err
	}

	var tableFile io.Reader
	if o.tableFile != "" {
		file, err := os.Open(o.tableFile)
		if err != nil {
			return err
		}
		defer file.Close()
		tableFile = file
	}

	switch {
	case o.explain:
		return o.runExplain(cmd, circuit, data, tableFile)
	case o.plain:
		return o.runPlain(cmd, circuit, data, tableFile)
	}
	return o.runEncrypted(cmd, circuit, data)
}

func (o *runOptions) checkFlags() error {
	switch {
	case o.tableFile != "" && !o.explain && !o.plain:
		return errors.New("--table-file is for --explain and --plain; name the server's table with --table")
	case o.input == "" && !o.explain:
		return errors.New("give the file of columns with --input")
	case o.input == "-" && o.circuit.file == "-":
		return errors.New("--input and --circuit cannot both be standard input")
	}
	return nil
}

func (o *runOptions) readInput(cmd *cobra.Command, circuit fhe.Circuit) (fhe.Data, error) {
	if o.input == "" {
		return o.sample(cmd, circuit)
	}
	file, err := cmdenv.Open(cmd, o.input)
	if err != nil {
		return fhe.Data{}, err
	}
	defer file.Close()

	rows, err := table.NewReader(file, o.input, o.reading)
	if err != nil {
		return fhe.Data{}, err
	}
	return fhedata.Read(rows, circuit, o.skipMissing)
}

// sample stands in for the input of --explain.
func (o *runOptions) sample(cmd *cobra.Command, circuit fhe.Circuit) (fhe.Data, error) {
	rows := defaultSampleRows
	if cmd.Flags().Changed("rows") {
		rows = o.rows
	} else if o.tableFile != "" {
		rows = 1
	}

	data, err := fhedata.Sample(circuit, rows)
	if err != nil {
		return fhe.Data{}, err
	}
	cmd.PrintErrf("no --input: planning for --rows %d, with values at the ends of the declared ranges\n", rows)
	return data, nil
}

func (o *runOptions) runExplain(cmd *cobra.Command, circuit fhe.Circuit, data fhe.Data, tableFile io.Reader) error {
	explanation, err := fhe.Explain(circuit, data, tableFile)
	if err != nil {
		return err
	}
	warnOfInferred(cmd, explanation.Inferred)
	if o.query.JSON {
		return cmdenv.PrintJSON(cmd, explanation)
	}
	_, err = fmt.Fprint(cmd.OutOrStdout(), explanation)
	return err
}

func (o *runOptions) runPlain(cmd *cobra.Command, circuit fhe.Circuit, data fhe.Data, tableFile io.Reader) error {
	result, err := fhe.Plain(circuit, data, tableFile)
	if err != nil {
		return err
	}
	cmd.PrintErrln("plain: computed here, with no encryption and no server")
	return printResult(cmd, data, result, o.query.JSON)
}

func (o *runOptions) runEncrypted(cmd *cobra.Command, circuit fhe.Circuit, data fhe.Data) error {
	inferred, err := circuit.Inferred(data)
	if err != nil {
		return err
	}
	if !circuit.RequireRanges { // which refuses the run instead
		warnOfInferred(cmd, inferred)
	}

	var result *fhe.Result
	err = o.query.Query(func(c *client.Client) (err error) {
		result, err = fhe.Run(cmd.Context(), c, circuit, data)
		return err
	})
	if err != nil {
		return err
	}
	return printResult(cmd, data, result, o.query.JSON)
}
