package table

import (
	"errors"
	"io"
	"math"
	"slices"
)

// Numbers are some columns of a table, in fixed point.
type Numbers struct {
	Columns []NumberColumn
	// Lines has the line of the file for each row that was kept.
	Lines []int
	// Skipped lists the rows that lacked a value, by their position among all
	// rows, from 0.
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
	c.Min, c.Max, c.Scale, c.Rounded = low, high, scale, c.Rounded || scale < c.Scale
	return true
}

// A sighting is a cell that a message may need to show.
type sighting struct {
	line int
	cell string
}

// Until the decimal mark is known, an ambiguous cell has one of these exponents.
const (
	pointOrThousands = math.MaxInt8
	commaOrThousands = math.MaxInt8 - 1
	lowestExponent   = -100 // a smaller number rounds to zero all the same
)

// marks gathers what a file's cells say about its decimal mark.
type marks struct{ certain, ambiguous map[byte]sighting }

// Numbers reads the rest of the table, and keeps the given columns, which come
// from [Reader.Columns] or [Reader.Selected]. A row with a missing value in one
// of them is an error, unless skipMissing is set.
func (r *Reader) Numbers(columns []int, skipMissing bool) (*Numbers, error) {
	chosen, err := r.options.decimal()
	if err != nil {
		return nil, err
	}
	n := &Numbers{Columns: make([]NumberColumn, len(columns))}
	exponents, cells := make([][]int8, len(columns)), make([]decimal, len(columns))
	seen := marks{map[byte]sighting{}, map[byte]sighting{}}
	var last decimal
	for {
		row, err := r.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		position, skip := len(n.Lines)+len(n.Skipped), false
		for i, column := range columns {
			d, err := parseNumber(row[column])
			if errors.Is(err, errMissing) && skipMissing {
				skip = true
			} else if errors.Is(err, errMissing) {
				return nil, r.Errorf(r.line, "row %d has no value in column %q; --skip-missing leaves such rows out", position+1, r.Names[column])
			} else if err != nil {
				return nil, r.Errorf(r.line, "%.40q in row %d, column %q, %w", row[column], position+1, r.Names[column], err)
			}
			if d.mark != 0 && (d.mark != last.mark || d.ambiguous != last.ambiguous) {
				seen.add(d, sighting{r.line, row[column]})
				last = d
			}
			cells[i] = d
		}
		if skip {
			n.Skipped = append(n.Skipped, position)
			continue
		}
		n.Lines = append(n.Lines, r.line)
		for i, d := range cells {
			c, exponent := &n.Columns[i], int8(max(min(d.exponent, maxScale), lowestExponent))
			if d.ambiguous && d.mark == '.' {
				exponent = pointOrThousands
			} else if d.ambiguous {
				exponent = commaOrThousands
			}
			c.Values, c.Rounded = append(c.Values, d.digits), c.Rounded || d.rounded
			exponents[i] = append(exponents[i], exponent)
		}
	}
	mark, err := r.decimalMark(seen, chosen)
	if err != nil {
		return nil, err
	}
	for i, column := range columns {
		c := &n.Columns[i]
		c.Name = r.Names[column]
		c.align(exponents[i], mark)
		if r.EndsInTotal() && endsInSum(c.Values) && n.Lines[len(n.Lines)-1] == r.line {
			return nil, r.Errorf(r.line, "the last row is the total of those above it, and would count twice: remove it")
		}
	}
	// Blank lines are ignored, but here a spreadsheet may have meant empty cells.
	if last := len(n.Lines) - 1; len(r.Names) == 1 && last > 0 && n.Lines[last]-n.Lines[0] > last+len(n.Skipped) {
		r.Warnf(n.Lines[0], "blank lines after this one are left out, not counted as rows; write NA for a missing value")
	}
	if r.EndsInTotal() {
		r.Warnf(r.line, "the last row is labelled as a total, but is read as data")
	}
	return n, nil
}

func (m marks) add(d decimal, s sighting) {
	first := m.certain
	if d.ambiguous {
		first = m.ambiguous
	}
	if _, ok := first[d.mark]; !ok {
		first[d.mark] = s
	}
}

func (r *Reader) decimalMark(m marks, chosen byte) (byte, error) {
	point, hasPoint := m.certain['.']
	comma, hasComma := m.certain[',']
	const advice = "use --decimal point or --decimal comma"
	switch against, ok := m.certain[otherMark(chosen)]; {
	case chosen != 0 && ok:
		return 0, r.Errorf(against.line, "%.40q is not a number with the decimal mark %q", against.cell, chosen)
	case chosen != 0:
		return chosen, nil
	case hasPoint && hasComma:
		return 0, r.Errorf(comma.line, "%.40q needs a decimal comma, but %.40q on line %d needs a decimal point", comma.cell, point.cell, point.line)
	case hasPoint:
		return '.', nil
	case hasComma && r.delimiter != 0:
		return ',', nil
	case hasComma:
		return 0, r.Errorf(comma.line, "%.40q has a decimal comma, which JSON does not: use --decimal comma if every number is written so", comma.cell)
	}
	if s, ok := m.ambiguous[',']; ok {
		return 0, r.Errorf(s.line, "the comma in %q may mark decimals or thousands: %s", s.cell, advice)
	}
	// Semicolons come from places that write decimal commas.
	if s, ok := m.ambiguous['.']; ok && r.delimiter == ';' {
		return 0, r.Errorf(s.line, "the point in %q may mark decimals or thousands: %s", s.cell, advice)
	} else if ok && r.delimiter != ',' && r.delimiter != 0 {
		r.Warnf(s.line, "the point in %q is read as a decimal point; if it marks thousands, use --decimal comma", s.cell)
	}
	return '.', nil
}

// align turns each number's own digits and exponent into the column's scale.
func (c *NumberColumn) align(exponents []int8, mark byte) {
	wanted, fits := 0, maxScale
	for i, digits := range c.Values {
		exponent := int(exponents[i])
		if exponent >= commaOrThousands {
			isDecimal := (exponent == pointOrThousands) == (mark == '.')
			if exponent = 0; isDecimal {
				exponent = -3
			}
		}
		for ; exponent < 0 && digits%10 == 0; exponent++ {
			digits /= 10
		}
		c.Values[i], exponents[i], wanted = digits, int8(exponent), max(wanted, -exponent)
		for ; fits > 0; fits-- {
			if _, ok := shift(digits, exponent+fits); ok {
				break
			}
		}
	}
	c.Scale, c.Rounded = min(wanted, fits), c.Rounded || wanted > fits
	for i, digits := range c.Values {
		c.Values[i], _ = shift(digits, int(exponents[i])+c.Scale)
	}
	if len(c.Values) > 0 {
		c.Min, c.Max = slices.Min(c.Values), slices.Max(c.Values)
	}
}

func endsInSum(values []int64) bool {
	if len(values) < 3 {
		return false
	}
	var sum int64
	for _, n := range values[:len(values)-1] {
		sum += n
	}
	return sum == values[len(values)-1]
}
