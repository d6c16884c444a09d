// Package safetext keeps text from files and servers from acting on whatever
// shows it. Pass such text through [Line] or [Lines] before printing it, and
// through [Cell] if a spreadsheet may open the output.
package safetext

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Line returns s for one line of a terminal. Control characters, direction
// overrides and invalid UTF-8 become Go escapes; all else is unchanged.
func Line(s string) string { return escape(s, "") }

// Lines is [Line], but keeps newlines and tabs.
func Lines(s string) string { return escape(s, "\n\t") }

// A spreadsheet evaluates a cell that starts like a formula. Signed numbers, phone
// numbers and a lone dash can call nothing.
var (
	formula  = regexp.MustCompile(`^[\s\p{Zs}]*[-=+@＝＋－＠]`)
	harmless = regexp.MustCompile(`^\s*[-+][-0-9 .,()]*([eE][-+]?[0-9]+)?$`)
)

// Cell returns s for a cell of CSV or TSV: with a ' in front, if a spreadsheet
// would take it for a formula.
func Cell(s string) string {
	if formula.MatchString(s) && !harmless.MatchString(s) {
		return "'" + s
	}
	return s
}

// BareCell is [Cell] for output that puts no quotes around its cells. A spreadsheet
// drops those that the text itself starts with, and so would find "=1+1" a formula.
func BareCell(s string) string {
	if unquoted := strings.TrimLeft(s, `" `); Cell(unquoted) != unquoted {
		return "'" + s
	}
	return s
}

func escape(s, keep string) string {
	var b strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		invalid := r == utf8.RuneError && size == 1
		control := unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
		if invalid || control && !strings.ContainsRune(keep, r) {
			quoted := strconv.QuoteToASCII(s[:size])
			b.WriteString(quoted[1 : len(quoted)-1])
		} else {
			b.WriteString(s[:size])
		}
		s = s[size:]
	}
	return b.String()
}
