package vectorfile

import (
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/argos/argos/fhe/internal/vectors"
	"github.com/argos/argos/internal/data/table"
)

// ErrChooseColumns is wrapped by errors and warnings that a choice of columns settles.
var ErrChooseColumns = errors.New("choose the vectors' columns")

func openTable(file io.Reader, name string, o table.Options) (*source, error) {
	r, err := table.NewReader(file, name, o)
	if err != nil {
		return nil, err
	}
	columns, err := r.Selected()
	if err != nil {
		return nil, err
	}
	if len(o.Columns) == 0 {
		if columns, err = chooseColumns(r, columns); err != nil {
			return nil, err
		}
	}
	switch lists := listColumns(r, columns); {
	case len(lists) == 1 && len(columns) == 1:
		return readLists(r, lists[0])
	case len(lists) > 0:
		return nil, fmt.Errorf("%s: column %q holds lists, which cannot be joined to other columns: %w",
			r.Name, r.Names[lists[0]], ErrChooseColumns)
	}

	rows, err := readNumbers(r, columns)
	if err != nil {
		return nil, err
	}
	s := fromRows(r.Name, rows)
	if len(o.Columns) == 0 {
		s.doubt = func() { noteLabels(r, columns, rows) }
	}
	if !o.NoHeader {
		s.columns = names(r, columns)
	}
	return s, nil
}

func fromRows(name string, rows [][]float64) *source {
	s := &source{name: name, count: len(rows)}
	if len(rows) > 0 {
		s.dimension = len(rows[0])
	}
	s.next = func() ([]float64, error) {
		if len(rows) == 0 {
			return nil, io.EOF
		}
		row := rows[0]
		rows = rows[1:]
		return row, nil
	}
	return s
}

func names(r *table.Reader, columns []int) (names []string) {
	for _, column := range columns {
		names = append(names, r.Names[column])
	}
	return names
}

// chooseColumns takes the lists if there are any, and otherwise the numbers. It leaves out the rest,
// such as a title beside each vector.
func chooseColumns(r *table.Reader, all []int) ([]int, error) {
	columns := listColumns(r, all)
	if len(columns) == 0 {
		columns = numberColumns(r, all)
	}
	if len(columns) == 0 {
		return nil, fmt.Errorf("%s has no column of numbers or of lists of numbers; %s", r.Name, r.Listing())
	}
	if isVector(names(r, columns)) { // to take it for a header would change every index
		return nil, r.Errorf(0, "%w", table.ErrNumericHeader)
	}
	noteLeftOut(r, all, columns)
	return columns, nil
}

var (
	numeric  = regexp.MustCompile(`^[-+]?[.,]?\d[\d.,eE+-]*$`)
	infinite = regexp.MustCompile(`(?i)^\s*[-+]?inf(inity)?\s*$`)
)

// isVector reports whether names are values, other than the 0, 1, 2, ... of a data frame.
func isVector(names []string) bool {
	counting := true
	for i, name := range names {
		if !numeric.MatchString(name) && !isList(name) {
			return false
		}
		counting = counting && name == strconv.Itoa(i)
	}
	return !counting
}

// numberColumns includes one that starts with an infinite value, so that reading it fails.
func numberColumns(r *table.Reader, all []int) []int {
	rows := r.Peek()
	numbers := r.Guess(all).Numbers // all, if there are no rows
	return slices.DeleteFunc(slices.Clone(all), func(column int) bool {
		return !slices.Contains(numbers, column) && !infinite.MatchString(rows[0][column])
	})
}

func noteLeftOut(r *table.Reader, columns, kept []int) {
	others := slices.DeleteFunc(slices.Clone(columns), func(column int) bool { return slices.Contains(kept, column) })
	switch {
	case len(others) == 1:
		r.Warnf(0, "column %.60q is no part of the vectors, and is left out", r.Names[others[0]])
	case len(others) > 1:
		r.Warnf(0, "column %.60q and %d more are no part of the vectors, and are left out",
			r.Names[others[0]], len(others)-1)
	}
}

