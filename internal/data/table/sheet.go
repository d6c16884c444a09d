package table

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/xuri/excelize/v2"
)

// A sheet is the cells of one of a workbook's sheets, as text.
type sheet struct {
	rows       [][]string // from row 1; each may lack empty cells at its end
	mayBeStale bool       // formulas' saved values may not have been calculated
	// typed has, for each column, the marks of the numbers that are stored as text.
	typed []marks
}

// A cellKind says how a stored value becomes text.
type cellKind uint8

const (
	textCell cellKind = iota
	booleanCell
	numberCell
	dateCell
	clockCell    // a time of day, unless it has a date too
	durationCell // hours, which may be more than 24
)

func (w *workbook) readSheet(name string, o Options) (*sheet, error) {
	mark, err := o.decimal()
	if err != nil {
		return nil, err
	}
	scan, err := w.scan(name)
	if err != nil {
		return nil, err
	}
	rows, err := w.file.Rows(name)
	if err != nil {
		return nil, damaged(err)
	}
	defer rows.Close()

	book := w.file.WorkBook
	recalculate := book.CalcPr != nil && book.CalcPr.FullCalcOnLoad != nil && *book.CalcPr.FullCalcOnLoad
	s := &sheet{mayBeStale: scan.hasFormula && recalculate, typed: make([]marks, scan.width)}
	spell := speller{from1904: book.WorkbookPr != nil && book.WorkbookPr.Date1904, comma: mark == ','}
	for _, kinds := range scan.kinds {
		if !rows.Next() {
			return nil, damaged(errors.New("a sheet ends early"))
		}
		cells, err := rows.Columns(excelize.Options{RawCellValue: true})
		if err != nil {
			return nil, damaged(err)
		}
		for i := range min(len(cells), len(kinds)) {
			cells[i] = spell.text(cells[i], kinds[i])
			if kinds[i] == textCell && len(s.rows) >= o.SkipLines {
				_, _ = s.typed[i].observe(cells[i], len(s.rows)+1) // only its mark matters
			}
		}
		s.rows = append(s.rows, cells[:filled(cells)])
	}
	return s, nil
}

var (
	// formatText is what a number format shows as it is, or says about colour or
	// locale, and its fractions of a second.
	formatText    = regexp.MustCompile(`"[^"]*"|[\\_*].|\[[^\]]*\]|general|s[.,]0+`)
	elapsedFormat = regexp.MustCompile(`\[(h+|m+|s+)\]`)
)

// kindOfStyle tells dates and times from other numbers: only their format does.
func (w *workbook) kindOfStyle(index int) (cellKind, error) {
	styles := w.file.Styles
	if styles == nil || styles.CellXfs == nil || len(styles.CellXfs.Xf) == 0 {
		return numberCell, nil
	}
	if index < 0 || index >= len(styles.CellXfs.Xf) {
		return 0, damaged(errors.New("a cell's style is lost"))
	}
	id := styles.CellXfs.Xf[index].NumFmtID
	if id == nil {
		return numberCell, nil
	}
	if styles.NumFmts != nil {
		for _, custom := range styles.NumFmts.NumFmt {
			if custom.NumFmtID == *id {
				return kindOfFormat(strings.ToLower(custom.FormatCode)), nil
			}
		}
	}
	return kindOfBuiltInFormat(*id), nil
}

func kindOfFormat(code string) cellKind {
	fields := formatText.ReplaceAllString(code, "")
	switch {
	case elapsedFormat.MatchString(code):
		return durationCell
	case strings.ContainsAny(fields, "0#?"): // letters beside digits are a unit, as in 0.00 USD
		return numberCell
	case strings.ContainsAny(fields, "yd"):
		return dateCell
	case strings.ContainsAny(fields, "hs"):
		return clockCell
	case strings.Contains(fields, "m"):
		return dateCell
	}
	return numberCell
}

// kindOfBuiltInFormat follows ECMA-376, part 1, 18.8.30.
func kindOfBuiltInFormat(id int) cellKind {
	switch {
	case id == 46, id == 79:
		return durationCell
	case 14 <= id && id <= 17, id == 22:
		return dateCell
	case 18 <= id && id <= 21, id == 45, id == 47:
		return clockCell
	case 27 <= id && id <= 36, 50 <= id && id <= 58, 71 <= id && id <= 81: // either, by the country
		return clockCell
	}
	return numberCell
}

