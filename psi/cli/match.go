package cli

import (
	"bytes"
	"cmp"
	"errors"

	"github.com/spf13/cobra"

	"github.com/argos/argos/client"
	"github.com/argos/argos/internal/cli/cmdenv"
	"github.com/argos/argos/internal/cli/inputflags"
	"github.com/argos/argos/internal/data/items"
	"github.com/argos/argos/psi"
)

// maxFile leaves room for the most items that a match takes, with the rest of their contacts.
const maxFile = 1 << 30

type matchOptions struct {
	query   *cmdenv.QueryFlags
	reading items.Options
	prompt  bool
	raw     bool
}

func matchCommand() *cobra.Command {
	var o matchOptions
	cmd := &cobra.Command{
		Use:   "match DATASET {FILE | --prompt}",
		Short: "Print the items of a file that are in the server's set",
		Long: `Print the items of a file that are in the server's set, one a line, as the file has them.
If the set has labels, their cells follow after tabs. The server learns only a padded count.

The file has one item a line, or is a table, a contact export or vCards. Items are normalised
by the dataset's own rule. Against a list of password hashes, give the passwords themselves.

The status is 0 if anything matched, and 1 if the answer is verified and nothing did.`,
		Example: `  argos psi match words mine.txt
  argos psi match users contacts.vcf --json
  argos psi match users export.csv --key Mobile
  argos psi match breached --prompt`,
		Args: cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd, args[0], args[1:]) },
	}
	o.query = cmdenv.AddQueryFlags(cmd)
	inputflags.AddItems(cmd, &o.reading)
	flags := cmd.Flags()
	flags.StringVar(&o.reading.Region, "region", "",
		"the `country` of your national phone numbers, such as GB (default: the dataset's)")
	flags.BoolVar(&o.prompt, "prompt", false, "ask for one password, and never print it")
	flags.BoolVar(&o.raw, "raw", false, "do not put ' before cells that a spreadsheet would take for formulas")
	cmd.MarkFlagsMutuallyExclusive("prompt", "evidence") // which would hold the password
	return cmd
}

func (o *matchOptions) run(cmd *cobra.Command, name string, files []string) error {
	input, err := o.readInput(cmd, files)
	if err != nil {
		return err
	}
	mine, result, err := o.ask(cmd, name, input)
	if err != nil {
		return err
	}

	if o.query.JSON {
		err = printJSON(cmd, mine, result)
	} else {
		err = o.printLines(cmd, mine, result)
	}
	if err != nil {
		return err
	}

	if len(result.Matches) > 0 {
		return nil
	}
	if o.prompt {
		cmd.PrintErrln("not found")
	}
	return cmdenv.ErrNoMatch
}

// A source gives the user's items once the dataset's rule is known.
type source func(items.Options) ([]items.Item, error)

// readInput takes in all the input before the server is contacted, so that it cannot time a pipe or a typist.
func (o *matchOptions) readInput(cmd *cobra.Command, files []string) (source, error) {
	switch {
	case o.prompt && len(files) > 0:
		return nil, errors.New("give a file or --prompt, not both")
	case o.prompt:
		return promptSource(cmd)
	case len(files) == 0:
		return nil, errors.New("give a file of items, - for standard input, or --prompt")
	}
	return fileSource(cmd, files[0])
}

func fileSource(cmd *cobra.Command, path string) (source, error) {
	data, err := cmdenv.ReadFile(cmd, path, maxFile)
	if err != nil {
		return nil, err
	}
	return func(options items.Options) ([]items.Item, error) {
		options.Table.MaxUnpacked = maxFile
		return items.Read(bytes.NewReader(data), path, options)
	}, nil
}

// ask returns the user's items, and the result whose indexes point into them.
func (o *matchOptions) ask(cmd *cobra.Command, name string, input source) ([]items.Item, *psi.Result, error) {
	var mine []items.Item
	keysUnder := func(rule psi.Rule) (keys []string, err error) {
		options := o.reading
		options.Rule = rule.Name
		options.Region = cmp.Or(options.Region, rule.Region)
		mine, err = input(options)
		if err != nil {
			return nil, err
		}
		for _, item := range mine {
			keys = append(keys, item.Key)
		}
		return keys, nil
	}

	var result *psi.Result
	err := o.query.Query(func(c *client.Client) (err error) {
		result, err = psi.MatchNormalized(cmd.Context(), c, name, keysUnder)
		return err
	})
	return mine, result, err
}
