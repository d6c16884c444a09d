package policycmd

import (
	"fmt"
	"strings"
	"testing"

	"github.com/argos/argos/internal/audit/enroll"
	"github.com/argos/argos/internal/audit/policyedit"
	"github.com/argos/argos/transcript"
)

func TestAdviceNamesTheFlag(t *testing.T) {
	event := transcript.Digest{7}
	for cause, want := range map[error]string{
		enroll.ErrNoReferences:          "argos policy add",
		enroll.ErrNoCertificate:         "--ek-cert",
		enroll.ErrUnknownEvents:         "--allow-events",
		&enroll.DMAError{Event: event}:  event.String() + " in --allow-events",
		&enroll.FleetError{Machines: 3}: "--ek-list",
		policyedit.ErrNeedsImage:        "--image",
		policyedit.ErrOtherFile:         "-o",
	} {
		if got := advice(fmt.Errorf("wrapped: %w", cause)); !strings.Contains(got, want) {
			t.Errorf("%v: got %q, want %q", cause, got, want)
		}
	}
}
