// Package fhedata makes a circuit's input. [Read] takes it from a user's table, and parses
// only the columns in use. [Sample] makes it up from the declared ranges.
package fhedata

import (
	"errors"
	"fmt"
	"slices"

	"github.com/argos/argos/fhe"
	"github.com/argos/argos/fhe/internal/compile"
	"github.com/argos/argos/internal/data/table"
)

// Read reads the rest of r, keeping the columns that the circuit uses. A row with a
// missing value in one of those is an error, unless skipMissing is set.
func Read(r *table.Reader, circuit fhe.Circuit, skipMissing bool) (fhe.Data, error) {
	selected, err := r.Selected()
	if err != nil {
		return fhe.Data{}, err
	}
	header, used, err := findColumns(r, selected, circuit)
	if err != nil {
		return fhe.Data{}, err
	}
	kinds, err := circuit.Kinds(header)
	if err != nil {
		return fhe.Data{}, err
	}
	choice := choose(r, selected, used, kinds)
	read, err := r.Read(choice, skipMissing)
	if err != nil {
		return fhe.Data{}, err
	}

	data := fhe.Data{Skipped: read.Skipped, Lines: read.Lines}
	for _, name := range header {
		data.Columns = append(data.Columns, fhe.Column{Name: name})
	}
	for _, i := range used {
		column := &data.Columns[i]
		if k := slices.Index(choice.Numbers, selected[i]); k >= 0 {
			numbers := read.Columns[k]
			column.Values, column.Decimals, column.Rounded = numbers.Values, numbers.Scale, numbers.Rounded
		} else if k := slices.Index(choice.Dates, selected[i]); k >= 0 {
			column.Dates = read.Dates[k].Values
		} else {
			column.Texts = read.Texts[slices.Index(choice.Texts, selected[i])].Values
		}
	}
	return data, nil
}

// choose says how to read each column in use: as the circuit needs it or else as it looks.
func choose(r *table.Reader, selected, used []int, kinds map[int]string) table.Choice {
	byKind := map[string][]int{}
	for _, i := range used {
		byKind[kinds[i]] = append(byKind[kinds[i]], selected[i])
	}
	guessed := r.Guess(byKind[""])
	return table.Choice{
		Numbers: append(byKind[compile.Numbers.String()], guessed.Numbers...),
		Texts:   append(byKind[compile.Texts.String()], guessed.Texts...),
		Dates:   append(byKind[compile.Dates.String()], guessed.Dates...),
	}
}

// findColumns returns the selected columns' names, and those that the circuit uses. The
// reader knows more spellings than the circuit does, so a column that only it finds is
// given the circuit's spelling.
func findColumns(r *table.Reader, selected []int, circuit fhe.Circuit) (header []string, used []int, err error) {
	for _, i := range selected {
		header = append(header, r.Names[i])
	}
	renamed := map[int]bool{} // each column once, so that the loop ends
	for {
		used, err = circuit.Columns(header)
		missing, ok := errors.AsType[*fhe.ColumnError](err)
		if !ok {
			return header, used, err
		}
		column, reason := r.Column(missing.Name)
		if reason != nil {
			return nil, nil, fmt.Errorf("%w%s", reason, missing.Place)
		}
		i := slices.Index(selected, column)
		if i < 0 || renamed[i] {
			return nil, nil, err
		}
		header[i] = missing.Name
		renamed[i] = true
	}
}
