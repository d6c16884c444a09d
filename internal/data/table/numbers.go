package table

import (
	"math"
	"slices"
)

// Numbers are some columns of a table in fixed point, and any that were read
// beside them as text or dates. Each has a value for each of Lines.
type Numbers struct {
	Columns []NumberColumn
	Texts   []TextColumn
	Dates   []DateColumn
	// Lines has the line of the file for each row that was kept.
	Lines []int
	// Skipped lists the rows that were empty or lacked a value, by their position
	// among all rows, from 0.
	Skipped []int
}

// A NumberColumn holds the numbers Values[i] / 10^Scale.
type NumberColumn struct {
	Name string // as the file spells it
	// Scale is the fewest decimal places that hold every number exactly, so it
	// is 0 for whole numbers however they were written. It is at most 18.
	Scale    int
	Values   []int64
	Min, Max int64 // of Values; 0 if there are none
	// Rounded says that 64 bits could not hold every number at one scale. Each
	// value is then off by less than 1.
	Rounded bool
}

// Rescale gives the column another number of decimal places, from 0 to 18,
// rounding if they are fewer. It reports false, and changes nothing, on overflow.
func (c *NumberColumn) Rescale(scale int) bool {
	low, lowFits := shift(c.Min, scale-c.Scale)
	high, highFits := shift(c.Max, scale-c.Scale)
	if !lowFits || !highFits {
		return false
	}
	for i, n := range c.Values {
		c.Values[i], _ = shift(n, scale-c.Scale)
	}
	c.Min, c.Max = low, high
	c.Rounded = c.Rounded || scale < c.Scale
	c.Scale = scale
	return true
}

// Until the decimal mark is known, an ambiguous cell has one of these exponents.
const (
	pointOrThousands = math.MaxInt8
	commaOrThousands = math.MaxInt8 - 1
	lowestExponent   = -100 // a smaller number rounds to zero all the same
)

// numberCells gathers each number's own digits and exponent. A column's scale is
// known only at the end of the file.
type numberCells struct {
	NumberColumn
	column    int
	current   decimal
	exponents []int8    // of Values
	leftOut   []decimal // from rows that lacked another value
}

func (c *numberCells) keep() {
	c.Values = append(c.Values, c.current.digits)
	c.Rounded = c.Rounded || c.current.rounded
	c.exponents = append(c.exponents, packExponent(c.current))
}

func packExponent(d decimal) int8 {
	switch {
	case !d.ambiguous:
		return int8(max(min(d.exponent, maxScale), lowestExponent))
	case d.mark == '.':
		return pointOrThousands
	}
	return commaOrThousands
}

// unpackExponent undoes packExponent once the decimal mark is known.
func unpackExponent(packed int8, mark byte) int {
	switch {
	case packed < commaOrThousands:
		return int(packed)
	case packed == pointOrThousands && mark == '.', packed == commaOrThousands && mark == ',':
		return -3
	}
	return 0
}

// align turns each number's own digits and exponent into the column's scale.
func (c *NumberColumn) align(exponents []int8, mark byte) {
	wanted := 0      // the fewest places that hold every number exactly
	fits := maxScale // the most places at which none overflows
	for i, digits := range c.Values {
		exponent := unpackExponent(exponents[i], mark)
		for exponent < 0 && digits%10 == 0 {
			digits /= 10
			exponent++
		}
		c.Values[i], exponents[i] = digits, int8(exponent)

		wanted = max(wanted, -exponent)
		for ; fits > 0; fits-- {
			if _, ok := shift(digits, exponent+fits); ok {
				break
			}
		}
	}

	c.Scale = min(wanted, fits)
	c.Rounded = c.Rounded || wanted > fits
	for i, digits := range c.Values {
		c.Values[i], _ = shift(digits, int(exponents[i])+c.Scale)
	}
	if len(c.Values) > 0 {
		c.Min, c.Max = slices.Min(c.Values), slices.Max(c.Values)
	}
}