// readNumbers refuses a row that lacks a value. To skip it would change the indexes of later ones.
func readNumbers(r *table.Reader, columns []int) ([][]float64, error) {
	floats, err := r.Floats(columns)
	if err != nil {
		return nil, err
	}
	for i, row := range floats.Rows {
		if at := slices.IndexFunc(row, math.IsNaN); at >= 0 {
			return nil, r.Errorf(floats.Lines[i], "the row has no value in column %q", r.Names[columns[at]])
		}
		if err := vectors.CheckRange(row); err != nil {
			return nil, r.Errorf(floats.Lines[i], "the row %w", err)
		}
	}
	return floats.Rows, nil
}

var identifier = regexp.MustCompile(`(?i)^(.*[ _-])?(id|index|label)$`)

// noteLabels warns of a column that looks like the rows' numbers or labels, which would outweigh
// the true dimensions.
func noteLabels(r *table.Reader, columns []int, rows [][]float64) {
	for i, column := range columns {
		if identifier.MatchString(r.Names[column]) || countsUp(rows, i) {
			r.Warnf(0, "column %.60q looks like a label, but is read as a dimension; if it is none, %w",
				r.Names[column], ErrChooseColumns)
			return
		}
	}
}

func countsUp(rows [][]float64, column int) bool {
	const fewest = 3
	for i := 1; i < len(rows); i++ {
		if rows[i][column] != rows[i-1][column]+1 {
			return false
		}
	}
	return len(rows) >= fewest
}

var twoNumbers = regexp.MustCompile(`[\[,\s]"?[-+.]*\d[\d.eE+-]*"?[,\s]+"?[-+.]*\d`)

func isList(cell string) bool {
	cell = strings.TrimSpace(cell)
	return strings.HasPrefix(cell, "[") && strings.HasSuffix(cell, "]") && twoNumbers.MatchString(cell)
}

// listColumns returns the columns that have a list of numbers in one of their first rows.
func listColumns(r *table.Reader, columns []int) (lists []int) {
	rows := r.Peek()
	for _, column := range columns {
		if slices.ContainsFunc(rows, func(row []string) bool { return isList(row[column]) }) {
			lists = append(lists, column)
		}
	}
	return lists
}

func readLists(r *table.Reader, column int) (*source, error) {
	var rows [][]float64
	for {
		cells, err := r.Next()
		if errors.Is(err, io.EOF) {
			return fromRows(r.Name, rows), nil
		}
		if err != nil {
			return nil, err
		}
		r.NoteEmptyRows()
		vector, err := parseList(cells[column])
		if err != nil {
			return nil, r.Errorf(r.Line(), "column %q %w", r.Names[column], err)
		}
		if len(rows) > 0 && len(vector) != len(rows[0]) {
			return nil, r.Errorf(r.Line(), "the list has %d values, and the first has %d", len(vector), len(rows[0]))
		}
		rows = append(rows, vector)
	}
}

// parseList reads [1, 2.5] as JSON and Python write it, and [1 2.5] as NumPy prints it.
func parseList(cell string) ([]float64, error) {
	inside, opens := strings.CutPrefix(strings.TrimSpace(cell), "[")
	inside, closes := strings.CutSuffix(inside, "]")
	if !opens || !closes {
		return nil, fmt.Errorf("has %.40q, which is not a list of numbers", cell)
	}
	texts := strings.Split(inside, ",")
	if len(texts) == 1 {
		texts = strings.Fields(inside)
	}

	vector := make([]float64, len(texts))
	for i, text := range texts {
		x, err := strconv.ParseFloat(strings.Trim(text, "\" \t\r\n"), 64)
		if err != nil {
			return nil, fmt.Errorf("has %.40q in its list, which is not a number", text)
		}
		vector[i] = x
	}
	return vector, vectors.CheckRange(vector)
}
