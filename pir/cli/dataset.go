package cli

import (
	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/cli/datasetcmd"
	"github.com/argos/argos/internal/cli/inputflags"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/hibp"
	"github.com/argos/argos/internal/data/importer"
	"github.com/argos/argos/internal/data/match"
	"github.com/argos/argos/pir/internal/choice"
)

// keyedFlags mean nothing for binary records.
var keyedFlags = []string{
	"key", "match", "normalize", "region", "duplicates", "skip-invalid",
	"columns", "no-header", "skip-lines", "delimiter", "encoding",
}

type buildOptions struct {
	output     *datasetcmd.Output
	keyed      importer.KeyedOptions
	recordSize int
	scheme     schemeFlag
	format     string
	hibp       hibp.Options
}

func buildCommand(output *datasetcmd.Output) *cobra.Command {
	o := &buildOptions{output: output}
	cmd := &cobra.Command{
		Use:   "pir FILE -o OUTPUT",
		Short: "Build a dataset for private lookup, by key or by index",
		Long: `Build a dataset for private lookup: by key from a CSV, TSV or JSON Lines file, or by
index from binary records of one size. Anyone with the same content gets the same commitment.

With --match ip, keys are addresses, networks or ranges, and with --match domain they are
domains. A lookup then finds the most specific row that covers it. Such a source may also
be a plain list or a hosts file, which needs no --key.

The scheme fold moves the fewest bytes, and every client knows it. From a few megabytes
on, scan answers many times faster and takes a fraction of the memory, and a lookup
moves a few hundred kilobytes. The commitment covers the scheme.

--format hibp builds a list of breached passwords for "argos pir check". FILE is then the
folder or the one file that Have I Been Pwned's downloader wrote, or - for standard input.`,
		Example: `  argos dataset build pir oui.csv --key Assignment --duplicates first -o oui.argos
  argos dataset build pir blocks.csv --key network --match ip -o blocks.argos
  argos dataset build pir records.bin --record-size 128 --scheme auto -o records.argos
  argos dataset build pir pwned/ --format hibp -o breached.argos`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd, args[0]) },
	}
	flags := cmd.Flags()
	flags.StringVar(&o.keyed.Key, "key", "", "the `column` to look rows up by")
	flags.Var((*matchFlag)(&o.keyed.Match), "match",
		"the `kind` of list, ip or domain, whose rows cover many keys (default: keys match exactly)")
	flags.IntVar(&o.recordSize, "record-size", 0, "read binary records of this many `bytes`, to look up by index")
	flags.BoolVar(&o.keyed.SkipInvalid, "skip-invalid", false,
		"report rows whose key is empty or cannot be normalised, and go on without them")
	flags.Var(&o.scheme, "scheme", "the `scheme` that serves it: fold (the default), scan, or auto to pick one")
	datasetcmd.AddKeyFlags(cmd, &o.keyed.Rule, &o.keyed.Region, &o.keyed.Duplicates)
	flags.StringVar(&o.format, "format", "", "the source's `format`, if it is not a table: hibp")
	addHIBPFlags(cmd, &o.hibp)
	inputflags.AddTable(cmd, &o.keyed.Table)
	return cmd
}

func (o *buildOptions) run(cmd *cobra.Command, input string) error {
	isHIBP, err := o.wantsHIBP(cmd, input)
	if err != nil {
		return err
	}
	if isHIBP {
		return o.buildPasswords(cmd, input)
	}
	hasRecords := cmd.Flags().Changed("record-size")
	if !hasRecords && o.keyed.Match != "" {
		return o.buildList(cmd, input)
	}
	if !hasRecords {
		return o.build(cmd, input, dataset.Keyed)
	}
	err = refuseFlags(cmd, keyedFlags, "--record-size reads binary records, which have no use for --%s")
	if err != nil {
		return err
	}
	return o.build(cmd, input, dataset.Indexed)
}

func (o *buildOptions) build(cmd *cobra.Command, input string, kind dataset.Kind) error {
	shards, err := cmd.Flags().GetInt("shards")
	if err != nil {
		return err
	}
	var decided decision
	run := func(job *importer.Job, previous dataset.Summary) (*dataset.State, error) {
		job.ChooseScheme = func(h dataset.Header, size uint64) dataset.Scheme {
			decided = decide(o.scheme, previous.Header, choice.Data{Header: h, Size: size, Shards: uint64(shards)})
			return decided.scheme
		}
		if kind == dataset.Indexed {
			return job.Indexed(o.recordSize)
		}
		return job.Keyed(o.keyed)
	}
	if err := o.output.Build(cmd, input, kind, run); err != nil {
		return err
	}
	decided.report(cmd.ErrOrStderr())
	return nil
}

func (o *buildOptions) buildList(cmd *cobra.Command, input string) error {
	if string(o.scheme) == dataset.Fold.String() {
		return errListScheme
	}
	run := func(job *importer.Job, _ dataset.Summary) (*dataset.State, error) { return job.Keyed(o.keyed) }
	return o.output.Build(cmd, input, o.keyed.Kind(), run)
}

func rebuild(job *importer.Job, want *dataset.State, flags datasetcmd.SourceFlags) (*dataset.State, error) {
	header := want.Header
	job.ChooseScheme = func(dataset.Header, uint64) dataset.Scheme { return header.Scheme }
	if header.Kind == dataset.Indexed && !match.IsList(header) {
		return job.Indexed(int(header.MaxValue))
	}

	options := importer.KeyedOptions{
		Table:       flags.Items.Table,
		Key:         header.Key,
		Rule:        header.Normalize,
		Region:      header.Region,
		Duplicates:  flags.Duplicates,
		SkipInvalid: flags.Items.SkipInvalid,
	}
	if match.IsList(header) {
		list, err := match.Open(header)
		if err != nil {
			return nil, err
		}
		options.Match = list.Kind.String()
	}
	if header.Key != "" { // or the source is a plain list
		options.Table.Columns = append(datasetcmd.ColumnNames(header), header.Key)
	}
	return job.Keyed(options)
}
