package verifier

import (
	"fmt"
	"slices"

	"github.com/argos/argos/internal/attest/policyfile"
)

// A Level says who could still have forged a result. A greater one is stronger.
type Level int

// The levels.
const (
	// Development is a simulator or an uncertified TPM: anyone on the server.
	Development Level = iota + 1
	// Host is a certified TPM under an ordinary Linux: root, or anyone who
	// may use the TPM.
	Host
	// Measured is the appliance on a machine that the auditor identified:
	// whoever breaks the firmware, the kernel or Argos, tampers with the
	// hardware, or runs the hypervisor behind a virtual TPM.
	Measured
)

func levelOf(name string) Level { return Level(slices.Index(policyfile.Levels, name) + 1) }

// String returns the level's name in a policy.
func (l Level) String() string {
	if l < Development || l > Measured {
		return "none"
	}
	return policyfile.Levels[l-1]
}

// MarshalText implements [encoding.TextMarshaler].
func (l Level) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

// A Verdict says what a verified receipt proves.
type Verdict struct {
	Level       Level      `json:"level"`
	Virtual     bool       `json:"virtual_tpm"` // no certificate showed the TPM to be a chip
	Machine     string     `json:"machine"`     // the names are the policy's
	Reference   string     `json:"reference"`
	Application string     `json:"application,omitempty"`
	Dataset     Provenance `json:"dataset,omitzero"`
}

// String returns the verdict as one line for a person.
func (v *Verdict) String() string {
	tpm := "TPM chip"
	if v.Virtual {
		tpm = "virtual TPM"
	}
	line := fmt.Sprintf("verified at level %v (%s, machine %s)", v.Level, tpm, v.Machine)
	if v.Application != "" {
		line += ": " + v.Application
	}
	if v.Dataset.Name != "" {
		line += " on " + v.Dataset.String()
	}
	return line
}
