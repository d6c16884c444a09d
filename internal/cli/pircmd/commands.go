// Package pircmd is `argos pir`.
package pircmd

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

// Commands returns this package's top-level commands.
func Commands() []*cobra.Command {
	cmd := &cobra.Command{Use: "pir", Short: "Look records up without telling the server which"}
	cmd.AddCommand(newGet())
	return []*cobra.Command{cmd}
}

type get struct {
	cmd     *cobra.Command
	query   *cmdenv.QueryFlags
	indexes []string
	input   string
	file    items.Options
	raw     bool
}

func newGet() *cobra.Command {
	g := new(get)
	g.cmd = &cobra.Command{
		Use:   "get DATASET [KEY...]",
		Short: "Fetch records by key or by index",
		Long: `Fetch records by key or by index. The server learns only how many, rounded up.

Keys give CSV with a header, and indexes give the records' bytes. The exit status
is 1 if any of them is absent, which is verified like any other answer.`,
		Example: `  argos pir get oui 002272 00D0EF
  argos pir get oui --input devices.csv --key prefix --json
  argos pir get records --index 5 > record.bin`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error { return g.run(args[0], args[1:]) },
	}
	g.query = cmdenv.AddQueryFlags(g.cmd)
	flags := g.cmd.Flags()
	flags.StringSliceVar(&g.indexes, "index", nil, "fetch the record at this `position`, counted from 0; repeats")
	flags.StringVar(&g.input, "input", "", "read the keys from this `file`: one a line, or a table with --key")
	flags.StringArrayVar(&g.file.Keys, "key", nil, "the `column` of --input that holds the keys")
	flags.BoolVar(&g.raw, "raw", false, "print exactly what is stored, even if a spreadsheet or terminal would act on it")
	inputflags.AddTable(g.cmd, &g.file.Table)
	return g.cmd
}

func (g *get) run(name string, keys []string) error {
	switch hasKeys, hasFile, hasIndexes := len(keys) > 0, g.input != "", len(g.indexes) > 0; {
	case hasKeys && hasFile, hasKeys && hasIndexes, hasFile && hasIndexes:
		return errors.New("give only one of keys, --input and --index")
	case len(g.file.Keys) > 0 && !hasFile:
		return errors.New("--key names a column of --input; to look a key up, put it after the dataset's name")
	case hasIndexes:
		return g.byIndex(name)
	case hasFile:
		return g.byFile(name)
	case hasKeys:
		return g.byKey(name, keys)
	}
	return errors.New("nothing to look up: give keys after the dataset's name, --input or --index")
}

func (g *get) byKey(name string, keys []string) error {
	var answer *pir.Answer
	err := g.query.Query(func(c *client.Client) (err error) {
		answer, err = pir.Get(g.cmd.Context(), c, name, keys...)
		return err
	})
	if err != nil {
		return err
	}
	return g.printEntries(answer)
}

func (g *get) byFile(name string) error {
	f, err := cmdenv.Open(g.cmd, g.input)
	if err != nil {
		return err
	}
	defer f.Close()
	all, err := items.Read(f, g.input, g.file)
	if err != nil {
		return err
	}
	if len(all) == 0 {
		return fmt.Errorf("%s holds no keys", g.input)
	}
	keys := make([]string, len(all))
	for i, item := range all {
		keys[i] = item.Text
	}
	err = g.byKey(name, keys)
	if bad, ok := errors.AsType[*pir.KeyError](err); ok {
		return fmt.Errorf("%s: line %d: %w", g.input, all[bad.Position].Line, bad.Err)
	}
	return err
}

func (g *get) byIndex(name string) error {
	indexes := make([]uint64, len(g.indexes))
	for i, text := range g.indexes {
		var err error
		if indexes[i], err = strconv.ParseUint(strings.TrimSpace(text), 10, 64); err != nil {
			return fmt.Errorf("--index takes whole numbers from 0, not %q", text)
		}
	}
	var answer *pir.IndexAnswer
	err := g.query.Query(func(c *client.Client) (err error) {
		answer, err = pir.GetIndex(g.cmd.Context(), c, name, indexes...)
		return err
	})
	if err != nil {
		return err
	}
	return g.printRecords(indexes, answer)
}
