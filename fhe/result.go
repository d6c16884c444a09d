package fhe

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/argos/argos/fhe/internal/compile"
	"github.com/argos/argos/fhe/internal/finish"
	"github.com/argos/argos/fhe/internal/syntax"
	"github.com/argos/argos/transcript"
	"github.com/argos/argos/verifier"
)

// A Result holds a circuit's outputs, in order.
type Result struct {
	Outputs []Output
	// Receipt and Verdict are the evidence and what it proves. [Plain] leaves them nil.
	Receipt *transcript.Receipt
	Verdict *verifier.Verdict
	// Inferred names the columns of numbers that had no declared range. After [Run], the server
	// and anyone who saw the size of the upload can tell roughly how large their values are.
	Inferred []string
	// Notes are remarks on the data for a person, such as that no row has a text that was asked for.
	Notes []string
}

// An Output is one number, or one for each row, or one for each pair of a row and a row
// of the table.
type Output struct {
	Name string
	// Values are decimals of any length, row after row. A skipped row's are empty.
	Values []json.Number
	// PerRow says that each of the data's rows has its own values.
	PerRow bool
	// TableRows, unless it is 0, is the number of values in each row.
	TableRows int
	// Bound is the largest absolute error of a value. It is 0 if they are exact.
	Bound float64
}

// result finishes the circuit's outputs from those of the server.
func (t *task) result(source finish.Source) (*Result, error) {
	result := &Result{Inferred: t.inferred(), Notes: t.Notes}
	for _, r := range t.Results {
		out, err := t.output(r, source)
		if err != nil {
			return nil, err
		}
		result.Outputs = append(result.Outputs, out)
	}
	if err := t.checkPartial(source); err != nil {
		return nil, t.data.locate(err)
	}
	return result, nil
}

// checkPartial requires a value of each step that the outputs turned out not to need. Version 1
// did not, and its evidence must open.
func (t *task) checkPartial(source finish.Source) error {
	if t.version == syntax.Version1 {
		return nil
	}
	for _, step := range t.Partial {
		if err := step.Check(source); err != nil {
			return err
		}
	}
	return nil
}

func (t *task) inferred() (names []string) {
	for _, in := range t.Columns() {
		if in.Kind() == compile.Numbers && !in.Declared {
			names = append(names, in.Name)
		}
	}
	return names
}

func (t *task) output(r compile.Result, source finish.Source) (Output, error) {
	precision := t.circuit.Precision
	values, bound, err := r.Expr.Format(source, precision)
	if err != nil {
		return Output{}, t.data.locate(err)
	}
	if precision > 0 && bound > precision {
		return Output{}, fmt.Errorf("output %.60q can be promised only to within %g, and the precision is %g; "+
			"ask for less, or state narrower ranges", r.Name, bound, precision)
	}

	out := Output{Name: r.Name, PerRow: r.Expr.Shape&finish.PerRow != 0, Bound: bound}
	if r.Expr.Shape&finish.PerTableRow != 0 {
		out.TableRows = t.Table.Rows
	}
	var skipped []int
	if out.PerRow {
		skipped = t.data.Skipped
	}
	out.Values = insertSkipped(values, max(out.TableRows, 1), skipped)
	return out, nil
}

// insertSkipped returns rows of width values each, with empty ones at the skipped positions.
func insertSkipped(values []string, width int, skipped []int) []json.Number {
	numbers := make([]json.Number, len(values)+len(skipped)*width)
	for row := range len(numbers) / width {
		if len(skipped) > 0 && row == skipped[0] {
			skipped = skipped[1:]
			continue
		}
		for k, value := range values[:width] {
			numbers[row*width+k] = json.Number(value)
		}
		values = values[width:]
	}
	return numbers
}

const boundsKey = "$bounds"

// MarshalJSON writes an object with a member for each output: a number, or a list with
// an entry for each row, which is null, a number or a list over the table's rows. If
// any output is inexact, "$bounds" maps the names of those to their error bounds.
func (r *Result) MarshalJSON() ([]byte, error) {
	object, bounds := []byte("{"), []byte("{")
	for _, out := range r.Outputs {
		object = appendKey(object, out.Name)
		object = out.appendJSON(object)
		if out.Bound != 0 {
			bounds = appendKey(bounds, out.Name)
			bounds = strconv.AppendFloat(bounds, out.Bound, 'g', -1, 64)
		}
	}
	if len(bounds) > 1 {
		object = appendKey(object, boundsKey)
		object = append(object, bounds...)
		object = append(object, '}')
	}
	return append(object, '}'), nil
}

// appendKey starts the next member of an open object. A map would lose the outputs' order.
func appendKey(object []byte, name string) []byte {
	if len(object) > 1 {
		object = append(object, ',')
	}
	key, _ := json.Marshal(name) // a string always encodes
	object = append(object, key...)
	return append(object, ':')
}

func (o Output) appendJSON(dst []byte) []byte {
	switch {
	case len(o.Values) == 0 || o.Values[0] == "" && !o.PerRow:
		return append(dst, "null"...)
	case !o.PerRow && o.TableRows == 0:
		return append(dst, o.Values[0]...)
	}

	// An entry of the list is one number or, if o has both dimensions, one row's list.
	var entry Output
	if o.PerRow {
		entry.TableRows = o.TableRows
	}
	separator := byte('[')
	for values := range slices.Chunk(o.Values, max(entry.TableRows, 1)) {
		entry.Values = values
		dst = append(dst, separator)
		dst = entry.appendJSON(dst)
		separator = ','
	}
	return append(dst, ']')
}
