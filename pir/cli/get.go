package cli

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/argos/argos/client"
	"github.com/argos/argos/internal/cli/cmdenv"
	"github.com/argos/argos/internal/cli/inputflags"
	"github.com/argos/argos/internal/data/items"
	"github.com/argos/argos/pir"
)

type getOptions struct {
	query     *cmdenv.QueryFlags
	showMatch bool
	indexes   []string
	input     string
	reading   items.Options
	raw       bool
}

func getCommand() *cobra.Command {
	var o getOptions
	cmd := &cobra.Command{
		Use:   "get DATASET [KEY...]",
		Short: "Fetch records by key or by index",
		Long: `Fetch records by key or by index. The server learns only how many, rounded up.

Keys give CSV with a header, and indexes give the records' bytes. The exit status
is 1 if any of them is absent, which is verified like any other answer.

In a list of networks or domains, a key is an address, or a host name or URL. It gives
the most specific row that covers it.`,
		Example: `  argos pir get oui 002272 00D0EF
  argos pir get oui --input devices.csv --key prefix --json
  argos pir get blocks 203.0.113.7 --show-match
  argos pir get records --index 5 > record.bin`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd, args[0], args[1:]) },
	}
	o.query = cmdenv.AddQueryFlags(cmd)
	flags := cmd.Flags()
	flags.StringSliceVar(&o.indexes, "index", nil, "fetch the record at this `position`, counted from 0; repeats")
	flags.StringVar(&o.input, "input", "", "read the keys from this `file`: one a line, or a table with --key")
	flags.StringArrayVar(&o.reading.Keys, "key", nil, "the `column` of --input that holds the keys")
	flags.BoolVar(&o.raw, "raw", false,
		"print exactly what is stored, even if a spreadsheet or terminal would act on it")
	flags.BoolVar(&o.showMatch, "show-match", false, "in a list, also print the network or domain that covers each key")
	inputflags.AddTable(cmd, &o.reading.Table)
	return cmd
}

func (o *getOptions) run(cmd *cobra.Command, name string, keys []string) error {
	hasKeys := len(keys) > 0
	hasFile := o.input != ""
	hasIndexes := len(o.indexes) > 0
	switch {
	case hasKeys && hasFile, hasKeys && hasIndexes, hasFile && hasIndexes:
		return errors.New("give only one of keys, --input and --index")
	case len(o.reading.Keys) > 0 && !hasFile:
		return errors.New("--key names a column of --input; to look a key up, put it after the dataset's name")
	case hasIndexes:
		return o.byIndex(cmd, name)
	case hasFile:
		return o.byFile(cmd, name)
	case hasKeys:
		return o.byKey(cmd, name, keys)
	}
	return errors.New("nothing to look up: give keys after the dataset's name, --input or --index")
}

func (o *getOptions) byKey(cmd *cobra.Command, name string, keys []string) error {
	var answer *pir.Answer
	err := o.query.Query(func(c *client.Client) (err error) {
		answer, err = pir.Get(cmd.Context(), c, name, keys...)
		return err
	})
	if err != nil {
		return err
	}
	return o.printEntries(cmd, answer)
}

func (o *getOptions) byFile(cmd *cobra.Command, name string) error {
	file, err := cmdenv.Open(cmd, o.input)
	if err != nil {
		return err
	}
	defer file.Close()

	wanted, err := items.Read(file, o.input, o.reading)
	if err != nil {
		return err
	}
	if len(wanted) == 0 {
		return fmt.Errorf("%s holds no keys", o.input)
	}
	keys := make([]string, len(wanted))
	for i, item := range wanted {
		keys[i] = item.Text
	}

	err = o.byKey(cmd, name, keys)
	if bad, ok := errors.AsType[*pir.KeyError](err); ok {
		return fmt.Errorf("%s: line %d: %w", o.input, wanted[bad.Position].Line, bad.Err)
	}
	return err
}

func (o *getOptions) byIndex(cmd *cobra.Command, name string) error {
	indexes := make([]uint64, len(o.indexes))
	for i, text := range o.indexes {
		index, err := strconv.ParseUint(strings.TrimSpace(text), 10, 64)
		if err != nil {
			return fmt.Errorf("--index takes whole numbers from 0, not %q", text)
		}
		indexes[i] = index
	}

	var answer *pir.IndexAnswer
	err := o.query.Query(func(c *client.Client) (err error) {
		answer, err = pir.GetIndex(cmd.Context(), c, name, indexes...)
		return err
	})
	if err != nil {
		return err
	}
	return o.printRecords(cmd, indexes, answer)
}
