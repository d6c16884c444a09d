package cli

import (
	"bufio"
	"cmp"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/argos/argos/fhe"
	"github.com/argos/argos/internal/base/safetext"
)

func printResult(cmd *cobra.Command, data fhe.Data, result *fhe.Result, asJSON bool) error {
	if skipped := len(data.Skipped); skipped > 0 {
		cmd.PrintErrf("skipped %d of %d rows for missing values\n", skipped, skipped+len(data.Lines))
	}
	for _, note := range result.Notes {
		cmd.PrintErrln("note:", note)
	}
	for _, output := range result.Outputs {
		if output.Bound != 0 {
			cmd.PrintErrf("error bound of %s: ±%g\n", safetext.Line(output.Name), output.Bound)
		}
	}

	switch {
	case asJSON:
		return json.NewEncoder(cmd.OutOrStdout()).Encode(result)
	case slices.ContainsFunc(result.Outputs, func(output fhe.Output) bool { return output.PerRow }):
		return writeRows(cmd.OutOrStdout(), result.Outputs)
	}
	return writeTotals(cmd.OutOrStdout(), result.Outputs)
}

func warnOfInferred(cmd *cobra.Command, columns []string) {
	if len(columns) > 0 {
		cmd.PrintErrf("note: %s; declare ranges with --range, and enforce that with --require-ranges\n",
			inferredNote(columns))
	}
}

// inferredNote says what the ranges that were inferred for some columns give away.
func inferredNote(columns []string) string {
	const most = 3
	var names []string
	for _, name := range columns[:min(len(columns), most)] {
		names = append(names, fmt.Sprintf("%.60q", name))
	}
	listing := strings.Join(names, ", ")
	if len(columns) > most {
		listing += fmt.Sprintf(" and %d more", len(columns)-most)
	}
	return "the range of " + listing + " is inferred from the data, " +
		"so the circuit and the size of the upload show roughly how large the values are"
}

func writeTotals(out io.Writer, outputs []fhe.Output) error {
	w := bufio.NewWriter(out)
	for _, output := range outputs {
		fmt.Fprintf(w, "%s = %s\n", safetext.Line(output.Name), output.Values[0])
	}
	return w.Flush()
}

// writeRows writes CSV, with a line for each row or, if an output varies with the
// table's rows, for each pair of rows. An output that varies with less is repeated.
func writeRows(out io.Writer, outputs []fhe.Output) error {
	rows, tableRows := dimensions(outputs)
	pairs := tableRows > 0

	var line []string
	if pairs {
		line = append(line, "row", "table_row")
	}
	for _, output := range outputs {
		line = append(line, safetext.Cell(safetext.Line(output.Name)))
	}
	w := csv.NewWriter(out)
	_ = w.Write(line) // w.Error reports a failure of any write

	for row := range rows {
		for tableRow := range max(tableRows, 1) {
			line = line[:0]
			if pairs {
				line = append(line, strconv.Itoa(row+1), strconv.Itoa(tableRow+1))
			}
			for _, output := range outputs {
				line = append(line, cell(output, row, tableRow))
			}
			_ = w.Write(line)
		}
	}
	w.Flush()
	return w.Error()
}

// dimensions counts the rows of the input, and those of the table if an output varies with them.
func dimensions(outputs []fhe.Output) (rows, tableRows int) {
	rows = 1
	for _, output := range outputs {
		rows = max(rows, len(output.Values)/max(output.TableRows, 1))
		tableRows = max(tableRows, output.TableRows)
	}
	return rows, tableRows
}

func cell(output fhe.Output, row, tableRow int) string {
	index := 0
	switch {
	case output.TableRows > 0:
		index = row*output.TableRows + tableRow
	case output.PerRow:
		index = row
	}
	return cmp.Or(string(output.Values[index]), "null")
}
