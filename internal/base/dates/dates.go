// Package dates is the one grammar of the dates that people type and files hold.
// [Parse] takes only spellings that cannot be read in two ways. [ParseInOrder]
// also takes 01/02/2024, from a caller who knows which number is the day.
package dates

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// An Order is the layout of a date whose day and month are numbers before the year.
type Order string

// The two orders.
const (
	DayFirst   Order = "2 1 2006"
	MonthFirst Order = "1 2 2006"
)

var (
	// In these layouts a space stands for whatever parts the day, month and year.
	dayLayouts = []string{
		"2006 1 2", "20060102",
		"2 Jan 2006", "2 January 2006", "Jan 2 2006", "January 2 2006", "2006 Jan 2", "2006 January 2",
	}
	clockLayouts = []string{"15:04:05", "15:04", "3:04:05PM", "3:04PM"}
	zoneLayouts  = []string{"", "Z07:00", "Z0700", "Z07"}

	clockStart = regexp.MustCompile(`[T\s]\d\d?:`)
	zoneNames  = strings.NewReplacer("UTC+", "+", "UTC-", "-", "UTC", "Z", "GMT+", "+", "GMT-", "-", "GMT", "Z")
)

// Parse reads a date that starts with its year or names its month in English,
// with an optional time. Without a time it means the start of that day, and
// without a zone, UTC.
func Parse(text string) (time.Time, error) { return parse(text, dayLayouts) }

// ParseInOrder reads only a date such as 01/02/2024, with an optional time.
func ParseInOrder(text string, order Order) (time.Time, error) {
	return parse(text, []string{string(order)})
}

func parse(text string, layouts []string) (time.Time, error) {
	day, clock := split(text)
	for _, layout := range layouts {
		t, err := time.Parse(layout, day)
		if err != nil {
			continue
		}
		if t, ok := atClock(t, clock); ok {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("%.80q is not a date such as 2027-03-01 or 2027-03-01T12:00:00Z", text)
}

// split returns the day and the time of day as the layouts spell them.
func split(text string) (day, clock string) {
	day = strings.ToUpper(strings.TrimSpace(text))
	if at := clockStart.FindStringIndex(day); at != nil {
		clock = zoneNames.Replace(strings.Join(strings.Fields(day[at[0]+1:]), ""))
		day = day[:at[0]]
	}
	parts := strings.FieldsFunc(day, func(r rune) bool { return strings.ContainsRune("-/., \u00a0", r) })
	return strings.Join(parts, " "), clock
}

func atClock(day time.Time, clock string) (time.Time, bool) {
	if clock == "" {
		return day, true
	}
	for _, layout := range clockLayouts {
		for _, zone := range zoneLayouts {
			t, err := time.Parse(time.DateOnly+" "+layout+zone, day.Format(time.DateOnly)+" "+clock)
			if err == nil {
				return t, true
			}
		}
	}
	return time.Time{}, false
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
