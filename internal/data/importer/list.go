package importer

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/match"
	"github.com/argos/argos/internal/data/normalize"
	"github.com/argos/argos/internal/data/table"
)

// Faults and doubts about lists of networks or domains. Errors and warnings wrap them.
var (
	ErrLooksLikeNetworks = errors.New("this looks like a network or a range, but only the very same text " +
		"will match it: an address inside it will be reported as not found")
	ErrMatchHasRule = errors.New("a list of networks or domains has its own normalisation, and takes no other")
	ErrNotPlainList = errors.New("the file is read as a plain list")
)

// A list is the rows of a dataset of networks or domains, as they are read.
type list struct {
	*table.Text
	kind        match.Kind
	duplicates  Duplicates
	skipInvalid bool

	header  dataset.Header // has the names
	rows    []match.Row
	caveats map[error]bool // those that were given
}

// list imports a table or, if nothing says that the source is one, a plain list or a hosts file.
func (j *Job) list(o KeyedOptions) (*dataset.State, error) {
	l, err := j.openList(o)
	if err != nil {
		return nil, err
	}
	if o.Key != "" || len(o.Table.Columns) > 0 || o.Table.Delimiter != "" || l.NamedAsTable() || l.IsWorkbook() {
		err = l.readTable(o)
	} else {
		err = l.readLines()
	}
	if !errors.Is(err, io.EOF) {
		return nil, err
	}
	l.WarnOfRejects()
	if len(l.rows) == 0 {
		l.Warnf(0, "the list is empty; check that the file is whole")
	}

	if err := l.sortAndMerge(); err != nil {
		return nil, err
	}
	packing, err := match.Pack(l.kind, l.rows)
	if tie, ok := errors.AsType[match.TieError](err); ok {
		return nil, l.Errorf(tie.Line, "%w", tie)
	}
	if err != nil {
		return nil, l.Errorf(0, "%w", err)
	}
	return j.writePages(packing.Header(l.header), packing)
}

func (j *Job) openList(o KeyedOptions) (*list, error) {
	kind, err := match.ParseKind(o.Match)
	if err != nil {
		return nil, err
	}
	if cmp.Or(o.Rule, normalize.None) != normalize.None || o.Region != "" {
		return nil, ErrMatchHasRule
	}
	duplicates, err := o.Duplicates.checked()
	if err != nil {
		return nil, err
	}
	text, err := table.NewText(j, j.Name, o.Table)
	if err != nil {
		return nil, err
	}
	return &list{
		Text:        text,
		kind:        kind,
		duplicates:  duplicates,
		skipInvalid: o.SkipInvalid,
		caveats:     map[error]bool{},
	}, nil
}

// readLines returns io.EOF at the end of the file.
func (l *list) readLines() error {
	for {
		line, err := l.RawLine() // a comment may be in any encoding
		if err != nil {
			return err
		}
		for _, key := range l.kind.SplitLine(line) {
			if !utf8.ValidString(key) {
				return l.Errorf(l.Line(), "%w", table.ErrEncoding)
			}
			if err := l.add(key, nil); err != nil {
				return err
			}
		}
	}
}

// readTable returns io.EOF at the end of the file.
func (l *list) readTable(o KeyedOptions) error {
	r, err := l.Table()
	if err != nil {
		return err
	}
	if o.Key == "" && o.Table.NoHeader && len(r.Names) == 1 {
		o.Key = r.Names[0]
	}
	if o.Key == "" {
		return table.KeyColumnError{Name: r.Name, Listing: r.Listing(), MayLackHeader: len(r.Names) == 1}
	}
	rows, err := findColumns(r, o.Key)
	if err != nil {
		return err
	}
	l.header = rows.header()
	l.header.Repeats = l.duplicates == All && len(l.header.Columns) > 0

	for {
		row, err := r.Next()
		if err != nil {
			return err
		}
		if err := l.add(strings.TrimSpace(row[rows.keyColumn]), rows.valueOf(row)); err != nil {
			return err
		}
	}
}

// add keeps the row that was just read, or rejects its key.
func (l *list) add(key string, value []byte) error {
	span, err := l.kind.ParseRow(key)
	if err != nil {
		return l.Reject(l.Line(), l.skipInvalid, l.explain(key, err))
	}
	if len(value) > match.MaxValue {
		return l.Errorf(l.Line(), "the row takes %d bytes, and %w", len(value), ErrLongRow)
	}
	if caveat := l.kind.Caveat(key, span); caveat != nil && !l.caveats[caveat] {
		l.caveats[caveat] = true
		l.Warnf(l.Line(), "%.60q %w", key, caveat)
	}
	l.rows = append(l.rows, match.Row{Span: span, Value: string(value), Line: l.Line()})
	return nil
}

func (l *list) explain(key string, fault error) error {
	err := fmt.Errorf("the key %.60q cannot be used: %w", key, fault)
	if isPlain := l.header.Key == ""; isPlain && len(l.rows) == 0 && strings.ContainsAny(key, ",; ") {
		return fmt.Errorf("%w (%w)", err, ErrNotPlainList)
	}
	return err
}

// sortAndMerge leaves one row for each span. A repeat with the same cells counts once.
func (l *list) sortAndMerge() error {
	slices.SortFunc(l.rows, func(a, b match.Row) int { return cmp.Or(a.Compare(b.Span), a.Line-b.Line) })

	var refused refusals
	merged := l.rows[:0]
	for rest := l.rows; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n].Span == rest[0].Span {
			n++
		}
		row := l.merge(rest[:n], &refused)
		if len(row.Value) > match.MaxValue {
			return l.Errorf(row.Line, "the rows that share this one's key pass the limit of 64 KiB")
		}
		merged = append(merged, row)
		rest = rest[n:]
	}
	if refused.count > 0 {
		d := refused.earliest
		return DuplicateError{l.Errorf(d.line, "the key stands for %s, as does that of line %d (such rows: %d)",
			d.key, d.firstLine, refused.count)}
	}
	l.rows = merged
	return nil
}

// merge makes one row of those that have the same span, which are in the file's order.
func (l *list) merge(rows []match.Row, refused *refusals) match.Row {
	first := rows[0]
	switch {
	case len(rows) == 1, l.duplicates == First:
		return first
	case l.duplicates == Last:
		return rows[len(rows)-1]
	case l.duplicates == All:
		first.Value = joinDistinct(rows)
		return first
	}
	for _, row := range rows {
		if row.Value != first.Value {
			refused.add(duplicate{key: l.kind.FormatRow(row.Span), line: row.Line, firstLine: first.Line})
		}
	}
	return first
}

func joinDistinct(rows []match.Row) string {
	values := make([]string, len(rows))
	for i, row := range rows {
		values[i] = row.Value
	}
	slices.Sort(values)
	return strings.Join(slices.Compact(values), "")
}

func (j *Job) writePages(h dataset.Header, packing *match.Packing) (*dataset.State, error) {
	w, err := j.newWriter(h, dataset.Salt{})
	if err != nil {
		return nil, err
	}
	w.ChooseScheme = nil // only scan serves pages

	var done int64
	for page := range packing.Pages() {
		if err := w.Add(dataset.Record{Value: page}); err != nil {
			return nil, err
		}
		done++
		if err := j.report("writing", done, int64(h.Records)); err != nil {
			return nil, err
		}
	}
	return w.Close()
}
