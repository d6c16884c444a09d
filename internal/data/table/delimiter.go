package table

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"regexp"
	"unicode/utf8"
)

const sampleRows = 100

// A sampleRow is one of the first rows of a CSV file.
type sampleRow struct {
	line  int
	cells []string
}

var (
	// Excel reads a first line such as "sep=;" as the delimiter.
	excelHint  = regexp.MustCompile(`^"?sep=(.)"?\r?\n`)
	quotedCell = regexp.MustCompile(`"[^"]*"`)
)

// chooseDelimiter follows the file's hint, or else the options, or else the rows.
func (r *Reader) chooseDelimiter() error {
	delimiter, err := r.options.delimiter()
	if err != nil {
		return err
	}
	if hint := excelHint.FindSubmatch(r.Sample); hint != nil {
		delimiter, _ = utf8.DecodeRune(hint[1])
		if _, err := r.RawLine(); err != nil {
			return err
		}
		r.Sample = r.Sample[len(hint[0]):]
	}
	if delimiter == 0 {
		delimiter = r.findDelimiter()
	}
	r.delimiter = delimiter
	return nil
}

// sampleWith returns the first rows that are not blank. A row with stray
// quotes has no cells.
func (r *Reader) sampleWith(delimiter rune) []sampleRow {
	records := csv.NewReader(withStrictQuotes(bufio.NewReaderSize(bytes.NewReader(r.Sample), lookahead), delimiter))
	records.Comma = delimiter
	records.FieldsPerRecord = -1
	records.TrimLeadingSpace = delimiter != '\t'

	var rows []sampleRow
	for tries := 0; len(rows) < sampleRows && tries < 10*sampleRows; tries++ {
		cells, err := records.Read()
		if parse, ok := errors.AsType[*csv.ParseError](err); ok {
			rows = append(rows, sampleRow{line: r.line + parse.StartLine})
			continue
		}
		if err != nil {
			break
		}
		if filled(cells) > 0 {
			line, _ := records.FieldPos(0)
			rows = append(rows, sampleRow{line: r.line + line, cells: cells})
		}
	}
	return rows
}

// findDelimiter picks the delimiter under which most rows have the same number
// of cells. A comma loses ties, since it is the likeliest to be part of a value.
func (r *Reader) findDelimiter() rune {
	var (
		best      = ','
		bestScore float64
		firstRow  sampleRow // as best parts it
		rival     rune      // another delimiter with the best score
	)
	for _, delimiter := range "\t;|," {
		rows := r.sampleWith(delimiter)
		switch score := regularity(rows); {
		case score < 0.5:
		case score > bestScore:
			best, bestScore = delimiter, score
			firstRow = rows[0]
			rival = 0
		case score == bestScore:
			rival = delimiter
		}
	}
	// Decimal commas explain a tie, and so do tabs, which values seldom hold.
	if rival != 0 && best != '\t' && !allNumbers(firstRow.cells) {
		r.Warnf(firstRow.line, "%w %q, though %q fits too", ErrGuessedDelimiter, best, rival)
	}
	return best
}

// regularity scores each width above 1 by the share of rows that have it, plus
// one half if the first row does. It returns the highest score.
func regularity(rows []sampleRow) float64 {
	widths := make(map[int]int)
	for _, row := range rows {
		widths[len(row.cells)]++
	}
	var highest float64
	for width, count := range widths {
		score := float64(count) / float64(len(rows))
		if width == len(rows[0].cells) {
			score += 0.5
		}
		if width > 1 {
			highest = max(highest, score)
		}
	}
	return highest
}

// padded reports whether every delimiter of the first row is followed by a
// space. Otherwise spaces belong to the cells.
func (r *Reader) padded() bool {
	switch r.delimiter {
	case ' ':
		return true
	case '\t':
		return false
	}
	delimiter := string(r.delimiter)
	line, _, _ := bytes.Cut(bytes.TrimSpace(r.Sample), []byte("\n"))
	line = bytes.TrimRight(line, "\r "+delimiter)
	line = quotedCell.ReplaceAll(line, []byte("x"))
	n := bytes.Count(line, []byte(delimiter))
	return n > 0 && n == bytes.Count(line, []byte(delimiter+" "))
}
