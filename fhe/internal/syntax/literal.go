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
	// isoDate is a date wherever it stands.
	isoDate = regexp.MustCompile(`^\d{4}-(?:0\d|1[0-2])-[0-3]\d` + clockPattern + `\b`)
	// looseDate is any other spelling of one. It could be arithmetic too, so it counts
	// only where no other arithmetic touches it.
	looseDate = regexp.MustCompile(`^(?:` +
		`(?:19|20)\d\d[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:19|20)\d\d|` +
		`0\d[-/.]\d\d?[-/.]\d\d|\d\d?[-/.]0\d[-/.]\d\d|\d\d?[-/.]\d\d?[-/.]0\d|` +
		`(?:19|20)\d\d[-/]0\d|0\d[-/](?:19|20)\d\d)` + clockPattern + `\b`)
)

// dateAt returns the date that text starts with, or "". before has the tokens before it.
func dateAt(text string, before []token) string {
	if date := isoDate.FindString(text); date != "" && !strings.HasPrefix(text[len(date):], ".") {
		return date
	}
	date := looseDate.FindString(text)
	if date == "" {
		return ""
	}

	var previous string
	if len(before) > 0 && before[len(before)-1].class == symbol {
		previous = before[len(before)-1].text
	}
	next := strings.TrimLeftFunc(text[len(date):], unicode.IsSpace)
	const arithmetic = "+-*/^."
	if startsWithAny(previous, arithmetic) || startsWithAny(next, arithmetic) {
		return ""
	}
	return date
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
