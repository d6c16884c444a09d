package fhedata

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/argos/argos/fhe"
	"github.com/argos/argos/internal/data/table"
)

// maxCells bounds a sample, which is held in memory.
const maxCells = 1 << 26

// Sample makes up rows for a circuit whose columns all have declared ranges. They take
// the two ends of each range in turn.
func Sample(circuit fhe.Circuit, rows int) (fhe.Data, error) {
	var names []string
	ranges := map[string]string{}
	for _, in := range circuit.Inputs {
		for _, name := range declared(in) {
			if _, seen := ranges[name]; !seen {
				names, ranges[name] = append(names, name), ""
			}
			if in.Range != "" {
				ranges[name] = in.Range
			}
		}
	}
	used, err := circuit.Columns(names)
	if missing, ok := errors.AsType[*fhe.ColumnError](err); ok {
		return fhe.Data{}, undeclared(missing.Name)
	} else if err != nil {
		return fhe.Data{}, err
	}
	if most := maxCells / (len(used) + 1); rows < 1 || rows > most {
		return fhe.Data{}, fmt.Errorf("--rows takes 1 to %d for this circuit", most)
	}
	names = append(names, "") // a table has at least one column
	ends := [2][]string{make([]string, len(names)), make([]string, len(names))}
	for _, i := range used {
		if ranges[names[i]] == "" {
			return fhe.Data{}, undeclared(names[i])
		}
		ends[0][i], ends[1][i], _ = strings.Cut(ranges[names[i]], ":")
	}
	return Read(table.FromRows("the declared ranges", names, func() ([]string, error) {
		if rows--; rows < 0 {
			return nil, io.EOF
		}
		return ends[rows%2], nil
	}), circuit, false)
}

func undeclared(name string) error {
	return fmt.Errorf("column %.60q has no declared range: give --range or --input", name)
}

// numbered matches a run such as p0..p63. Any other run needs a file's header.
var numbered = regexp.MustCompile(`^(.*?)(\d{1,4}) *\.\. *(.*?)(\d{1,4})$`)

// declared returns the names of an input's columns.
func declared(in fhe.Input) (names []string) {
	if len(in.Columns) == 0 {
		return []string{in.Name}
	}
	for _, name := range in.Columns {
		run := numbered.FindStringSubmatch(name)
		if run == nil || run[1] != run[3] {
			names = append(names, strings.Trim(name, "`"))
			continue
		}
		first, _ := strconv.Atoi(run[2])
		last, _ := strconv.Atoi(run[4])
		for i := first; i <= last; i++ {
			names = append(names, fmt.Sprintf("%s%0*d", run[1], len(run[2]), i))
		}
	}
	return names
}
