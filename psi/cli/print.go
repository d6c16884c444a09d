package cli

import (
	"bufio"
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/base/safetext"
	"github.com/argos/argos/internal/cli/cmdenv"
	"github.com/argos/argos/internal/data/items"
	"github.com/argos/argos/psi"
)

// labelRows has one row, with no cells, for a member of a set without labels.
func labelRows(member psi.Member) [][]string {
	if len(member.Labels) == 0 {
		return [][]string{nil}
	}
	return member.Labels
}

// printLines leaves a piped list of bare items as the file has them. With labels the
// output is a table, whose cells must not act on a spreadsheet either.
func (o *matchOptions) printLines(cmd *cobra.Command, mine []items.Item, result *psi.Result) error {
	escapeAll := cmdenv.IsTerminal(cmd.OutOrStdout())
	anyGuarded := false
	out := bufio.NewWriter(cmd.OutOrStdout())
	for _, member := range result.Matches {
		text := cmp.Or(mine[member.Index].Text, "found") // a password has no text
		for _, row := range labelRows(member) {
			line := text
			if len(row) > 0 {
				var guarded bool
				line, guarded = o.tableLine(append([]string{text}, row...))
				anyGuarded = anyGuarded || guarded
			} else if escapeAll || strings.ContainsAny(text, "\r\n") {
				line = safetext.Line(text)
			}
			_, _ = out.WriteString(line + "\n") // Flush reports any error
		}
	}
	if anyGuarded {
		cmd.PrintErrln("note: cells that a spreadsheet would take for formulas start with an added '; " +
			"--raw and --json leave it out")
	}
	return out.Flush()
}

// tableLine joins cells with tabs, and reports whether it guarded one.
func (o *matchOptions) tableLine(cells []string) (line string, guarded bool) {
	for i, cell := range cells {
		escaped := safetext.Line(cell)
		cells[i] = escaped
		if !o.raw {
			cells[i] = safetext.BareCell(escaped)
		}
		guarded = guarded || cells[i] != escaped
	}
	return strings.Join(cells, "\t"), guarded
}

type jsonMatch struct {
	Item  string            `json:"item,omitempty"`
	Line  int               `json:"line,omitempty"`
	Found bool              `json:"found"`
	Label map[string]string `json:"label,omitempty"`
}

func printJSON(cmd *cobra.Command, mine []items.Item, result *psi.Result) error {
	matches := []jsonMatch{}
	for _, member := range result.Matches {
		item := mine[member.Index]
		for _, row := range labelRows(member) {
			matches = append(matches, jsonMatch{
				Item:  item.Text,
				Line:  item.Line,
				Found: true,
				Label: cmdenv.ByColumn(result.Columns, row),
			})
		}
	}
	return cmdenv.PrintJSON(cmd, matches)
}
