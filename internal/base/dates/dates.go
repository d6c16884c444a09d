// Package dates is the one grammar of the dates that people type and files hold.
// Dates put the year first, so none can be read in two ways.
package dates

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

var layouts = []string{
	time.RFC3339,
	"2006-01-02T15:04:05",
	"2006-01-02T15:04Z07:00",
	"2006-01-02T15:04",
	"2006-1-2",
}

// Parse reads a date with an optional time. Without a time it means the start of
// that day, and without a zone, UTC.
func Parse(text string) (time.Time, error) {
	normal := strings.Replace(strings.ToUpper(strings.TrimSpace(text)), " ", "T", 1)
	for _, layout := range layouts {
		if t, err := time.Parse(layout, normal); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("%.80q is not a date such as 2027-03-01 or 2027-03-01T12:00:00Z", text)
}

// ParseFrom is [Parse], and also reads a span from now, such as 90d or 48h.
func ParseFrom(text string, now time.Time) (time.Time, error) {
	span := strings.ToLower(strings.TrimSpace(text))
	if count, inDays := strings.CutSuffix(span, "d"); inDays {
		if days, err := strconv.ParseUint(count, 10, 16); err == nil && days > 0 {
			return now.UTC().AddDate(0, 0, int(days)), nil
		}
	}
	if duration, err := time.ParseDuration(span); err == nil && duration > 0 {
		return now.Add(duration), nil
	}
	t, err := Parse(text)
	if err != nil {
		return time.Time{}, fmt.Errorf("%w, nor a span from now such as 90d or 48h", err)
	}
	return t, nil
}

// ParseFuture is [ParseFrom] for an expiry, which must come after now.
func ParseFuture(text string, now time.Time) (time.Time, error) {
	t, err := ParseFrom(text, now)
	if err != nil {
		return time.Time{}, err
	}
	if !t.After(now) {
		return time.Time{}, fmt.Errorf("%q is not in the future", text)
	}
	return t, nil
}
