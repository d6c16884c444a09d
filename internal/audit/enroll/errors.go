package enroll

import (
	"errors"
	"fmt"
	"strings"

	"github.com/argos/argos/transcript"
	"github.com/argos/argos/verifier"
)

var (
	// ErrNoReferences means that the policy has no software to hold a machine against.
	ErrNoReferences = errors.New("the policy has no references")
	// ErrNoCertificate means that neither the TPM nor the auditor has an EK's certificate.
	ErrNoCertificate = errors.New("the TPM holds no certificate for its EK")
	// ErrUnknownEvents means that PCR 2 or PCR 4 has events that [Options.AllowedEvents] lacks.
	ErrUnknownEvents = errors.New("the firmware ran or measured something besides the image")
	// ErrWrongCode means that the auditor's confirmation code is not that of the TPM and its PCRs.
	ErrWrongCode = errors.New("the confirmation code is not that of this server's TPM and boot")
	// ErrNeedsCode means that a TPM which the policy knows would reach level
	// measured with a firmware or key that has not reached it before.
	ErrNeedsCode = errors.New("its firmware or attestation key is new or was never confirmed, " +
		"and a TPM that was moved to another board looks the same, so level measured needs a confirmation code")
)

// A FleetError means that a server has several machines, and the options choose none.
type FleetError struct {
	Machines int
}

func (e *FleetError) Error() string {
	return fmt.Sprintf("this server has %d machines", e.Machines)
}

// A DMAError means that the firmware reports that its DMA protection is off.
type DMAError struct {
	Event transcript.Digest // accepted if it is among [Options.AllowedEvents]
}

func (e *DMAError) Error() string {
	return "PCR 7 shows that DMA protection is off, so a card could change the kernel after it was measured"
}

// refusal returns the error for a machine that failed a check.
func refusal(format string, args ...any) error {
	return fmt.Errorf("%w: %w", verifier.ErrFailed, fmt.Errorf(format, args...))
}

// reason drops the words with which every refusal starts.
func reason(err error) string {
	return strings.TrimPrefix(err.Error(), verifier.ErrFailed.Error()+": ")
}
