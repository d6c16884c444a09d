package doctorcmd

import (
	"strings"
	"testing"

	"github.com/argos/argos/internal/audit/doctor"
)

func TestAdviceNamesTheRemedy(t *testing.T) {
	for cause, want := range map[doctor.Cause]string{
		doctor.TPMMissing:          "--tpm",
		doctor.NoCertificate:       "--ek-cert",
		doctor.NoRoots:             "--roots",
		doctor.EndorsementPassword: "tpm2_changeauth",
		doctor.LockedOut:           "--clear-lockout",
		doctor.LogNotGiven:         "--event-log",
		doctor.OptionROM:           "--allow-events",
	} {
		var text strings.Builder
		withAdvice(&doctor.Report{Checks: []doctor.Check{{Cause: cause}}}).write(&text)
		if !strings.Contains(text.String(), want) {
			t.Errorf("%s: no %q in %q", cause, want, &text)
		}
	}
}
