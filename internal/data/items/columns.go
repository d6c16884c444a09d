package items

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/argos/argos/internal/data/normalize"
	"github.com/argos/argos/internal/data/table"
)

// Google, Outlook and Thunderbird export several columns for each person, such
// as "Phone 1 - Value", "Mobile Phone" and "E-mail 2 Address", among others that
// only describe them, such as "Phone 1 - Label" and "E-mail Display Name".
var (
	contactColumns = map[string]*regexp.Regexp{
		normalize.Phone: regexp.MustCompile(`(?i)phone|telefon|mobil|(\b|_)(tel|cell|fax|pager|msisdn)(\b|_|\d)`),
		normalize.Email: regexp.MustCompile(`(?i)e-?mail|^mail$`),
	}
	describingColumn = regexp.MustCompile(`(?i)phonetic|label|type|name`)
)

func isTable(r *Reader) bool {
	return r.options.choosesColumns() || r.options.Table.Delimiter != "" || r.NamedAsTable()
}

func startTable(r *Reader) error {
	if len(bytes.TrimSpace(r.Sample)) == 0 && !r.IsWorkbook() {
		r.Labels = r.options.Labels
		r.read = func() error { return io.EOF }
		return nil
	}
	rows, err := r.Table()
	if err != nil {
		return err
	}

	keys, err := r.keyColumns(rows)
	if err != nil {
		return err
	}
	if len(r.options.Keys) > 0 && len(r.options.Table.Columns) > 0 {
		return ErrTwoChoices
	}
	labels, err := rows.Columns(r.options.Labels)
	if err != nil {
		return err
	}
	for _, column := range labels {
		r.Labels = append(r.Labels, rows.Names[column])
	}
	r.read = func() error { return r.readRows(rows, keys, labels) }
	return nil
}

// keyColumns returns the columns that hold items.
func (r *Reader) keyColumns(rows *table.Reader) ([]int, error) {
	o := r.options
	if len(o.Keys) > 0 {
		return rows.Columns(o.Keys)
	}
	if len(o.Table.Columns) > 0 || o.Table.NoHeader && len(rows.Names) == 1 {
		return rows.Selected()
	}
	if columns := r.findContactColumns(rows.Names); len(columns) > 0 {
		return columns, nil
	}
	if column, ok := onlyUnlabelled(rows, o.Labels); ok {
		return []int{column}, nil
	}
	return nil, table.KeyColumnError{Name: r.Name, Listing: rows.Listing(), MayLackHeader: true}
}

func (r *Reader) findContactColumns(names []string) []int {
	if !r.contacts() {
		return nil
	}
	var columns []int
	for i, name := range names {
		// An address in the first row, such as email@example.com, is not a name.
		if strings.Contains(name, "@") || describingColumn.MatchString(name) {
			continue
		}
		if contactColumns[r.options.Rule].MatchString(name) {
			columns = append(columns, i)
		}
	}
	return columns
}

// onlyUnlabelled returns the column that is left if labels take all but one.
func onlyUnlabelled(rows *table.Reader, labelNames []string) (column int, ok bool) {
	labels, err := rows.Columns(labelNames)
	if err != nil || len(labels) == 0 || len(labels) != len(rows.Names)-1 {
		return 0, false
	}
	for i := range rows.Names {
		if !slices.Contains(labels, i) {
			return i, true
		}
	}
	return 0, false
}

func (r *Reader) readRows(rows *table.Reader, keys, labels []int) error {
	label := make([]string, len(labels))
	var emptyRows, firstEmptyLine int
	for {
		row, err := rows.Next()
		if err != nil {
			if errors.Is(err, io.EOF) && emptyRows > 0 {
				r.Warnf(firstEmptyLine, "this row has no item (rows with none: %d)", emptyRows)
			}
			return err
		}

		for i, column := range labels {
			label[i] = row[column]
		}
		found, err := r.emitRow(row, keys, label)
		if err != nil {
			return err
		}
		if !found {
			firstEmptyLine = cmp.Or(firstEmptyLine, r.Line())
			emptyRows++
		}
	}
}

// emitRow reports whether any of the key columns held text.
func (r *Reader) emitRow(row []string, keys []int, label []string) (found bool, err error) {
	for _, column := range keys {
		text := strings.TrimSpace(row[column])
		if text == "" {
			continue
		}
		found = true
		if r.options.Rule == normalize.HIBP {
			text = row[column] // spaces are part of a password
		}
		if err := r.emit(Item{Text: text, Label: label, Line: r.Line()}); err != nil {
			return found, err
		}
	}
	return found, nil
}
