package publisher

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// ParseExpiry reads a lifetime such as 48h or 90d, or a time such as 2027-01-31
// (at its start, in UTC) or 2027-01-31T12:00:00Z. The result is after now.
func ParseExpiry(text string, now time.Time) (time.Time, error) {
	var expiry time.Time
	days, inDays := strings.CutSuffix(text, "d")
	if n, err := strconv.ParseUint(days, 10, 16); inDays && err == nil {
		expiry = now.UTC().AddDate(0, 0, int(n))
	} else if lifetime, err := time.ParseDuration(text); err == nil {
		expiry = now.Add(lifetime)
	} else if expiry, err = time.Parse(time.RFC3339, text); err != nil {
		if expiry, err = time.Parse(time.DateOnly, text); err != nil {
			return expiry, fmt.Errorf("--expires %q: want a lifetime such as 48h or 90d, or a date such as 2027-01-31", text)
		}
	}
	if !expiry.After(now) {
		return expiry, fmt.Errorf("--expires %q is not in the future", text)
	}
	return expiry, nil
}
