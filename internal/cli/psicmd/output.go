package psicmd

import (
	"bufio"
	"cmp"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/argos/argos/internal/base/safetext"
	"github.com/argos/argos/internal/cli/cmdenv"
	"github.com/argos/argos/internal/data/items"
	"github.com/argos/argos/psi"
)

// rows has one row, with no cells, for a member of a set without labels.
func rows(member psi.Member) [][]string {
	if len(member.Labels) == 0 {
		return [][]string{nil}
	}
	return member.Labels
}

// printLines escapes control characters, but leaves a piped list of bare items as the file has them.
func printLines(w io.Writer, mine []items.Item, result *psi.Result) error {
	file, isFile := w.(*os.File)
	shown := isFile && term.IsTerminal(int(file.Fd()))
	out := bufio.NewWriter(w)
	for _, member := range result.Matches {
		text := cmp.Or(mine[member.Index].Text, "found")
		if shown || len(result.Columns) > 0 || strings.ContainsAny(text, "\r\n") {
			text = safetext.Line(text)
		}
		for _, row := range rows(member) {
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
		for _, row := range rows(member) {
			label := map[string]string{}
			for i, cell := range row {
				label[result.Columns[i]] = cell
			}
			matches = append(matches, jsonMatch{mine[member.Index].Text, mine[member.Index].Line, true, label})
		}
	}
	return cmdenv.PrintJSON(cmd, matches)
}
