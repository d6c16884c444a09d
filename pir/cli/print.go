package cli

import (
	"bytes"
	"encoding/csv"

	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/base/safetext"
	"github.com/argos/argos/internal/cli/cmdenv"
	"github.com/argos/argos/pir"
)

// printEntries returns [cmdenv.ErrNoMatch], after printing, if a key is absent.
func (o *getOptions) printEntries(cmd *cobra.Command, answer *pir.Answer) error {
	var outcome error
	for _, entry := range answer.Entries {
		if !entry.Found() {
			cmd.PrintErrln("not found:", safetext.Line(entry.Key))
			outcome = cmdenv.ErrNoMatch
		}
	}

	var err error
	if o.query.JSON {
		err = cmdenv.PrintJSON(cmd, jsonEntries(answer, o.showMatch))
	} else {
		err = o.printTable(cmd, answer)
	}
	if err != nil {
		return err
	}
	return outcome
}

// printRecords returns [cmdenv.ErrNoMatch], after printing, if an index is past the end.
func (o *getOptions) printRecords(cmd *cobra.Command, indexes []uint64, answer *pir.IndexAnswer) error {
	var outcome error
	for i, record := range answer.Records {
		if record == nil {
			cmd.PrintErrf("not found: index %d; the dataset has %d records, counted from 0\n",
				indexes[i], answer.Length)
			outcome = cmdenv.ErrNoMatch
		}
	}

	var err error
	if o.query.JSON {
		err = cmdenv.PrintJSON(cmd, jsonRecords(indexes, answer))
	} else {
		err = o.write(cmd, bytes.Join(answer.Records, nil))
	}
	if err != nil {
		return err
	}
	return outcome
}

func (o *getOptions) printTable(cmd *cobra.Command, answer *pir.Answer) error {
	table := entryTable(answer, o.showMatch && answer.Matches != nil)
	if !o.raw {
		if quoted := quoteFormulas(table); quoted {
			cmd.PrintErrln("note: cells that a spreadsheet would take for formulas start with an added '; " +
				"--raw and --json leave it out")
		}
	}

	var text bytes.Buffer
	if err := csv.NewWriter(&text).WriteAll(table); err != nil {
		return err
	}
	return o.write(cmd, text.Bytes())
}

// entryTable returns a header, and each row that was found after its key.
func entryTable(answer *pir.Answer, withMatch bool) [][]string {
	header := append([]string{answer.KeyColumn}, answer.Columns...)
	if withMatch {
		header = append(header, "match")
	}
	table := [][]string{header}
	for i, entry := range answer.Entries {
		for _, row := range entry.Rows {
			cells := append([]string{entry.Key}, row...)
			if withMatch {
				cells = append(cells, answer.Matches[i])
			}
			table = append(table, cells)
		}
	}
	return table
}

// quoteFormulas changes the table in place, and reports whether it had to.
func quoteFormulas(table [][]string) bool {
	quoted := false
	for _, row := range table {
		for i, cell := range row {
			row[i] = safetext.Cell(cell)
			quoted = quoted || row[i] != cell
		}
	}
	return quoted
}

// write escapes what would act on a terminal, and gives files and pipes the exact bytes.
func (o *getOptions) write(cmd *cobra.Command, data []byte) error {
	out := cmd.OutOrStdout()
	if !o.raw && cmdenv.IsTerminal(out) {
		data = []byte(safetext.Lines(string(data)))
	}
	_, err := out.Write(data)
	return err
}
