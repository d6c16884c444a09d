package table

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/argos/argos/internal/base/safetext"
)

// A Reader streams the rows of a table. It skips rows whose cells are all blank.
type Reader struct {
	*Text
	// Names are the columns' names, without spaces around them.
	Names []string

	next       func() ([]string, error)
	delimiter  rune        // zero in JSON Lines and workbooks
	sample     []sampleRow // the first rows of a grid
	header     int         // the line of a grid's header, if it has one
	allColumns bool        // the caller wants every column, so one that Names lacks is an error
	emptyRows  int         // rows of empty cells just above the last row

	notedEmptyRows bool
	lastLabel      string // the first cell of the last row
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

// Next returns the next row, with one cell for each of Names, or io.EOF. The
// slice is valid until the next call.
func (r *Reader) Next() ([]string, error) {
	r.emptyRows = 0
	row, err := r.next()
	if err != nil {
		return nil, err
	}
	r.lastLabel = row[0]
	return row, nil
}

// Column finds a column by name. An exact match wins, then one in another
// letter case, then one with other spaces and punctuation.
func (r *Reader) Column(name string) (int, error) {
	name = strings.TrimSpace(name)
	for _, form := range []func(string) string{strings.TrimSpace, strings.ToLower, safetext.Loose} {
		want := form(name)
		same := func(other string) bool { return want != "" && form(other) == want }
		i := slices.IndexFunc(r.Names, same)
		if i < 0 {
			continue
		}
		if j := slices.IndexFunc(r.Names[i+1:], same); j >= 0 {
			return 0, fmt.Errorf("%s: columns %d and %d are both named %q: rename one", r.Name, i+1, i+j+2, name)
		}
		return i, nil
	}
	return 0, r.noColumn(name)
}

// noColumn returns the error for a name that the header lacks. The true header
// may be further down.
func (r *Reader) noColumn(name string) error {
	same := func(cell string) bool { return strings.EqualFold(strings.TrimSpace(cell), name) }
	for _, row := range r.sample {
		if row.line > r.header && slices.ContainsFunc(row.cells, same) {
			return StartError{
				error:     fmt.Errorf("%s has no column %q, but line %d has that name", r.Name, name, row.line),
				SkipLines: row.line - 1,
			}
		}
	}
	return fmt.Errorf("%s has no column %q; %s", r.Name, name, r.Listing())
}

// Listing names the columns, for the end of a message.
func (r *Reader) Listing() string {
	if r.options.SecretNames {
		return "its first row must name the columns"
	}
	return "its columns are " + list(r.Names)
}

func list(names []string) string {
	const most = 20
	var quoted []string
	for _, name := range names[:min(len(names), most)] {
		quoted = append(quoted, fmt.Sprintf("%.60q", name))
	}
	if len(names) > most {
		quoted = append(quoted, fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(quoted, ", ")
}

// Columns finds each name, or each run FIRST..LAST.
func (r *Reader) Columns(names []string) ([]int, error) {
	var columns []int
	for _, name := range names {
		first, last, err := r.columnRun(name)
		if err != nil {
			return nil, err
		}
		if last < first {
			return nil, fmt.Errorf("%s: the run of columns %q goes backwards", r.Name, name)
		}
		for column := first; column <= last; column++ {
			columns = append(columns, column)
		}
	}
	return columns, nil
}

// columnRun reads name as a run only if no column has that very name.
func (r *Reader) columnRun(name string) (first, last int, err error) {
	column, err := r.Column(name)
	from, to, isRun := strings.Cut(name, "..")
	if err == nil || !isRun {
		return column, column, err
	}
	if first, err = r.Column(from); err != nil {
		return 0, 0, err
	}
	last, err = r.Column(to)
	return first, last, err
}

// Selected returns the columns that the options choose, or else all of them.
func (r *Reader) Selected() ([]int, error) {
	if len(r.options.Columns) > 0 {
		return r.Columns(r.options.Columns)
	}
	if r.header > 0 && allNumbers(r.Names) && !counting(r.Names) {
		return nil, r.Errorf(r.header, "%w", ErrNumericHeader)
	}
	r.allColumns = true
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
