package syntax

import (
	"regexp"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/argos/argos/internal/base/dates"
)

const clockPattern = `(?:[Tt ]\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?:[Zz]|[+-]\d\d:\d\d)?)?`

var (
	// Word processors curl the quotes.
	textToken = regexp.MustCompile(`^(?:"(?:[^"]|"")*"|'(?:[^']|'')*'|“[^”]*”|‘[^’]*’)`)
	// sureDate is a date wherever it stands: it has a year of our time, or a leading zero.
	sureDate = regexp.MustCompile(`^(?:(?:19|20)\d\d-1[0-2]-[0-3]\d|\d{4}-(?:0\d-[0-3]|1[0-2]-0)\d)` +
		clockPattern + `\b`)
	// looseDate is any other spelling of one. It could be arithmetic too, so it counts
	// only where no other arithmetic touches it. It has one separator, unlike 0.05/12.
	looseDate = regexp.MustCompile(`^(?:\d{4}-1[0-2]-[1-3]\d|` +
		datesWith(`-`) + `|` + datesWith(`/`) + `|` + datesWith(`\.`) + `|` +
		`(?:19|20)\d\d[-/]0\d|0\d[-/](?:19|20)\d\d)` + clockPattern + `\b`)
)

// datesWith matches three numbers with a separator, of which one is a year or has a leading zero.
func datesWith(separator string) string {
	const pattern = `(?:19|20)\d\d_\d\d?_\d\d?|\d\d?_\d\d?_(?:19|20)\d\d|` +
		`0\d_\d\d?_\d\d|\d\d?_0\d_\d\d|\d\d?_\d\d?_0\d`
	return strings.ReplaceAll(pattern, "_", separator)
}

// dateAt returns the date that text starts with, or "". before has the tokens before it.
func dateAt(text string, before []token) string {
	if date := sureDate.FindString(text); date != "" && !strings.HasPrefix(text[len(date):], ".") {
		return date
	}
	date := looseDate.FindString(text)
	if date == "" || touchesArithmetic(before, text[len(date):]) {
		return ""
	}
	return date
}

// touchesArithmetic reports whether what lies between some tokens and the text after it is an
// operand of arithmetic, perhaps in brackets of its own.
func touchesArithmetic(before []token, after string) bool {
	var previous string
	if len(before) > 0 && before[len(before)-1].class == symbol {
		previous = before[len(before)-1].text
	}
	after = strings.TrimLeftFunc(after, unicode.IsSpace)
	if previous == "(" && strings.HasPrefix(after, ")") {
		return touchesArithmetic(before[:len(before)-1], after[1:])
	}
	const arithmetic = "+-*/^."
	return startsWithAny(previous, arithmetic) || startsWithAny(after, arithmetic)
}

func startsWithAny(text, characters string) bool { return strings.IndexAny(text, characters) == 0 }

// unquote returns the text that a literal stands for.
func unquote(literal string) string {
	runes := []rune(literal)
	closing := string(runes[len(runes)-1])
	return strings.ReplaceAll(string(runes[1:len(runes)-1]), closing+closing, closing)
}

// CleanText returns text as it is compared: without spaces around it, in Unicode's composed form.
func CleanText(text string) string { return norm.NFC.String(strings.TrimSpace(text)) }

func (p *parser) date() *Expr {
	text := p.tokens[0].text
	if _, err := dates.Parse(text); err != nil {
		p.fail("%.40q looks like a date, but is not a year, month and day such as 2027-03-01; "+
			"if it is arithmetic, put spaces around the signs", text)
	}
	return p.take(Date)
}
