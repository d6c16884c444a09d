package config

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
)

var (
	// octalDigits matches 010, which is eight or ten. 07 is seven either way, and 08 and 01h30m are never octal.
	octalDigits = regexp.MustCompile(`^[+-]?0[0_]*[1-7]_*[0-7][0-7_]*$`)
	// groupedDigits matches 20.000, which is twenty to some and twenty thousand to others.
	groupedDigits = regexp.MustCompile(`(^|[^0-9.])[1-9][0-9]{0,2}\.[0-9]{3}($|[^0-9e])`)
	// humanize drops commas, which would read 1,5GB as 15 GB.
	plainSize = regexp.MustCompile(`^([0-9]+ ?[A-Za-z]*|[0-9.]+ ?[KkMmGgTtPpEe][A-Za-z]*)$`)
)

// CheckNumber refuses a count, a rate, a size or a duration that can be read in two ways.
func CheckNumber(text string) error {
	switch {
	case octalDigits.MatchString(text):
		return fmt.Errorf("%q could be octal or decimal: write it without the leading zero", text)
	case groupedDigits.MatchString(text):
		return fmt.Errorf("the point in %q could mark thousands or a fraction: "+
			"write thousands without a separator, and a fraction with fewer or more than three digits", text)
	}
	return nil
}

// checkCount refuses a fraction, which YAML would cut off.
func checkCount(text string) error {
	if err := CheckNumber(text); err != nil {
		return err
	}
	if _, err := strconv.ParseInt(text, 0, 64); err == nil {
		return nil
	}
	if n, err := strconv.ParseFloat(text, 64); err != nil || n != math.Trunc(n) || math.Abs(n) > 1<<53 {
		return fmt.Errorf("%q is not a whole number in range: write it like 20000", text)
	}
	return nil
}

func checkDuration(text string) error {
	if _, err := time.ParseDuration(text); err != nil {
		return fmt.Errorf("%q is not a duration: write it like 200ms, 30s, 5m or 24h", text)
	}
	return CheckNumber(text)
}

// A Size is a number of bytes, written like 65536, 512MiB or 1.5 GB.
type Size int64

// UnmarshalText implements [encoding.TextUnmarshaler].
func (s *Size) UnmarshalText(text []byte) error {
	if err := CheckNumber(string(text)); err != nil {
		return err
	}
	n, err := humanize.ParseBytes(string(text))
	if err != nil || n > math.MaxInt64/2 || !plainSize.Match(text) {
		return fmt.Errorf("%q is not a size: write it like 512MiB or 1.5GB", text)
	}
	*s = Size(n)
	return nil
}
