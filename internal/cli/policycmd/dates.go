package policycmd

import (
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/base/dates"
)

// A dateFlag takes a date, a span from now such as 90d or 48h, "now", or "never".
type dateFlag struct {
	date policyfile.Date
	set  bool
}

func (f *dateFlag) Type() string { return "date" }

func (f *dateFlag) String() string {
	if f.date.IsZero() {
		return ""
	}
	return f.date.String()
}

func (f *dateFlag) Set(text string) error {
	f.set = true
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "never":
		f.date = policyfile.Date{}
	case "now":
		f.date = policyfile.At(time.Now())
	default:
		t, err := dates.ParseFrom(text, time.Now())
		if err != nil {
			return err
		}
		f.date = policyfile.At(t)
	}
	return nil
}

func (f *dateFlag) isNever() bool { return f.set && f.date.IsZero() }

// orNow returns the flag's time, or the present if it has none.
func (f *dateFlag) orNow() time.Time {
	if f.date.IsZero() {
		return time.Now()
	}
	return f.date.Time()
}

type validityFlags struct {
	notBefore dateFlag
	expires   dateFlag
}

func addValidityFlags(cmd *cobra.Command) *validityFlags {
	f := new(validityFlags)
	cmd.Flags().Var(&f.notBefore, "not-before",
		"when it begins to count: 2027-03-01, a span from now such as 7d, or never for no limit")
	cmd.Flags().Var(&f.expires, "expires", "when it stops counting, in the same forms")
	return f
}

func (f *validityFlags) apply(v *policyfile.Validity) {
	if f.notBefore.set {
		v.NotBefore = f.notBefore.date
	}
	if f.expires.set {
		v.Expires = f.expires.date
	}
}
