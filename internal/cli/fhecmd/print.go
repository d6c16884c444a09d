package fhecmd

import (
	"bufio"
	"cmp"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/argos/argos/fhe"
	"github.com/argos/argos/internal/base/safetext"
)

func printResult(cmd *cobra.Command, result *fhe.Result, asJSON bool) error {
	for _, out := range result.Outputs {
		if out.Bound != 0 {
			cmd.PrintErrf("error bound of %s: ±%g\n", safetext.Line(out.Name), out.Bound)
		}
	}
	w := bufio.NewWriter(cmd.OutOrStdout())
	switch {
	case asJSON:
		if err := json.NewEncoder(w).Encode(result); err != nil {
			return err
		}
	case slices.ContainsFunc(result.Outputs, func(out fhe.Output) bool { return out.PerRow }):
		writeRows(csv.NewWriter(w), result.Outputs)
	default:
		for _, out := range result.Outputs {
			fmt.Fprintf(w, "%s = %s\n", safetext.Line(out.Name), out.Values[0])
		}
	}
	return w.Flush()
}

// writeRows writes a line for each row or, if an output varies with the table's rows,
// for each pair of rows. An output that varies with less is repeated.
func writeRows(w *csv.Writer, outputs []fhe.Output) {
	rows, tableRows := 1, 0
	var header []string
	for _, out := range outputs {
		rows, tableRows = max(rows, len(out.Values)/max(out.TableRows, 1)), max(tableRows, out.TableRows)
		name := safetext.Line(out.Name)
		if strings.ContainsAny(name[:1], "=+-@") {
			name = "'" + name // not a formula in a spreadsheet
		}
		header = append(header, name)
	}
	if tableRows > 0 {
		header = append([]string{"row", "table_row"}, header...)
	}
	_ = w.Write(header) // the caller's Flush reports errors
	for i := range rows * max(tableRows, 1) {
		row, tableRow, line := i/max(tableRows, 1), i%max(tableRows, 1), header[:0]
		if tableRows > 0 {
			line = append(line, strconv.Itoa(row+1), strconv.Itoa(tableRow+1))
		}
		for _, out := range outputs {
			value := out.Values[0]
			if out.TableRows > 0 {
				value = out.Values[i]
			} else if out.PerRow {
				value = out.Values[row]
			}
			line = append(line, cmp.Or(string(value), "null"))
		}
		_ = w.Write(line)
	}
	w.Flush()
}
