package datasetcmd

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/base/safetext"
	"github.com/argos/argos/internal/cli/cmdenv"
	"github.com/argos/argos/internal/data/dataset"
)

// An inspection is what "dataset inspect --json" prints.
type inspection struct {
	summary
	Description string          `json:"description"`
	Key         string          `json:"key,omitempty"`
	Columns     []string        `json:"columns,omitempty"`
	Details     json.RawMessage `json:"details,omitempty"`
}

func inspectCommand(all builders) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "inspect FILE",
		Short: "Show what a dataset's header tells every client",
		Long: `Check every byte of a dataset, and print its commitment and its header. The header is
public: a server gives it to every client that may use the dataset.`,
		Example: "  argos dataset inspect risk.argos",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			state, description, err := all.load(cmd, args[0])
			if err != nil {
				return err
			}
			if asJSON {
				return cmdenv.PrintJSON(cmd, inspect(state, description))
			}
			return printLines(cmd, headerLines(state, description))
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the header as JSON")
	return cmd
}

func inspect(state *dataset.State, description Description) inspection {
	return inspection{
		summary:     summarize(state),
		Description: description.Summary,
		Key:         state.Header.Key,
		Columns:     ColumnNames(state.Header),
		Details:     description.JSON,
	}
}

func headerLines(state *dataset.State, description Description) []string {
	h := state.Header
	lines := []string{
		"Kind: " + h.Kind.String(),
		"Commitment: " + state.Commitment().String(),
		"Content: " + description.Summary,
	}
	if shard := state.Shard; shard.Count > 1 {
		lines = append(lines, fmt.Sprintf("Shard: %d of %d", shard.Index, shard.Count))
	}
	if h.Key != "" {
		lines = append(lines, "Key: "+h.Key)
	}
	if len(h.Columns) > 0 {
		lines = append(lines, "Columns: "+strings.Join(ColumnNames(h), ", "))
	}
	return append(lines, description.Lines...)
}

func printLines(cmd *cobra.Command, lines []string) error {
	for _, line := range lines {
		if _, err := fmt.Fprintln(cmd.OutOrStdout(), safetext.Line(line)); err != nil {
			return err
		}
	}
	return nil
}
