package fhedata

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/argos/argos/fhe"
	"github.com/argos/argos/fhe/internal/compile"
	"github.com/argos/argos/internal/data/table"
)

// maxCells bounds a sample, which is held in memory.
const maxCells = 1 << 26

// An UndeclaredError says that a sample needs a range for a column, and has none.
type UndeclaredError struct{ Column string }

func (e *UndeclaredError) Error() string {
	return fmt.Sprintf("column %.60q has no declared range", e.Column)
}

// A RowsError says that a sample was asked for with Rows outside [1, Max].
type RowsError struct{ Rows, Max int }

func (e *RowsError) Error() string { return fmt.Sprintf("cannot make a sample of %d rows", e.Rows) }

// Sample makes up rows for a circuit whose columns of numbers all have declared ranges. They take
// the two ends of each range in turn.
func Sample(circuit fhe.Circuit, rows int) (fhe.Data, error) {
	names, ranges := declaredRanges(circuit)
	names, used, err := addUndeclared(circuit, names)
	if err != nil {
		return fhe.Data{}, err
	}
	kinds, err := circuit.Kinds(names)
	if err != nil {
		return fhe.Data{}, err
	}
	if maxRows := maxCells / (len(used) + 1); rows < 1 || rows > maxRows {
		return fhe.Data{}, &RowsError{Rows: rows, Max: maxRows}
	}

	names = append(names, "") // a table has at least one column
	low, high := make([]string, len(names)), make([]string, len(names))
	for _, i := range used {
		span := cmp.Or(standIns[kinds[i]], ranges[names[i]])
		if span == "" {
			return fhe.Data{}, &UndeclaredError{Column: names[i]}
		}
		low[i], high[i], _ = strings.Cut(span, ":")
	}
	return Read(table.FromRows("the declared ranges", names, alternate(low, high, rows)), circuit, false)
}

// standIns are the ranges of columns that need none, as their values never shape the program.
var standIns = map[string]string{compile.Texts.String(): "a:z", compile.Dates.String(): "2000-01-01:2000-12-31"}

// addUndeclared adds to the declared names those that only the expressions have, and returns
// the positions of the columns in use.
func addUndeclared(circuit fhe.Circuit, declared []string) (names []string, used []int, err error) {
	const most = 64 // each takes another pass over the circuit
	names = declared
	for {
		used, err = circuit.Columns(names)
		missing, ok := errors.AsType[*fhe.ColumnError](err)
		if !ok {
			return names, used, err
		}
		if len(names) == len(declared)+most {
			return nil, nil, &UndeclaredError{Column: missing.Name}
		}
		names = append(names, missing.Name)
	}
}

// alternate returns a source of that many rows, which are low and high in turn and end with low.
func alternate(low, high []string, rows int) func() ([]string, error) {
	return func() ([]string, error) {
		rows--
		switch {
		case rows < 0:
			return nil, io.EOF
		case rows%2 == 0:
			return low, nil
		}
		return high, nil
	}
}

// declaredRanges returns the declared columns in order, and the last range that each was
// given, which is "" if it has none.
func declaredRanges(circuit fhe.Circuit) (names []string, ranges map[string]string) {
	ranges = map[string]string{}
	for _, in := range circuit.Inputs {
		for _, name := range columnNames(in) {
			_, seen := ranges[name]
			if !seen {
				names = append(names, name)
			}
			if !seen || in.Range != "" {
				ranges[name] = in.Range
			}
		}
	}
	return names, ranges
}

// numbered matches a run such as p0..p63. Any other run needs a file's header.
var numbered = regexp.MustCompile(`^(.*?)(\d{1,4}) *\.\. *(.*?)(\d{1,4})$`)

// columnNames returns the names of an input's columns.
func columnNames(in fhe.Input) []string {
	if len(in.Columns) == 0 {
		return []string{in.Name}
	}
	var names []string
	for _, text := range in.Columns {
		names = append(names, expand(text)...)
	}
	return names
}

// expand returns the names in a numbered run, or else the one name, without its backquotes.
func expand(text string) []string {
	match := numbered.FindStringSubmatch(text)
	if match == nil || match[1] != match[3] { // the two ends have different prefixes
		return []string{strings.Trim(text, "`")}
	}
	prefix := match[1]
	digits := len(match[2]) // p08..p11 keeps its leading zero
	first, _ := strconv.Atoi(match[2])
	last, _ := strconv.Atoi(match[4])

	var names []string
	for i := first; i <= last; i++ {
		names = append(names, fmt.Sprintf("%s%0*d", prefix, digits, i))
	}
	return names
}
