package fhe

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/argos/argos/fhe/internal/compile"
	"github.com/argos/argos/fhe/internal/finish"
)

// Data is the client's private input.
type Data struct {
	// Columns that the circuit uses have equally many values. Others need only a name.
	Columns []Column
	// Skipped lists, in order, the positions of rows that were left out for a missing
	// value, counted from 0 among all rows. They give empty results, and the server
	// cannot tell them from the others.
	Skipped []int
	// Lines, if set, has a file's line for each row with values, for error messages.
	Lines []int
}

// A Column holds the numbers Values[i] / 10^Decimals. For integers, set only Name and Values.
// A column of text or of dates, which a circuit can compare, has Texts or Dates instead.
type Column struct {
	Name     string
	Values   []int64
	Decimals int  // at most 18
	Rounded  bool // each value may be off by 1, which then counts in the error bounds

	Texts []string    `json:",omitempty"` // in UTF-8; spaces around them do not count
	Dates []time.Time `json:",omitempty"` // a date with no time of day in a circuit means a day in UTC
}

func (c Column) rows() int { return max(len(c.Values), len(c.Texts), len(c.Dates)) }

// check requires one kind of values, which saved evidence can hold unchanged.
func (c Column) check() error {
	switch {
	case len(c.Values)+len(c.Texts)+len(c.Dates) != c.rows():
		return fmt.Errorf("column %q can have only one of Values, Texts and Dates", c.Name)
	case c.Decimals < 0 || c.Decimals > compile.MaxDecimals:
		return fmt.Errorf("column %q has %d decimals, and can have 0 to %d", c.Name, c.Decimals, compile.MaxDecimals)
	case slices.ContainsFunc(c.Texts, func(text string) bool { return !utf8.ValidString(text) }):
		return fmt.Errorf("column %q has text that is not UTF-8", c.Name)
	}
	return nil
}

// Floats returns the column of the shortest decimals that identify the values, so 0.1
// is one tenth. It keeps 18 digits of the largest value.
func Floats(name string, values []float64) (Column, error) {
	needed := 0                 // decimals, to write every value in full
	room := compile.MaxDecimals // decimals that fit beside the longest whole part
	for i, x := range values {
		if !(math.Abs(x) < 1e18) { // also true of NaN
			return Column{}, fmt.Errorf("row %d: column %q is %v, and must be a number below 1e18", i+1, name, x)
		}
		whole, fraction := shortestDecimal(math.Abs(x))
		needed = max(needed, len(fraction))
		room = min(room, compile.MaxDecimals-len(strings.TrimPrefix(whole, "0")))
	}

	c := Column{Name: name, Values: make([]int64, len(values)), Decimals: min(needed, room), Rounded: needed > room}
	zeros := strings.Repeat("0", c.Decimals)
	for i, x := range values {
		whole, fraction := shortestDecimal(x)
		digits := whole + (fraction + zeros)[:c.Decimals]
		c.Values[i], _ = strconv.ParseInt(digits, 10, 64) // 18 digits always fit
	}
	return c, nil
}

// shortestDecimal returns what stands before and after the point in the shortest decimal
// that identifies x.
func shortestDecimal(x float64) (whole, fraction string) {
	whole, fraction, _ = strings.Cut(strconv.FormatFloat(x, 'f', -1, 64), ".")
	return whole, fraction
}

// locate names the row of an error that has one.
func (d Data) locate(err error) error {
	at, ok := errors.AsType[*finish.RowError](err)
	if !ok {
		return err
	}
	row := at.Row // becomes its position among all rows, with the skipped ones
	for _, skipped := range d.Skipped {
		if skipped <= row {
			row++
		}
	}
	if at.Row < len(d.Lines) {
		return fmt.Errorf("row %d (line %d): %w", row+1, d.Lines[at.Row], err)
	}
	return fmt.Errorf("row %d: %w", row+1, err)
}
