// Package inputflags has the flags that say how to read a user's file. Call
// [AddTable] or [AddItems] on a command. [Advice] names the flag that settles an
// error or a warning.
package inputflags

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/data/items"
	"github.com/argos/argos/internal/data/table"
)

// AddTable gives cmd the flags of every command that reads a table, and sends
// warnings to its standard error.
func AddTable(cmd *cobra.Command, o *table.Options) {
	f := cmd.Flags()
	f.StringSliceVar(&o.Columns, "columns", nil,
		"use only these `columns`, in this order; FIRST..LAST is a run of them")
	f.BoolVar(&o.NoHeader, "no-header", false, "the first row is data, and the columns are c1, c2, ...")
	f.IntVar(&o.SkipLines, "skip-lines", 0, "ignore the first `N` lines, such as a title")
	f.StringVar(&o.Delimiter, "delimiter", "", "the `character` between cells, or tab (default: found from the file)")
	f.StringVar(&o.Sheet, "sheet", "", "the workbook's `sheet`, by name or position (default: the only one with cells)")
	f.StringVar(&o.Encoding, "encoding", "",
		"the file's `encoding`, such as windows-1252 (default: UTF-8, or as its byte order mark says)")

	o.Warn = func(message string) { fmt.Fprintln(cmd.ErrOrStderr(), "note:", message) }
	o.Advice = Advice
}

// AddNumbers gives cmd the flag of commands that read a table's numbers.
func AddNumbers(cmd *cobra.Command, o *table.Options) {
	cmd.Flags().StringVar(&o.Decimal, "decimal", "",
		"the decimal `mark`, point or comma (default: found from the numbers)")
}

// AddDates gives cmd the flag of commands that read a table's dates.
func AddDates(cmd *cobra.Command, o *table.Options) {
	cmd.Flags().StringVar(&o.DateOrder, "date-order", "",
		"the `order` in dates such as 01/02/2024, dmy or mdy (default: found from the column)")
}

// AddItems gives cmd the table flags, --format, --key and --skip-invalid.
func AddItems(cmd *cobra.Command, o *items.Options) {
	AddTable(cmd, &o.Table)
	f := cmd.Flags()
	f.StringVar(&o.Format, "format", "", "the file's `format`: "+items.FormatNames()+" (default: found from the file)")
	f.StringArrayVar(&o.Keys, "key", nil, "the `column` that holds the items; repeat it for several")
	f.BoolVar(&o.SkipInvalid, "skip-invalid", false, "report items that cannot be normalised, and go on without them")
}
