package datasetcmd

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/cli/cmdenv"
	"github.com/argos/argos/internal/cli/inputflags"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/importer"
	"github.com/argos/argos/internal/data/items"
	"github.com/argos/argos/internal/data/normalize"
	"github.com/argos/argos/verifier"
)

// A rebuild makes a dataset again from its source, under the dataset's own header.
type rebuild struct {
	source     string
	items      items.Options
	duplicates importer.Duplicates
	numbers    importer.TableOptions
}

func verify() *cobra.Command {
	var r rebuild
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "verify FILE [--source SOURCE]",
		Short: "Check a dataset, and that it holds exactly a source file's content",
		Long: `Check every byte of a dataset, and print the commitment that its content has.

With --source, also build it again from that file, and fail with status 3 unless the
two agree. The key, columns, normalisation and salt come from the dataset. Give any
other flag that the build needed to read the source.`,
		Example: "  argos dataset verify oui.argos --source oui.csv",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			state, err := load(cmd, args[0])
			if err != nil {
				return err
			}
			h := state.Header
			say(cmd, "%s: %s", args[0], describe(h))
			if state.Shard.Count > 1 {
				say(cmd, "This is shard %d of %d, with %s.", state.Shard.Index, state.Shard.Count, count(state.Shard.Records, "record"))
			}
			if r.source != "" {
				if err := r.compare(cmd, args[0], state); err != nil {
					return err
				}
			}
			if asJSON {
				return cmdenv.PrintJSON(cmd, summary{Commitment: state.Commitment(), Kind: h.Kind.String(), Records: h.Records})
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), state.Commitment())
			return err
		},
	}
	f := cmd.Flags()
	f.StringVar(&r.source, "source", "", "the `file` that the dataset should have been built from")
	f.StringVar((*string)(&r.duplicates), "duplicates", "", "what the build chose to `keep` of rows that share a key (default: try each)")
	f.BoolVar(&asJSON, "json", false, "print the commitment and the counts as JSON")
	inputflags.AddItems(cmd, &r.items)
	inputflags.AddNumbers(cmd, &r.items.Table)
	addRowFlags(cmd, &r.numbers)
	return cmd
}

func (r *rebuild) compare(cmd *cobra.Command, path string, want *dataset.State) error {
	// The header does not say how repeated keys were settled, since the commitment
	// depends on content alone.
	choices := []importer.Duplicates{cmp.Or(r.duplicates, importer.Refuse)}
	if r.duplicates == "" && want.Header.Repeats {
		choices[0] = importer.All
	}
	var difference string
	for i := 0; i < len(choices); i++ {
		found, err := r.try(cmd, path, want, choices[i])
		if _, ok := errors.AsType[importer.DuplicateError](err); ok && r.duplicates == "" && r.source != "-" {
			choices = append(choices, importer.First, importer.Last)
		} else if err != nil {
			return err
		} else if found == "" {
			how := ""
			if i > 0 {
				how = ", with --duplicates " + string(choices[i])
			}
			say(cmd, "It matches %s%s%s.", r.source, how, usedColumns(want.Header))
			return nil
		}
		difference = cmp.Or(difference, found)
		r.items.Table.Warn = nil
	}
	return fmt.Errorf("%w: %s does not match %s: %s", verifier.ErrFailed, path, r.source, difference)
}

func columnNames(h dataset.Header) (names []string) {
	for _, c := range h.Columns {
		names = append(names, c.Name)
	}
	return names
}

func usedColumns(h dataset.Header) string {
	if len(h.Columns) == 0 || h.Normalize == normalize.HIBP {
		return ""
	}
	return ", in the columns " + strings.Join(columnNames(h), ", ")
}

// try returns how the rebuilt dataset differs, or "" if it does not.
func (r *rebuild) try(cmd *cobra.Command, path string, want *dataset.State, duplicates importer.Duplicates) (string, error) {
	s, err := openSource(cmd, r.source)
	if err != nil {
		return "", err
	}
	defer s.Close()
	defer s.progress.clear()
	s.TempDir = os.TempDir()
	scratch, err := importer.NewScratch(s.TempDir)
	if err != nil {
		return "", err
	}
	defer scratch.Close()
	s.Output = scratch
	got, err := r.run(&s.Job, want, duplicates)
	if err != nil || got.Commitment() == want.Commitment() {
		return "", err
	}
	return explain(path, want, got, scratch), nil
}

func (r *rebuild) run(j *importer.Job, want *dataset.State, duplicates importer.Duplicates) (*dataset.State, error) {
	h, o := want.Header, r.items
	switch h.Kind {
	case dataset.Indexed:
		return j.Indexed(int(h.MaxValue))
	case dataset.Keyed:
		o.Table.Columns = append(columnNames(h), h.Key)
		return j.Keyed(importer.KeyedOptions{
			Table: o.Table, Key: h.Key, Rule: h.Normalize, Region: h.Region, Duplicates: duplicates, SkipInvalid: o.SkipInvalid,
		})
	case dataset.Table:
		o.Table.Columns = columnNames(h)
		r.numbers.Table = o.Table
		return j.Table(r.numbers)
	}
	if o.Rule, o.Region, o.Labels = h.Normalize, h.Region, columnNames(h); h.Normalize == normalize.HIBP {
		o.Format, o.Labels = items.HIBP, nil
	}
	return j.Set(importer.SetOptions{Items: o, Duplicates: duplicates, Salt: want.Salt})
}

// explain counts the records that differ, if they are few enough to hold in memory.
func explain(path string, want, got *dataset.State, rebuilt io.ReaderAt) string {
	const most = 64 << 20
	brief := fmt.Sprintf("the source gives %s, and the commitment %v", describe(got.Header), got.Commitment())
	file, info, err := openFile(path)
	if err != nil {
		return brief
	}
	defer file.Close()
	delta, w := io.Pipe()
	defer delta.Close()
	go func() { w.CloseWithError(dataset.Diff(w, file, rebuilt, info.Size(), math.MaxInt64)) }()
	_, changes, err := want.Update(io.LimitReader(delta, most))
	if err != nil || len(changes) == 0 {
		return brief
	}
	var missing, extra, changed int
	for _, c := range changes {
		switch {
		case c.Old == nil:
			missing++
		case c.New == nil:
			extra++
		default:
			changed++
		}
	}
	first := cmp.Or(changes[0].Old, changes[0].New)
	example := fmt.Sprintf("; one is at index %d", first.Index)
	switch want.Header.Kind {
	case dataset.Keyed:
		example = fmt.Sprintf("; one has the key %.60q", first.Key)
	case dataset.Set:
		example = ""
	}
	return fmt.Sprintf("of its records %d differ, %d are missing and %d are not in the source%s", changed, missing, extra, example)
}
