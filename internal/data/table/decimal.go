package table

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
)

var (
	errMissing   = errors.New("has no value")
	errNotNumber = errors.New("is not a number")
	errTooLarge  = errors.New("is too large: the limit is about 9.2e18")
)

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
	typography = strings.NewReplacer("\u2212", "-", "\u00a0", " ", "\u202f", " ", "\u2009", " ", "'", " ", "\u2019", " ")
)

func parseNumber(cell string) (decimal, error) {
	if d, ok := parsePlain(cell); ok {
		return d, nil
	}
	s := strings.TrimSpace(cell)
	if slices.ContainsFunc(missing, func(word string) bool { return strings.EqualFold(s, word) }) {
		return decimal{}, errMissing
	}
	s, negative := strings.CutPrefix(typography.Replace(s), "-")
	if !negative {
		s = strings.TrimPrefix(s, "+")
	}
	var d decimal
	e := strings.IndexAny(s, "eE")
	if e >= 0 {
		exponent, err := strconv.ParseInt(s[e+1:], 10, 16)
		if err != nil {
			return d, errNotNumber
		}
		s, d.exponent = s[:e], int(exponent)
	}
	whole, fraction := s, ""
	if last := strings.LastIndexAny(s, ".,"); last >= 0 {
		if d.mark = s[last]; strings.IndexByte(s, d.mark) < last { // as in 1,234,567
			d.mark = otherMark(d.mark)
		} else {
			whole, fraction = s[:last], s[last+1:]
			d.ambiguous = e < 0 && couldBeThousands(whole, fraction)
		}
	}
	if i := strings.IndexAny(whole, "., "); i >= 0 {
		groups := strings.Split(whole, whole[i:i+1])
		if whole[i] == d.mark || slices.ContainsFunc(groups[1:], func(g string) bool { return !couldBeThousands(groups[0], g) }) {
			return d, errNotNumber
		}
		whole = strings.Join(groups, "")
	}
	digits := whole + fraction
	if digits == "" || strings.ContainsFunc(digits, func(r rune) bool { return r < '0' || r > '9' }) {
		return d, errNotNumber
	}
	d.exponent -= len(fraction)
	digits = strings.TrimLeft(digits, "0")
	var err error
	if d.digits, err = strconv.ParseInt("0"+digits[:min(len(digits), 20)], 10, 64); err != nil {
		const kept = 18
		d.digits, _ = strconv.ParseInt(digits[:kept], 10, 64)
		d.exponent += len(digits) - kept
		d.rounded = strings.Trim(digits[kept:], "0") != ""
	}
	if _, ok := shift(d.digits, d.exponent); !ok || d.rounded && d.exponent > 0 {
		return d, errTooLarge
	}
	if negative {
		d.digits = -d.digits
	}
	return d, nil
}

// parsePlain is the fast path, for short cells such as -12.5.
func parsePlain(cell string) (d decimal, ok bool) {
	s, negative := strings.CutPrefix(cell, "-")
	if len(s) == 0 || len(s) > 18 {
		return d, false
	}
	for i := range len(s) {
		if c := s[i]; c-'0' <= 9 {
			d.digits = 10*d.digits + int64(c-'0')
		} else if (c == '.' || c == ',') && d.mark == 0 && len(s) > 1 {
			d.mark, d.exponent, d.ambiguous = c, i+1-len(s), couldBeThousands(s[:i], s[i+1:])
		} else {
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

func otherMark(mark byte) byte { return '.' + ',' - mark }

const maxScale = 18

var powers = func() (p [maxScale + 1]int64) {
	for i, n := 0, int64(1); i < len(p); i, n = i+1, 10*n {
		p[i] = n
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
