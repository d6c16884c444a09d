package cli

import (
	"bufio"
	"cmp"
	"io"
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

// printLines escapes control characters, but leaves a piped list of bare items as the file has them.
func printLines(w io.Writer, mine []items.Item, result *psi.Result) error {
	escapeAll := cmdenv.IsTerminal(w) || len(result.Columns) > 0
	out := bufio.NewWriter(w)
	for _, member := range result.Matches {
		text := cmp.Or(mine[member.Index].Text, "found") // a password has no text
		if escapeAll || strings.ContainsAny(text, "\r\n") {
			text = safetext.Line(text)
		}
		for _, row := range labelRows(member) {
			line := text
			for _, cell := range row {
				line += "\t" + safetext.Line(cell)
			}
			_, _ = out.WriteString(line + "\n") // Flush reports any error
		}
	}
	return out.Flush()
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
