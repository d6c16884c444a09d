package pircmd

import (
	"bytes"
	"encoding/csv"
	"io"
	"os"
	"regexp"

	"golang.org/x/term"

	"github.com/argos/argos/internal/base/safetext"
	"github.com/argos/argos/internal/cli/cmdenv"
	"github.com/argos/argos/pir"
)

// A key with several rows has a jsonEntry for each.
type jsonEntry struct {
	Key   string            `json:"key"`
	Found bool              `json:"found"`
	Value map[string]string `json:"value"`
}

type jsonRecord struct {
	Index uint64 `json:"index"`
	Found bool   `json:"found"`
	Value []byte `json:"value"`
}

func (g *get) printEntries(answer *pir.Answer) error {
	var absent error
	var entries []jsonEntry
	table := [][]string{append([]string{answer.KeyColumn}, answer.Columns...)}
	for _, entry := range answer.Entries {
		if !entry.Found() {
			g.cmd.PrintErrln("not found:", safetext.Line(entry.Key))
			absent, entries = cmdenv.ErrNoMatch, append(entries, jsonEntry{Key: entry.Key})
		}
		for _, row := range entry.Rows {
			value := make(map[string]string, len(row))
			for i, cell := range row {
				value[answer.Columns[i]] = cell
			}
			entries = append(entries, jsonEntry{Key: entry.Key, Found: true, Value: value})
			table = append(table, append([]string{entry.Key}, row...))
		}
	}
	var err error
	if g.query.JSON {
		err = cmdenv.PrintJSON(g.cmd, entries)
	} else {
		err = g.printTable(table)
	}
	if err != nil {
		return err
	}
	return absent
}

// A spreadsheet evaluates a cell that starts like a formula. Signed numbers, phone numbers and a
// lone dash can call nothing, and stay as they are.
var (
	formula  = regexp.MustCompile(`^\s*[-=+@]`)
	harmless = regexp.MustCompile(`^\s*[-+][-0-9 .,()]*([eE][-+]?[0-9]+)?$`)
)

func (g *get) printTable(table [][]string) error {
	guarded := false
	for _, row := range table {
		for i, cell := range row {
			if !g.raw && formula.MatchString(cell) && !harmless.MatchString(cell) {
				row[i], guarded = "'"+cell, true
			}
		}
	}
	if guarded {
		g.cmd.PrintErrln("note: cells that a spreadsheet would take for formulas start with an added '; --raw and --json leave it out")
	}
	var out bytes.Buffer
	if err := csv.NewWriter(&out).WriteAll(table); err != nil {
		return err
	}
	return g.write(out.Bytes())
}

func (g *get) printRecords(indexes []uint64, answer *pir.IndexAnswer) error {
	var absent error
	records := make([]jsonRecord, len(indexes))
	for i, record := range answer.Records {
		if records[i] = (jsonRecord{Index: indexes[i], Found: record != nil, Value: record}); record == nil {
			g.cmd.PrintErrf("not found: index %d; the dataset has %d records, counted from 0\n", indexes[i], answer.Length)
			absent = cmdenv.ErrNoMatch
		}
	}
	var err error
	if g.query.JSON {
		err = cmdenv.PrintJSON(g.cmd, records)
	} else {
		err = g.write(bytes.Join(answer.Records, nil))
	}
	if err != nil {
		return err
	}
	return absent
}

// write escapes what would act on a terminal, and gives files and pipes the exact bytes.
func (g *get) write(data []byte) (err error) {
	out := g.cmd.OutOrStdout()
	if f, ok := out.(*os.File); ok && !g.raw && term.IsTerminal(int(f.Fd())) {
		_, err = io.WriteString(out, safetext.Lines(string(data)))
	} else {
		_, err = out.Write(data)
	}
	return err
}
