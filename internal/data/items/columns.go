package items

import (
	"errors"
	"fmt"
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

func (r *Reader) startTable() error {
	if r.empty() {
		r.read, r.Labels = func() error { return io.EOF }, r.options.Labels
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
		return errors.New("--key and --columns both choose the columns that hold items: use one")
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

func (r *Reader) keyColumns(rows *table.Reader) (columns []int, err error) {
	o := r.options
	switch {
	case len(o.Keys) > 0:
		return rows.Columns(o.Keys)
	case len(o.Table.Columns) > 0, o.Table.NoHeader && len(rows.Names) == 1:
		return rows.Selected()
	}
	for i, name := range rows.Names {
		// An address in the first row, such as email@example.com, is not a name.
		if r.contacts() && contactColumns[o.Rule].MatchString(name) && !describingColumn.MatchString(name) && !strings.Contains(name, "@") {
			columns = append(columns, i)
		}
	}
	if len(columns) > 0 {
		return columns, nil
	}
	if labels, err := rows.Columns(o.Labels); err == nil && len(labels) > 0 && len(labels) == len(rows.Names)-1 {
		for i := range rows.Names {
			if !slices.Contains(labels, i) {
				return []int{i}, nil
			}
		}
	}
	return nil, fmt.Errorf("%s: name the column that holds the items with --key, or use --no-header if the first row is data; %s", r.Name, rows.Listing())
}

func (r *Reader) readRows(rows *table.Reader, keys, labels []int) error {
	label := make([]string, len(labels))
	var bare, firstBare int
	for {
		row, err := rows.Next()
		if err != nil {
			if errors.Is(err, io.EOF) && bare > 0 {
				r.Warnf(firstBare, "this row has no item (rows with none: %d)", bare)
			}
			return err
		}
		for i, column := range labels {
			label[i] = row[column]
		}
		found := false
		for _, column := range keys {
			text := strings.TrimSpace(row[column])
			if text == "" {
				continue
			}
			if found = true; r.options.Rule == normalize.HIBP {
				text = row[column] // spaces are part of a password
			}
			if err := r.emit(text, label, r.Line()); err != nil {
				return err
			}
		}
		if !found {
			if bare++; bare == 1 {
				firstBare = r.Line()
			}
		}
	}
}
