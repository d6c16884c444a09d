package table

import (
	"cmp"
	"errors"
)

// An example is a cell that a message may need to show. Its zero value is none.
type example struct {
	found bool
	line  int
	cell  string
}

// A markUse has the first cell that needs a mark to be the decimal mark, and the
// first in which it may separate thousands instead.
type markUse struct{ certain, ambiguous example }

// marks gathers what some cells say about the decimal mark.
type marks struct {
	point, comma markUse
	// hasText says that a cell is not a number, so the others are no evidence.
	hasText bool
}

// observe parses a cell, and notes what it says.
func (m *marks) observe(cell string, line int) (decimal, error) {
	d, err := parseNumber(cell)
	if err != nil && !errors.Is(err, ErrMissing) {
		m.hasText = true
	}
	if d.mark == 0 {
		return d, err
	}
	use := m.of(d.mark)
	first := &use.certain
	if d.ambiguous {
		first = &use.ambiguous
	}
	if !first.found {
		*first = example{found: true, line: line, cell: cell}
	}
	return d, err
}

func (m *marks) of(mark byte) *markUse {
	if mark == '.' {
		return &m.point
	}
	return &m.comma
}

func (m *marks) merge(other marks) {
	m.point.merge(other.point)
	m.comma.merge(other.comma)
}

func (u *markUse) merge(other markUse) {
	u.certain = cmp.Or(u.certain, other.certain)
	u.ambiguous = cmp.Or(u.ambiguous, other.ambiguous)
}

func (m *marks) conflict() bool { return m.point.certain.found && m.comma.certain.found }

// needed returns the mark that some cell needs, or zero.
func (m *marks) needed() byte {
	switch {
	case m.point.certain.found:
		return '.'
	case m.comma.certain.found:
		return ','
	}
	return 0
}

// decimalMark settles the file's decimal mark from the marks of all its columns,
// so that no cell's value depends on which are used. chosen is the options', or zero.
func (r *Reader) decimalMark(columns []marks, used []int, chosen byte) (byte, error) {
	inUse, inFile := mergeMarks(columns, used)

	point, comma := inUse.point.certain, inUse.comma.certain
	switch {
	case chosen != 0:
		if against := inUse.of(otherMark(chosen)).certain; against.found {
			return 0, r.Errorf(against.line, "%.40q is not a number with the decimal mark %q", against.cell, chosen)
		}
		return chosen, nil
	case inUse.conflict():
		return 0, r.Errorf(comma.line, "%.40q needs a decimal comma, but %.40q on line %d needs a decimal point",
			comma.cell, point.cell, point.line)
	case r.delimiter == 0 && comma.found:
		return 0, r.Errorf(comma.line, "%.40q %w", comma.cell, ErrNativeComma)
	case r.options.Rows != nil:
		return '.', nil
	case r.IsWorkbook():
		return '.', r.checkTypedNumbers(used)
	case r.delimiter == 0 && inFile.point.certain.found:
		return '.', nil
	case inFile.conflict():
		return cmp.Or(inUse.needed(), '.'), r.checkSelfEvident(columns, used, inFile)
	case r.delimiter != 0 && inFile.needed() != 0:
		r.warnOfBorrowedComma(inUse, inFile)
		return inFile.needed(), nil
	}
	return '.', r.checkAssumedPoint(inUse)
}

// mergeMarks returns the marks of the columns in use, and of all that hold only numbers.
func mergeMarks(columns []marks, used []int) (inUse, inFile marks) {
	for _, column := range used {
		inUse.merge(columns[column])
	}
	for _, m := range columns {
		if !m.hasText {
			inFile.merge(m)
		}
	}
	return inUse, inFile
}

// warnOfBorrowedComma speaks up when only an unused column makes 1.500 a whole
// number. That column's "1,2" may be a list.
func (r *Reader) warnOfBorrowedComma(inUse, inFile marks) {
	point, comma := inUse.point.ambiguous, inFile.comma.certain
	if point.found && comma.found && inUse.needed() == 0 {
		r.Warnf(point.line, "the point in %q %w, since %.40q on line %d has a decimal comma",
			point.cell, ErrBorrowedComma, comma.cell, comma.line)
	}
}

// checkSelfEvident is for a file whose columns disagree about the mark. Only a
// cell of its own column can then say how to read one such as 1.234.
func (r *Reader) checkSelfEvident(columns []marks, used []int, inFile marks) error {
	for _, column := range used {
		m := columns[column]
		if e := cmp.Or(m.point.ambiguous, m.comma.ambiguous); e.found && m.needed() == 0 {
			return r.Errorf(e.line, "the sign in %q %w, since the file holds both %.40q and %.40q",
				e.cell, ErrAmbiguousMark, inFile.point.certain.cell, inFile.comma.certain.cell)
		}
	}
	return nil
}

// checkAssumedPoint decides whether a file in which no cell settles the mark may
// be read with decimal points.
func (r *Reader) checkAssumedPoint(m marks) error {
	if comma := m.comma.ambiguous; comma.found {
		return r.Errorf(comma.line, "the comma in %q %w", comma.cell, ErrAmbiguousMark)
	}
	point := m.point.ambiguous
	if !point.found {
		return nil
	}
	switch r.delimiter {
	case ',', 0:
	case ';': // semicolons come from places that write decimal commas
		return r.Errorf(point.line, "the point in %q %w", point.cell, ErrAmbiguousMark)
	default:
		r.Warnf(point.line, "the point in %q %w", point.cell, ErrGuessedPoint)
	}
	return nil
}