// A speller writes stored values as a CSV file would best have them.
type speller struct {
	from1904 bool // day 0 is in 1904, not 1900
	comma    bool // the decimal mark that text cells are said to have
}

func (s speller) text(stored string, kind cellKind) string {
	if kind == textCell {
		return stored
	}
	value, err := strconv.ParseFloat(strings.TrimSpace(stored), 64)
	const lastDay = 2958466 // of the year 9999
	switch {
	case err != nil:
		return stored
	case kind == booleanCell:
		return strings.ToUpper(strconv.FormatBool(value != 0))
	case kind == numberCell, !(0 <= value && value < lastDay):
		return s.number(stored, value)
	case kind == durationCell, kind == clockCell && value < 1:
		seconds := int64(math.Round(value * 24 * 60 * 60))
		return fmt.Sprintf("%02d:%02d:%02d", seconds/3600, seconds/60%60, seconds%60)
	}
	return s.date(value)
}

// number gives the fewest digits that mean the stored value: 1.1 is stored as
// 1.1000000000000001. A whole number keeps digits that floating point would lose.
func (s speller) number(stored string, value float64) string {
	if !strings.ContainsAny(stored, ".eE") {
		return stored
	}
	text := strconv.FormatFloat(value, 'f', -1, 64)
	if s.comma {
		return strings.Replace(text, ".", ",", 1)
	}
	return text
}

func (s speller) date(days float64) string {
	epoch := time.Date(1899, time.December, 30, 0, 0, 0, 0, time.UTC)
	switch {
	case s.from1904:
		epoch = time.Date(1904, time.January, 1, 0, 0, 0, 0, time.UTC)
	case days < 60: // the 29th of February 1900, which spreadsheets count, never was
		days++
	}
	t := time.Unix(epoch.Unix()+int64(math.Round(days*24*60*60)), 0).UTC()
	return strings.TrimSuffix(t.Format(time.DateTime), " 00:00:00")
}

// startSheet reads a sheet as a grid whose lines are its rows.
func startSheet(r *Reader) error {
	rows := r.sheet.rows
	r.line = r.options.SkipLines
	if r.line > len(rows) {
		return fmt.Errorf("%w: %s has only %d lines, not %d", ErrSkipLines, r.Name, len(rows), r.line)
	}
	left, right := margins(rows[r.line:])
	r.sheet.typed = padded(r.sheet.typed, right)[left:]
	inside := func(row []string) []string { return row[min(left, len(row)):] }

	for i := r.line; i < len(rows) && len(r.sample) < sampleRows; i++ {
		if len(rows[i]) > 0 {
			r.sample = append(r.sample, sampleRow{line: i + 1, cells: inside(rows[i])})
		}
	}
	var record []string
	return startGrid(r, func() ([]string, error) {
		if r.line == len(rows) {
			return nil, io.EOF
		}
		record = padded(append(record[:0], inside(rows[r.line])...), right-left)
		r.line++
		return record, nil
	})
}

// checkTypedNumbers refuses text such as 1.234 in a workbook. Stored numbers have
// no mark of their own, and so say nothing of the one that somebody typed.
func (r *Reader) checkTypedNumbers(used []int) error {
	for _, column := range used {
		m := r.sheet.typed[column]
		if e := cmp.Or(m.point.ambiguous, m.comma.ambiguous); e.found && m.needed() == 0 {
			return r.Errorf(e.line, "%q is stored as text, and its sign %w", e.cell, ErrAmbiguousMark)
		}
	}
	return nil
}

// margins returns the first column with a value, and the one after the last.
func margins(rows [][]string) (left, right int) {
	left = maxColumns
	for _, row := range rows {
		if first := slices.IndexFunc(row, func(cell string) bool { return !blank(cell) }); first >= 0 {
			left = min(left, first)
			right = max(right, len(row))
		}
	}
	return min(left, right), right
}
