package table

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
)

var errTooLarge = errors.New("is too large: the limit is about 9.2e18")

// A decimal is digits × 10^exponent, as one cell wrote it.
type decimal struct {
	digits   int64
	exponent int
	// mark is the decimal mark that the cell shows to be in use, if any.
	mark byte
	// ambiguous says that mark may separate thousands instead, as in 1,234.
	ambiguous bool
	rounded   bool
}

var (
	missing = []string{"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "-", `\n`}
	// Spaces and apostrophes can only separate thousands.
	typography = strings.NewReplacer(
		"\u2212", "-",
		"\u00a0", " ", "\u202f", " ", "\u2009", " ",
		"'", " ", "\u2019", " ",
	)
)

func isMissing(cell string) bool {
	return slices.ContainsFunc(missing, func(word string) bool { return strings.EqualFold(cell, word) })
}

func parseNumber(cell string) (decimal, error) {
	if d, ok := parsePlain(cell); ok {
		return d, nil
	}
	s := strings.TrimSpace(cell)
	if isMissing(s) {
		return decimal{}, ErrMissing
	}

	s, negative := strings.CutPrefix(typography.Replace(s), "-")
	if !negative {
		s = strings.TrimPrefix(s, "+")
	}
	d, err := parseUnsigned(s)
	if negative {
		d.digits = -d.digits
	}
	return d, err
}

func parseUnsigned(s string) (decimal, error) {
	var d decimal
	e := strings.IndexAny(s, "eE")
	if e >= 0 {
		exponent, err := strconv.ParseInt(s[e+1:], 10, 16)
		if err != nil {
			return decimal{}, ErrNotNumber
		}
		d.exponent = int(exponent)
		s = s[:e]
	}

	whole, fraction, mark := cutFraction(s)
	d.mark = mark
	d.ambiguous = e < 0 && couldBeThousands(whole, fraction)
	d.exponent -= len(fraction)

	whole, ok := joinThousands(whole, mark)
	digits := whole + fraction
	if !ok || digits == "" || strings.ContainsFunc(digits, func(r rune) bool { return r < '0' || r > '9' }) {
		return decimal{}, ErrNotNumber
	}
	d.setDigits(digits)
	if _, fits := shift(d.digits, d.exponent); !fits || d.rounded && d.exponent > 0 {
		return decimal{}, errTooLarge
	}
	return d, nil
}

// cutFraction cuts s at its decimal mark. The mark is zero if s shows none.
func cutFraction(s string) (whole, fraction string, mark byte) {
	last := strings.LastIndexAny(s, ".,")
	if last < 0 {
		return s, "", 0
	}
	if strings.IndexByte(s, s[last]) < last { // a mark that repeats, as in 1,234,567, separates thousands
		return s, "", otherMark(s[last])
	}
	return s[:last], s[last+1:], s[last]
}

// joinThousands drops the separators from a whole number, if they are in place
// and are not the decimal mark.
func joinThousands(whole string, mark byte) (digits string, ok bool) {
	i := strings.IndexAny(whole, "., ")
	if i < 0 {
		return whole, true
	}
	if whole[i] == mark {
		return "", false
	}
	groups := strings.Split(whole, whole[i:i+1])
	for _, group := range groups[1:] {
		if !couldBeThousands(groups[0], group) {
			return "", false
		}
	}
	return strings.Join(groups, ""), true
}

// setDigits keeps all the digits if they fit in 64 bits, and else the first 18.
func (d *decimal) setDigits(digits string) {
	const (
		tooMany = 20 // so many digits never fit
		kept    = 18 // so many always do
	)
	digits = strings.TrimLeft(digits, "0")
	if n, err := strconv.ParseInt("0"+digits[:min(len(digits), tooMany)], 10, 64); err == nil {
		d.digits = n
		return
	}
	d.digits, _ = strconv.ParseInt(digits[:kept], 10, 64)
	d.exponent += len(digits) - kept
	d.rounded = strings.Trim(digits[kept:], "0") != ""
}

// parsePlain is the fast path, for short cells such as -12.5.
func parsePlain(cell string) (d decimal, ok bool) {
	s, negative := strings.CutPrefix(cell, "-")
	if len(s) == 0 || len(s) > 18 {
		return d, false
	}
	for i := range len(s) {
		switch c := s[i]; {
		case '0' <= c && c <= '9':
			d.digits = 10*d.digits + int64(c-'0')
		case (c == '.' || c == ',') && d.mark == 0 && len(s) > 1:
			d.mark = c
			d.exponent = i + 1 - len(s)
			d.ambiguous = couldBeThousands(s[:i], s[i+1:])
		default:
			return d, false
		}
	}
	if negative {
		d.digits = -d.digits
	}
	return d, true
}

func couldBeThousands(first, group string) bool {
	return len(group) == 3 && len(first) >= 1 && len(first) <= 3 && first[0] != '0'
}

func otherMark(mark byte) byte {
	if mark == '.' {
		return ','
	}
	return '.'
}

const maxScale = 18

// powers[i] is 10^i.
var powers = func() (p [maxScale + 1]int64) {
	p[0] = 1
	for i := 1; i < len(p); i++ {
		p[i] = 10 * p[i-1]
	}
	return p
}()

// shift returns n × 10^places, rounding halves away from zero, unless it overflows.
func shift(n int64, places int) (result int64, ok bool) {
	switch {
	case n == 0 || places == 0:
		return n, true
	case places < -maxScale-1:
		return 0, true
	case places < 0:
		n /= powers[-places-1]
		return n/10 + n%10/5, true
	case places > maxScale || max(n, -n) > math.MaxInt64/powers[places]:
		return 0, false
	}
	return n * powers[places], true
}
