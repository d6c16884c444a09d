package dates

import (
	"testing"
	"time"
)

var now = time.Date(2027, 1, 1, 6, 0, 0, 0, time.UTC)

func TestSpellingsOfAnExpiry(t *testing.T) {
	for text, want := range map[string]string{
		"48h":                       "2027-01-03T06:00:00Z",
		" 90D ":                     "2027-04-01T06:00:00Z",
		"2027-3-1":                  "2027-03-01T00:00:00Z",
		"2027-03-01 12:30":          "2027-03-01T12:30:00Z",
		"2027-03-01t12:30:05z":      "2027-03-01T12:30:05Z",
		"2027-03-01T12:30:05+02:00": "2027-03-01T10:30:05Z",
	} {
		got, err := ParseFuture(text, now)
		if err != nil || got.UTC().Format(time.RFC3339) != want {
			t.Errorf("%q gives %v and %v, want %s", text, got, err, want)
		}
	}
}

func TestAnExpiryIsNeverGuessed(t *testing.T) {
	for _, text := range []string{"", "90", "0d", "-1h", "01/02/2028", "2027-02-30", "2026-12-31"} {
		if got, err := ParseFuture(text, now); err == nil {
			t.Errorf("%q gives %v", text, got)
		}
	}
}
