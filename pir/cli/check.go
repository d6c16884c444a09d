package cli

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/argos/argos/client"
	"github.com/argos/argos/internal/base/safetext"
	"github.com/argos/argos/internal/cli/cmdenv"
	"github.com/argos/argos/internal/cli/inputflags"
	"github.com/argos/argos/internal/data/items"
	"github.com/argos/argos/pir"
)

// maxPasswordFile leaves room for the most passwords that a check takes, with the rest of their rows.
const maxPasswordFile = 64 << 20

// hashLine is a SHA-1 or an NTLM hash, and perhaps a count as in Have I Been Pwned's lists.
var hashLine = regexp.MustCompile(`^\s*([[:xdigit:]]{40}|[[:xdigit:]]{32})\s*(?::\s*\d+\s*)?$`)

type checkOptions struct {
	query   *cmdenv.QueryFlags
	reading items.Options
	prompt  bool
	hashes  bool
}

func checkCommand() *cobra.Command {
	var o checkOptions
	cmd := &cobra.Command{
		Use:   "check DATASET {FILE | --prompt}",
		Short: "Check passwords against a list of breached ones",
		Long: `Print the passwords of a file that are in a list of breached ones, one a line.
The server learns only how many were checked, rounded up.

Each line that is not empty is a password, exactly as it stands. In a table, such as
a password manager's export, --key names their column.

The status is 0 if any is breached, and 1 if the answer is verified and none is.`,
		Example: `  argos pir check breached --prompt
  argos pir check breached passwords.txt
  argos pir check breached export.csv --key password --json
  argos pir check breached ntlm.txt --hashes`,
		Args: cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd, args[0], args[1:]) },
	}
	o.query = cmdenv.AddQueryFlags(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&o.prompt, "prompt", false, "ask for one password, and never print it")
	flags.BoolVar(&o.hashes, "hashes", false, "take hexadecimal hashes, SHA-1 or NTLM as the list has them")
	flags.StringArrayVar(&o.reading.Keys, "key", nil, "the `column` that holds the passwords")
	inputflags.AddTable(cmd, &o.reading.Table)
	cmd.MarkFlagsMutuallyExclusive("prompt", "evidence") // which would hold the password's hash
	return cmd
}

func (o *checkOptions) run(cmd *cobra.Command, name string, files []string) error {
	mine, err := o.readInput(cmd, files)
	if err != nil {
		return err
	}
	answer, err := o.ask(cmd, name, mine)
	bad, isBad := errors.AsType[*pir.KeyError](err)
	switch {
	case isBad && o.prompt:
		return bad.Err
	case isBad:
		return fmt.Errorf("%s, line %d: %w", files[0], mine[bad.Position].Line, bad.Err)
	case err != nil:
		return err
	}

	for _, note := range notesOnMisses(answer) {
		cmd.PrintErrln("note:", note)
	}
	if err := o.print(cmd, mine, answer.Breached); err != nil {
		return err
	}
	if slices.Contains(answer.Breached, true) {
		return nil
	}
	cmd.PrintErrln("not found")
	return cmdenv.ErrNoMatch
}

// readInput takes in all the input before the server is contacted, so that it cannot time a pipe or a typist.
func (o *checkOptions) readInput(cmd *cobra.Command, files []string) ([]items.Item, error) {
	switch {
	case o.prompt && len(files) > 0:
		return nil, errors.New("give a file or --prompt, not both")
	case o.prompt:
		password, err := cmdenv.ReadPassword(cmd)
		return []items.Item{{Text: password}}, err
	case len(files) == 0:
		return nil, errors.New("give a file of passwords, - for standard input, or --prompt")
	}
	return o.readFile(cmd, files[0])
}

func (o *checkOptions) readFile(cmd *cobra.Command, path string) ([]items.Item, error) {
	data, err := cmdenv.ReadFile(cmd, path, maxPasswordFile)
	if err != nil {
		return nil, err
	}
	options := o.reading
	options.Table.MaxUnpacked = maxPasswordFile
	if o.hashes {
		options.Table.Warn = nil // whatever is not a hash is an error
	}
	mine, err := items.ReadPasswords(bytes.NewReader(data), path, options)
	if err != nil {
		return nil, err
	}
	if o.hashes {
		mine = slices.DeleteFunc(mine, func(item items.Item) bool { return strings.TrimSpace(item.Text) == "" })
	}
	if len(mine) == 0 {
		return nil, fmt.Errorf("%s holds nothing to check", path)
	}

	isHash := func(item items.Item) bool { return hashLine.MatchString(item.Text) }
	if i := slices.IndexFunc(mine, isHash); i >= 0 && !o.hashes {
		cmd.PrintErrf("note: %s, line %d: this is checked as a password; if the file holds hashes, give --hashes\n",
			safetext.Line(path), mine[i].Line)
	}
	return mine, nil
}

func (o *checkOptions) ask(cmd *cobra.Command, name string, mine []items.Item) (answer *pir.PasswordAnswer, err error) {
	check := pir.CheckPasswords
	if o.hashes {
		check = pir.CheckHashes
	}
	texts := make([]string, len(mine))
	for i, item := range mine {
		texts[i] = item.Text
		if o.hashes {
			texts[i] = hashLine.ReplaceAllString(item.Text, "$1")
		}
	}
	err = o.query.Query(func(c *client.Client) (err error) {
		answer, err = check(cmd.Context(), c, name, texts...)
		return err
	})
	return answer, err
}

// notesOnMisses says why a password that was not found may be breached all the same.
func notesOnMisses(answer *pir.PasswordAnswer) (notes []string) {
	if !slices.Contains(answer.Breached, false) {
		return nil
	}
	if answer.Gaps {
		notes = append(notes, "the list has gaps, so it may lack a password that was leaked")
	}
	if answer.MinCount > 1 {
		notes = append(notes, fmt.Sprintf("the list lacks the passwords seen fewer than %d times", answer.MinCount))
	}
	return notes
}

// A jsonCheck is the result for one password. It repeats the password only if that is breached, and is
// from a file.
type jsonCheck struct {
	Line     int    `json:"line,omitempty"`
	Breached bool   `json:"breached"`
	Item     string `json:"item,omitempty"`
}

func (o *checkOptions) print(cmd *cobra.Command, mine []items.Item, breached []bool) error {
	results := make([]jsonCheck, len(mine))
	for i, item := range mine {
		results[i] = jsonCheck{Line: item.Line, Breached: breached[i]}
		if breached[i] && !o.prompt {
			results[i].Item = item.Text
		}
	}
	if o.query.JSON {
		return cmdenv.PrintJSON(cmd, results)
	}

	out := cmd.OutOrStdout()
	var text strings.Builder
	for _, result := range results {
		switch {
		case !result.Breached:
		case o.prompt:
			text.WriteString("breached\n")
		case cmdenv.IsTerminal(out):
			text.WriteString(safetext.Line(result.Item) + "\n")
		default:
			text.WriteString(result.Item + "\n")
		}
	}
	_, err := fmt.Fprint(out, text.String())
	return err
}
