package table

// An example is a cell that a message may need to show.
type example struct {
	line int
	cell string
}

// marks gathers what a file's cells say about its decimal mark. For each mark it
// keeps the first cell that needs it, and the first in which it may separate
// thousands instead.
type marks struct {
	certain, ambiguous map[byte]example
	last               decimal // the last that was added, to spare most cells the maps
}

func newMarks() marks {
	return marks{certain: make(map[byte]example), ambiguous: make(map[byte]example)}
}

// isNews reports whether d may say something that m does not hold yet.
func (m *marks) isNews(d decimal) bool {
	return d.mark != 0 && (d.mark != m.last.mark || d.ambiguous != m.last.ambiguous)
}

func (m *marks) add(d decimal, e example) {
	m.last = d
	first := m.certain
	if d.ambiguous {
		first = m.ambiguous
	}
	if _, ok := first[d.mark]; !ok {
		first[d.mark] = e
	}
}

// decimalMark settles the file's decimal mark. chosen is the options', or zero.
func (r *Reader) decimalMark(m marks, chosen byte) (byte, error) {
	if chosen != 0 {
		if against, ok := m.certain[otherMark(chosen)]; ok {
			return 0, r.Errorf(against.line, "%.40q is not a number with the decimal mark %q", against.cell, chosen)
		}
		return chosen, nil
	}

	point, hasPoint := m.certain['.']
	comma, hasComma := m.certain[',']
	switch {
	case hasPoint && hasComma:
		return 0, r.Errorf(comma.line, "%.40q needs a decimal comma, but %.40q on line %d needs a decimal point",
			comma.cell, point.cell, point.line)
	case hasPoint:
		return '.', nil
	case hasComma && r.delimiter != 0:
		return ',', nil
	case hasComma:
		return 0, r.Errorf(comma.line, "%.40q %w", comma.cell, ErrJSONComma)
	}
	return '.', r.checkAssumedPoint(m)
}

// checkAssumedPoint decides whether a file in which no cell settles the mark may
// be read with decimal points.
func (r *Reader) checkAssumedPoint(m marks) error {
	if comma, ok := m.ambiguous[',']; ok {
		return r.Errorf(comma.line, "the comma in %q %w", comma.cell, ErrAmbiguousMark)
	}
	point, ok := m.ambiguous['.']
	if !ok {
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
