package policyfile

import (
	"encoding/hex"
	"fmt"
	"strings"
	"time"

	"github.com/argos/argos/internal/base/dates"
)

// Hex is bytes written in hexadecimal.
type Hex []byte

// MarshalText implements [encoding.TextMarshaler].
func (h Hex) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, h), nil }

// UnmarshalText reads either letter case, with or without tpm2-tools' 0x.
func (h *Hex) UnmarshalText(text []byte) (err error) {
	digits := strings.TrimPrefix(strings.ToLower(string(text)), "0x")
	*h, err = hex.DecodeString(digits)
	if err != nil {
		return fmt.Errorf("%.80q is not hexadecimal", text)
	}
	return nil
}

// A Date is an instant, to the second. The zero Date is no date.
type Date struct {
	unix int64
	set  bool
}

// At returns the Date in which t falls.
func At(t time.Time) Date { return Date{t.Unix(), true} }

// ParseDate reads what [dates.Parse] reads.
func ParseDate(text string) (Date, error) {
	t, err := dates.Parse(text)
	if err != nil {
		return Date{}, err
	}
	return At(t), nil
}

// IsZero reports whether there is no date.
func (d Date) IsZero() bool { return !d.set }

// Time returns the instant, or the zero time if there is no date.
func (d Date) Time() time.Time {
	if !d.set {
		return time.Time{}
	}
	return time.Unix(d.unix, 0).UTC()
}

// Passed reports whether there is a date and it has come by the given time.
func (d Date) Passed(at time.Time) bool { return d.set && at.Unix() >= d.unix }

func (d Date) String() string { return d.Time().Format(time.RFC3339) }

// MarshalText implements [encoding.TextMarshaler].
func (d Date) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText reads what ParseDate reads.
func (d *Date) UnmarshalText(text []byte) (err error) {
	*d, err = ParseDate(string(text))
	return err
}
