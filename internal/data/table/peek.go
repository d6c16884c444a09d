package table

import (
	"slices"

	"github.com/argos/argos/internal/base/dates"
)

// peekRows is how far [Reader.Guess] reads ahead.
const peekRows = 1000

// Guess says what some columns hold, from their first rows, which are still to be read
// afterwards. One number makes a column numbers, and else one date makes it dates, so that
// a slip in a cell is reported and does not turn the column into text.
func (r *Reader) Guess(columns []int) (choice Choice) {
	if len(columns) == 0 {
		return choice
	}
	rows := r.Peek()
	for _, column := range columns {
		var hasNumber, hasDate, hasValue bool
		for _, row := range rows {
			_, err := parseNumber(row[column])
			hasNumber = hasNumber || err == nil
			hasDate = hasDate || isDate(row[column])
			hasValue = hasValue || !isMissing(row[column])
		}
		switch {
		case hasNumber || !hasValue:
			choice.Numbers = append(choice.Numbers, column)
		case hasDate:
			choice.Dates = append(choice.Dates, column)
		default:
			choice.Texts = append(choice.Texts, column)
		}
	}
	return choice
}

func isDate(cell string) bool {
	_, plain := dates.Parse(cell)
	_, dayFirst := dates.ParseInOrder(cell, dates.DayFirst)
	_, monthFirst := dates.ParseInOrder(cell, dates.MonthFirst)
	return plain == nil || dayFirst == nil || monthFirst == nil
}

// A peeked row is what one call of [Reader.Next] gave, and left in the reader.
type peeked struct {
	cells     []string
	err       error
	line      int
	emptyRows int
}

// Peek returns the next rows, and has the reader give them again.
func (r *Reader) Peek() (rows [][]string) {
	var ahead []peeked
	for len(ahead) < peekRows {
		cells, err := r.Next()
		cells = slices.Clone(cells)
		ahead = append(ahead, peeked{cells, err, r.line, r.emptyRows})
		if err != nil {
			break
		}
		rows = append(rows, cells)
	}

	rest := r.next
	r.next = func() ([]string, error) {
		if len(ahead) == 0 {
			return rest()
		}
		row := ahead[0]
		ahead = ahead[1:]
		r.line = row.line
		r.emptyRows = row.emptyRows
		return row.cells, row.err
	}
	return rows
}
