package datasetcmd

import (
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/cli/inputflags"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/importer"
	"github.com/argos/argos/internal/data/items"
	"github.com/argos/argos/internal/data/normalize"
)

func addKeyFlags(cmd *cobra.Command, rule, region *string, duplicates *importer.Duplicates) {
	f := cmd.Flags()
	f.StringVar(rule, "normalize", normalize.None, "the `rule` for keys, which clients then follow: none, lower, email or phone")
	f.StringVar(region, "region", "", "the `country` of phone numbers without a country code, such as GB")
	f.StringVar((*string)(duplicates), "duplicates", string(importer.Refuse), "what to `keep` of rows that share a key: error, first, last or all")
}

func buildPIR() *cobra.Command {
	var (
		out        output
		o          importer.KeyedOptions
		recordSize int
	)
	cmd := &cobra.Command{
		Use:   "pir FILE -o OUTPUT",
		Short: "Build a dataset for private lookup, by key or by index",
		Long: `Build a dataset for private lookup: by key from a CSV, TSV or JSON Lines file, or by
index from binary records of one size. Anyone with the same content gets the same commitment.`,
		Example: `  argos dataset build pir oui.csv --key Assignment --duplicates first -o oui.argos
  argos dataset build pir records.bin --record-size 128 -o records.argos`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if !cmd.Flags().Changed("record-size") {
				return out.build(cmd, args[0], dataset.Keyed, func(j *importer.Job) (*dataset.State, error) { return j.Keyed(o) })
			}
			for _, flag := range strings.Fields("key normalize region duplicates skip-invalid columns no-header skip-lines delimiter encoding") {
				if cmd.Flags().Changed(flag) {
					return fmt.Errorf("--record-size reads binary records, which have no use for --%s", flag)
				}
			}
			return out.build(cmd, args[0], dataset.Indexed, func(j *importer.Job) (*dataset.State, error) { return j.Indexed(recordSize) })
		},
	}
	cmd.Flags().StringVar(&o.Key, "key", "", "the `column` to look rows up by")
	cmd.Flags().IntVar(&recordSize, "record-size", 0, "read binary records of this many `bytes`, to look up by index")
	cmd.Flags().BoolVar(&o.SkipInvalid, "skip-invalid", false, "report rows whose key is empty or cannot be normalised, and go on without them")
	addKeyFlags(cmd, &o.Rule, &o.Region, &o.Duplicates)
	inputflags.AddTable(cmd, &o.Table)
	out.addFlags(cmd, true)
	return cmd
}

func buildPSI() *cobra.Command {
	var (
		out output
		o   importer.SetOptions
	)
	cmd := &cobra.Command{
		Use:   "psi FILE -o OUTPUT",
		Short: "Build a private set for matching",
		Long: `Build a private set from one item a line, columns of a table or contact export, vCards,
or a list from Have I Been Pwned. The output holds the items and the salt that hides
them, so only its owner can read it. Each build draws a new salt, and so has a new
commitment, unless --previous keeps the old one.`,
		Example: `  argos dataset build psi words.txt -o words.argos
  argos dataset build psi users.csv --key phone --label name --normalize phone --region GB -o users.argos
  argos dataset build psi pwned.txt --format hibp -o breached.argos`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			hashes := strings.EqualFold(o.Items.Format, items.HIBP)
			if hashes && o.Items.Rule == normalize.None {
				o.Items.Rule = normalize.HIBP
			}
			if hashes != (o.Items.Rule == normalize.HIBP) {
				return errors.New("a list of password hashes takes --format hibp, and no --normalize")
			}
			return out.build(cmd, args[0], dataset.Set, func(j *importer.Job) (*dataset.State, error) {
				if o.Salt = out.old.Salt; o.Salt == (dataset.Salt{}) {
					rand.Read(o.Salt[:])
				}
				o.Check = out.checkSet
				return j.Set(o)
			})
		},
	}
	inputflags.AddItems(cmd, &o.Items)
	cmd.Flags().StringArrayVar(&o.Items.Labels, "label", nil, "a `column` that a client gets with a match; repeat it for several")
	addKeyFlags(cmd, &o.Items.Rule, &o.Items.Region, &o.Duplicates)
	out.addFlags(cmd, true)
	return cmd
}

func addRowFlags(cmd *cobra.Command, o *importer.TableOptions) {
	cmd.Flags().BoolVar(&o.SkipMissing, "skip-missing", false, "leave out rows of numbers that lack a value")
	cmd.Flags().Func("round", "round numbers to at most `N` decimal places (default: keep them exactly)", func(text string) error {
		places, err := strconv.ParseUint(text, 10, 8)
		o.Round, o.Places = true, int(places)
		return err
	})
}

func buildTable() *cobra.Command {
	var (
		out output
		o   importer.TableOptions
	)
	cmd := &cobra.Command{
		Use:   "table FILE -o OUTPUT",
		Short: "Build a table of numbers for FHE circuits",
		Long: `Build a table of numbers that FHE circuits can use. Each column's range and decimal places
are committed with it. The table is authenticated, but not hidden from clients.`,
		Example: "  argos dataset build table digits.csv --columns p0..p63 -o digits.argos",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return out.build(cmd, args[0], dataset.Table, func(j *importer.Job) (*dataset.State, error) { return j.Table(o) })
		},
	}
	addRowFlags(cmd, &o)
	inputflags.AddTable(cmd, &o.Table)
	inputflags.AddNumbers(cmd, &o.Table)
	out.addFlags(cmd, false)
	return cmd
}
