package datasetcmd

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/cli/inputflags"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/datasetbuild"
	"github.com/argos/argos/internal/data/importer"
	"github.com/argos/argos/internal/data/items"
	"github.com/argos/argos/internal/data/match"
	"github.com/argos/argos/internal/data/normalize"
	"github.com/argos/argos/verifier"
)

// SourceFlags are what "dataset verify" was told about reading the source.
type SourceFlags struct {
	// Items has the flags for items, and in its Table those for any table.
	Items items.Options
	// Rows has --skip-missing and --round. Its Table is not set.
	Rows       importer.TableOptions
	Duplicates importer.Duplicates
	// Sample is the path of rows on which to compare a model with its source, or "".
	Sample string
}

// ColumnNames returns the columns that a rebuild takes from the source.
func ColumnNames(h dataset.Header) []string {
	var names []string
	for _, column := range h.Columns {
		names = append(names, column.Name)
	}
	return names
}

type verifyOptions struct {
	builders builders
	source   string
	flags    SourceFlags
	asJSON   bool
}

func verifyCommand(all builders) *cobra.Command {
	o := &verifyOptions{builders: all}
	cmd := &cobra.Command{
		Use:   "verify FILE [--source SOURCE]",
		Short: "Check a dataset, and that it holds exactly a source file's content",
		Long: `Check every byte of a dataset, and print the commitment that its content has.

With --source, also build it again from that file, and fail with status 3 unless the
two agree. The key, columns, normalisation and salt come from the dataset. Give any
other flag that the build needed to read the source.`,
		Example: "  argos dataset verify oui.argos --source oui.csv",
		Args:    cobra.ExactArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return o.run(cmd, args[0]) },
	}
	flags := cmd.Flags()
	flags.StringVar(&o.source, "source", "", "the `file` that the dataset should have been built from")
	flags.StringVar((*string)(&o.flags.Duplicates), "duplicates", "",
		"what the build chose to `keep` of rows that share a key (default: try each)")
	flags.StringVar(&o.flags.Sample, "sample", "", "for a model, compare it with the source on this `file` of rows")
	flags.BoolVar(&o.asJSON, "json", false, "print the commitment and the counts as JSON")
	inputflags.AddItems(cmd, &o.flags.Items)
	inputflags.AddNumbers(cmd, &o.flags.Items.Table)
	AddRowFlags(cmd, &o.flags.Rows)
	return cmd
}

func (o *verifyOptions) run(cmd *cobra.Command, path string) error {
	if o.flags.Sample != "" && o.source == "" {
		return errors.New("--sample compares a model with its source: give that with --source")
	}
	state, description, err := o.builders.load(cmd, path)
	if err != nil {
		return err
	}
	say(cmd, "%s: %s", path, description.Summary)
	if shard := state.Shard; shard.Count > 1 {
		say(cmd, "This is shard %d of %d, with %s.", shard.Index, shard.Count, count(shard.Records, "record"))
	}

	if o.source != "" {
		if err := o.compare(cmd, path, state); err != nil {
			return err
		}
	}
	return summarize(state).print(cmd, o.asJSON)
}

func (o *verifyOptions) compare(cmd *cobra.Command, path string, want *dataset.State) error {
	builder, err := o.builders.of(want.Header.Kind)
	if err != nil {
		return err
	}

	flags := o.flags
	rebuild := func(output io.WriterAt, tempDir string, duplicates importer.Duplicates) (*dataset.State, error) {
		s, err := openSource(cmd, o.source)
		if err != nil {
			return nil, err
		}
		defer s.close()

		s.job.Output = output
		s.job.TempDir = tempDir
		flags.Duplicates = duplicates
		state, err := builder.Rebuild(&s.job, want, flags)
		flags.Items.Table.Warn = nil // another reading would repeat the same warnings
		return state, err
	}
	comparison := datasetbuild.Comparison{
		Path:       path,
		Want:       want,
		Duplicates: o.flags.Duplicates,
		ReadOnce:   o.source == "-",
		Import:     rebuild,
	}
	outcome, err := comparison.Run()
	if err != nil {
		return err
	}

	if outcome.Difference != nil {
		difference := o.describeDifference(want.Header.Kind, outcome.Difference)
		return fmt.Errorf("%w: %s does not match %s: %s", verifier.ErrFailed, path, o.source, difference)
	}
	say(cmd, "It matches %s%s.", o.source, describeMatch(want.Header, outcome.Guessed))
	return nil
}

func describeMatch(h dataset.Header, guessed importer.Duplicates) string {
	var text string
	if guessed != "" {
		text += ", with --duplicates " + string(guessed)
	}
	if len(h.Columns) > 0 && h.Normalize != normalize.HIBP {
		text += ", in the columns " + strings.Join(ColumnNames(h), ", ")
	}
	return text
}

func (o *verifyOptions) describeDifference(kind dataset.Kind, d *datasetbuild.Difference) string {
	if d.Example == nil || match.IsList(d.Rebuilt.Header) { // pages mean nothing to the user
		rebuilt, _ := o.builders.describe(d.Rebuilt.Header) // the builder has just written it
		return fmt.Sprintf("the source gives %s, and the commitment %v", rebuilt.Summary, d.Rebuilt.Commitment())
	}
	counts := fmt.Sprintf("of its records %d differ, %d are missing and %d are not in the source",
		d.Changed, d.Missing, d.Extra)
	switch kind {
	case dataset.Set:
		return counts // the items are private
	case dataset.Hashes:
		return counts // the keys are not kept
	case dataset.Model:
		return "their weights differ"
	case dataset.Keyed:
		return fmt.Sprintf("%s; one has the key %.60q", counts, d.Example.Key)
	}
	return fmt.Sprintf("%s; one is at index %d", counts, d.Example.Index)
}
