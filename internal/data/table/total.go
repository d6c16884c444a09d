package table

import (
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A row that equals the total of the others would count twice, so it gets a note.
// Where chance meets that all the time, as in 1, 2, 3, its label must also set it apart.

var englishTotal = regexp.MustCompile(`(?i)^\s*(grand )?(totals?|sum):?\s*$`)

// totalWords are what spreadsheets and people call a total, in lower case.
var totalWords = func() map[string]bool {
	words := make(map[string]bool)
	for word := range strings.FieldsSeq(`
		total totals subtotal sum all overall combined altogether tot ttl σ
		summe gesamt gesamtsumme gesamtergebnis insgesamt zwischensumme ergebnis totaal eindtotaal som
		totaux somme ensemble totale totali somma totales suma totais soma summa totalt ialt alt samlet
		yhteensä kokku kopā viso razem ogółem łącznie celkem součet spolu összesen ukupno skupaj
		toplam jumlah tổng jumla kabuuan σύνολο итого итог всего сумма разом всього усього общо укупно
		المجموع الإجمالي مجموع إجمالي جمع סה סך סכום कुल योग মোট รวม
		合計 合计 総計 总计 總計 小計 小计 計 总和 共计 합계 총계 소계 계`) {
		words[word] = true
	}
	return words
}()

// A label is what a row's first cells, other than its numbers, say about it.
type label struct {
	blank     bool // the first of them is
	saysTotal bool
	length    uint8 // of the first
}

const (
	labelCells   = 3
	longestLabel = 80
)

func labelOf(row []string, columns []int) label {
	if len(columns) == 0 {
		return label{}
	}
	first := strings.TrimSpace(row[columns[0]])
	l := label{blank: first == "", length: uint8(min(utf8.RuneCountInString(first), longestLabel))}
	for _, column := range columns[:min(len(columns), labelCells)] {
		l.saysTotal = l.saysTotal || hasTotalWord(row[column])
	}
	return l
}

func hasTotalWord(cell string) bool {
	if len(cell) > longestLabel {
		return false
	}
	isBreak := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsMark(r) }
	for word := range strings.FieldsFuncSeq(strings.ToLower(cell), isBreak) {
		if totalWords[word] {
			return true
		}
	}
	return false
}

// WarnOfTotal warns if the last row read is labelled as a total.
func (r *Reader) WarnOfTotal() {
	if englishTotal.MatchString(r.lastLabel) {
		r.Warnf(r.line, "the last row is labelled as a total, but is read as data")
	}
}

// A candidate is a row that equals the others' total in some columns.
type candidate struct {
	column  string // the first of those
	addends int    // the most rows that add up to it in one of them
	telling bool   // chance does not explain it in one of them
}

// checkTotals warns of rows that seem to be totals. It refuses a last row that
// both is one and says so.
func (c *collector) checkTotals(mark byte) error {
	r := c.r
	lines := c.result.Lines
	candidates := make(map[int]*candidate)
	for i := range c.numbers {
		c.numbers[i].findTotals(mark, candidates)
	}

	for _, row := range slices.Sorted(maps.Keys(candidates)) {
		if lines[row] == r.line && englishTotal.MatchString(r.lastLabel) {
			return r.Errorf(r.line, "the last row is the total of those above it, and would count twice: remove it")
		}
		if c.isTotal(row, candidates[row]) {
			r.Warnf(lines[row], "%w of the others in column %q, but is read as data; if it is a total, remove it",
				ErrTotalRow, candidates[row].column)
			return nil
		}
	}
	if !c.warnOfSubtotal() {
		r.WarnOfTotal()
	}
	return nil
}

// findTotals adds each row that holds half of the column's sum.
func (c *numberCells) findTotals(mark byte, candidates map[int]*candidate) {
	var (
		sum, magnitude float64
		step           int64 // divides every value
		addends        = len(c.leftOut) - 1
	)
	for _, n := range c.Values {
		sum += float64(n)
		magnitude += math.Abs(float64(n))
		step = gcd(step, max(n, -n))
		if n != 0 {
			addends++
		}
	}
	for _, d := range c.leftOut {
		sum += float64(d.digits) * math.Pow10(unpackExponent(packExponent(d), mark)+c.Scale)
	}

	for row, n := range c.Values {
		if n == 0 || len(c.Values)+len(c.leftOut) < 3 || !nearlyEqual(2*float64(n), sum, magnitude) {
			continue
		}
		if candidates[row] == nil {
			candidates[row] = &candidate{column: c.Name}
		}
		candidates[row].telling = candidates[row].telling || !c.meetsByChance(n, step)
		candidates[row].addends = max(candidates[row].addends, addends)
	}
}

// meetsByChance reports whether n is too small for its being the others' total to mean
// anything. With both signs the sum may be small, and each row has its chance to meet it.
func (c *numberCells) meetsByChance(n, step int64) bool {
	size := max(n, -n)
	if c.Min < 0 && c.Max > 0 {
		return size/step < int64(len(c.Values))
	}
	return size <= 3
}

// nearlyEqual allows for a spreadsheet that added in floating point.
func nearlyEqual(a, b, magnitude float64) bool { return math.Abs(a-b) <= magnitude*1e-13 }

func gcd(a, b int64) int64 {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

func (c *collector) isTotal(row int, found *candidate) bool {
	if c.labels[row].saysTotal {
		return true
	}
	return found.addends >= 2 && (found.telling || c.standsOut(row))
}

// standsOut reports whether a row alone has no label, or one far longer than the rest.
func (c *collector) standsOut(row int) bool {
	own := c.labels[row]
	for i, other := range c.labels {
		unlike := own.blank && !other.blank || own.length > 0 && own.length >= 3*other.length
		if i != row && !unlike {
			return false
		}
	}
	return true
}

// warnOfSubtotal looks for a row that is called a total, and adds up the rows
// since the last that was. It reports whether there is one.
func (c *collector) warnOfSubtotal() bool {
	for _, column := range c.numbers {
		var sum float64
		var addends int
		for row, n := range column.Values {
			if !c.labels[row].saysTotal {
				sum += float64(n)
				addends++
				continue
			}
			if addends >= 2 && n != 0 && nearlyEqual(float64(n), sum, math.Abs(sum)) {
				c.r.Warnf(c.result.Lines[row], "%w of the %d above it in column %q, "+
					"but is read as data; if it is a total, remove it and any like it",
					ErrTotalRow, addends, column.Name)
				return true
			}
			sum, addends = 0, 0
		}
	}
	return false
}
