package datasetcmd

import (
	"strconv"

	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/data/importer"
	"github.com/argos/argos/internal/data/normalize"
)

// AddKeyFlags adds --normalize, --region and --duplicates, for records that have keys.
func AddKeyFlags(cmd *cobra.Command, rule, region *string, duplicates *importer.Duplicates) {
	flags := cmd.Flags()
	flags.StringVar(rule, "normalize", normalize.None,
		"the `rule` for keys, which clients then follow: none, lower, email or phone")
	flags.StringVar(region, "region", "", "the `country` of phone numbers without a country code, such as GB")
	flags.StringVar((*string)(duplicates), "duplicates", string(importer.Refuse),
		"what to `keep` of rows that share a key: error, first, last or all")
}

// AddRowFlags adds --skip-missing and --round, for rows of numbers.
func AddRowFlags(cmd *cobra.Command, options *importer.TableOptions) {
	setRound := func(text string) error {
		places, err := strconv.ParseUint(text, 10, 8)
		if err != nil {
			return err
		}
		options.Round = true
		options.Places = int(places)
		return nil
	}
	flags := cmd.Flags()
	flags.BoolVar(&options.SkipMissing, "skip-missing", false, "leave out rows of numbers that lack a value")
	flags.Func("round", "round numbers to at most `N` decimal places (default: keep them exactly)", setRound)
}
