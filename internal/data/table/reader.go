package table

import (
	"bytes"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

const maxColumns = 16384

// A Reader streams the rows of a table. It skips rows whose cells are all blank.
type Reader struct {
	*Text
	// Names are the columns' names, without spaces around them.
	Names []string

	next      func() ([]string, error)
	delimiter rune         // zero in JSON Lines
	sample    []sampled    // the first rows of a CSV file
	header    int          // the line of a CSV file's header, if it has one
	unlisted  func() error // in JSON Lines, reports a member that Names lacks
	everyName bool         // the caller wants all columns
	lastFirst string       // the first cell of the last row
}

// NewReader reads the start of a table from src, whose name is a path or "-".
func NewReader(src io.Reader, name string, o Options) (*Reader, error) {
	t, err := NewText(src, name, o)
	if err != nil {
		return nil, err
	}
	return t.Table()
}

// FromRows returns a table that is not a file. Its errors name no lines, and its
// numbers have decimal points. next is as [Reader.Next]; names is not empty.
func FromRows(name string, names []string, next func() ([]string, error)) *Reader {
	return &Reader{Text: &Text{Name: name, options: Options{Decimal: "point"}}, Names: names, next: next}
}

var (
	jsonArray = regexp.MustCompile(`^\[\s*[{\[]`)
	jsonLines = regexp.MustCompile(`^\{\s*["}]`)
	totalName = regexp.MustCompile(`(?i)^\s*(grand )?(totals?|sum):?\s*$`)
)

// Table reads the text, of which no line has been read, as a table.
func (t *Text) Table() (*Reader, error) {
	r := &Reader{Text: t}
	start := bytes.TrimSpace(t.Sample)
	start = start[:min(len(start), 256)]
	var err error
	switch {
	case len(start) == 0:
		err = fmt.Errorf("%s is empty", t.Name)
	case jsonArray.Match(start):
		err = fmt.Errorf("%s is a JSON array: write one object a line, as jq -c '.[]' does", t.Name)
	case jsonLines.Match(start), strings.HasSuffix(strings.ToLower(t.Name), ".jsonl"):
		err = r.startJSON()
	default:
		err = r.startCSV()
	}
	if err == nil && len(r.Names) > maxColumns {
		err = fmt.Errorf("%s has %d columns; the limit is %d", t.Name, len(r.Names), maxColumns)
	}
	return r, err
}

// Next returns the next row, with one cell for each of Names, or io.EOF. The
// slice is valid until the next call.
func (r *Reader) Next() ([]string, error) {
	row, err := r.next()
	if err == nil {
		r.lastFirst = row[0]
		if r.everyName && r.unlisted != nil {
			err = r.unlisted()
		}
	}
	return row, err
}

// EndsInTotal reports whether the last row read is labelled as a total.
func (r *Reader) EndsInTotal() bool { return totalName.MatchString(r.lastFirst) }

// Column finds a column by name. An exact match wins, then one in another
// letter case, then one with other spaces and punctuation.
func (r *Reader) Column(name string) (int, error) {
	name = strings.TrimSpace(name)
	for _, form := range []func(string) string{strings.TrimSpace, strings.ToLower, loose} {
		want := form(name)
		same := func(other string) bool { return want != "" && form(other) == want }
		if i := slices.IndexFunc(r.Names, same); i >= 0 {
			if j := slices.IndexFunc(r.Names[i+1:], same); j >= 0 {
				return 0, fmt.Errorf("%s: columns %d and %d are both named %q: rename one", r.Name, i+1, i+j+2, name)
			}
			return i, nil
		}
	}
	for _, row := range r.sample {
		if row.line > r.header && slices.ContainsFunc(row.cells, func(cell string) bool { return strings.EqualFold(strings.TrimSpace(cell), name) }) {
			return 0, fmt.Errorf("%s has no column %q, but line %d has that name: if the header is there, use --skip-lines %d",
				r.Name, name, row.line, row.line-1)
		}
	}
	return 0, fmt.Errorf("%s has no column %q; %s", r.Name, name, r.Listing())
}

// Listing names the columns, for the end of a message.
func (r *Reader) Listing() string {
	const most = 20
	var quoted []string
	for _, name := range r.Names[:min(len(r.Names), most)] {
		quoted = append(quoted, fmt.Sprintf("%.60q", name))
	}
	if len(r.Names) > most {
		quoted = append(quoted, fmt.Sprintf("and %d more", len(r.Names)-most))
	}
	return "its columns are " + strings.Join(quoted, ", ")
}

// loose drops what separates words, but keeps signs such as % and + that tell
// two columns apart.
func loose(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || unicode.In(r, unicode.Pc, unicode.Pd, unicode.Ps, unicode.Pe) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// Columns finds each name, or each run FIRST..LAST.
func (r *Reader) Columns(names []string) ([]int, error) {
	var columns []int
	for _, name := range names {
		first, err := r.Column(name)
		last := first
		if from, to, ok := strings.Cut(name, ".."); err != nil && ok {
			if first, err = r.Column(from); err == nil {
				last, err = r.Column(to)
			}
		}
		if err != nil {
			return nil, err
		}
		if last < first {
			return nil, fmt.Errorf("%s: the run of columns %q goes backwards", r.Name, name)
		}
		for ; first <= last; first++ {
			columns = append(columns, first)
		}
	}
	return columns, nil
}

// Selected returns the columns that the options choose, or else all of them.
func (r *Reader) Selected() ([]int, error) {
	if len(r.options.Columns) > 0 {
		return r.Columns(r.options.Columns)
	}
	if r.header > 0 && allNumbers(r.Names) && !counting(r.Names) {
		return nil, r.Errorf(r.header, "the header holds only numbers: if it is data, use --no-header; if not, name the columns with --columns")
	}
	r.everyName = true
	columns := make([]int, len(r.Names))
	for i := range columns {
		columns[i] = i
	}
	return columns, nil
}

func allNumbers(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool {
		_, err := parseNumber(cell)
		return err != nil
	})
}

// counting recognises the header 0, 1, 2, 3, ... that data frames get by default.
func counting(names []string) bool {
	for i, name := range names {
		if name != fmt.Sprint(i) {
			return false
		}
	}
	return len(names) > 8
}

func blank(cell string) bool { return strings.TrimSpace(cell) == "" }

// filled returns the number of cells up to the last that is not blank.
func filled(row []string) int {
	n := len(row)
	for n > 0 && blank(row[n-1]) {
		n--
	}
	return n
}
