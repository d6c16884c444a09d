package policycmd

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/data/publisher"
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

func (f *dateFlag) Set(text string) (err error) {
	f.set = true
	word := strings.ToLower(strings.TrimSpace(text))
	switch future, spanErr := publisher.ParseExpiry(word, time.Now()); {
	case word == "never":
		f.date = policyfile.Date{}
	case word == "now":
		f.date = policyfile.At(time.Now())
	case spanErr == nil:
		f.date = policyfile.At(future)
	default:
		if f.date, err = policyfile.ParseDate(text); err != nil {
			return fmt.Errorf("%w, nor a span from now such as 90d or 48h", err)
		}
	}
	return nil
}

// orNow returns the flag's time, or the present if it has none.
func (f *dateFlag) orNow() time.Time {
	if f.date.IsZero() {
		return time.Now()
	}
	return f.date.Time()
}

type validityFlags struct{ notBefore, expires dateFlag }

func addValidityFlags(cmd *cobra.Command) *validityFlags {
	f := new(validityFlags)
	cmd.Flags().Var(&f.notBefore, "not-before", "when it begins to count: 2027-03-01, a span from now such as 7d, or never for no limit")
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
