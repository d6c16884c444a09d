// Package psicmd is the psi command.
package psicmd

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

// Commands returns `argos psi`.
func Commands() []*cobra.Command {
	group := &cobra.Command{Use: "psi", Short: "Find which of your items are in a server's private set"}
	group.AddCommand(matchCommand())
	return []*cobra.Command{group}
}

type match struct {
	query   *cmdenv.QueryFlags
	options items.Options
	prompt  bool
}

func matchCommand() *cobra.Command {
	var m match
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
		RunE: m.run,
	}
	m.query = cmdenv.AddQueryFlags(cmd)
	inputflags.AddItems(cmd, &m.options)
	cmd.Flags().StringVar(&m.options.Region, "region", "", "the `country` of your national phone numbers, such as GB (default: the dataset's)")
	cmd.Flags().BoolVar(&m.prompt, "prompt", false, "ask for one password, and never print it")
	cmd.MarkFlagsMutuallyExclusive("prompt", "evidence") // which would hold the password
	return cmd
}

// A source gives the user's items once the dataset's rule is known.
type source func(items.Options) ([]items.Item, error)

// open takes in all the input before the server is contacted, so that it cannot time a pipe or a typist.
func (m *match) open(cmd *cobra.Command, args []string) (source, error) {
	switch {
	case m.prompt && len(args) > 0:
		return nil, errors.New("give a file or --prompt, not both")
	case m.prompt:
		return readPassword(cmd)
	case len(args) == 0:
		return nil, errors.New("give a file of items, - for standard input, or --prompt")
	}
	data, err := cmdenv.ReadFile(cmd, args[0], maxFile)
	return func(o items.Options) ([]items.Item, error) { return items.Read(bytes.NewReader(data), args[0], o) }, err
}

func (m *match) run(cmd *cobra.Command, args []string) error {
	read, err := m.open(cmd, args[1:])
	if err != nil {
		return err
	}
	var mine []items.Item
	var result *psi.Result
	err = m.query.Query(func(c *client.Client) (err error) {
		result, err = psi.MatchNormalized(cmd.Context(), c, args[0], func(rule psi.Rule) (keys []string, err error) {
			options := m.options
			options.Rule, options.Region = rule.Name, cmp.Or(options.Region, rule.Region)
			mine, err = read(options)
			for _, item := range mine {
				keys = append(keys, item.Key)
			}
			return keys, err
		})
		return err
	})
	if err != nil {
		return err
	}
	if m.query.JSON {
		err = printJSON(cmd, mine, result)
	} else {
		err = printLines(cmd.OutOrStdout(), mine, result)
	}
	if err != nil || len(result.Matches) > 0 {
		return err
	}
	if m.prompt {
		cmd.PrintErrln("not found")
	}
	return cmdenv.ErrNoMatch
}
