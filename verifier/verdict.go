package verifier

import (
	"fmt"
	"slices"
	"strings"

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

	// FirmwareTPM means that the TPM is inside a processor or its chipset, as
	// Intel's and AMD's are. It is no chip, so Virtual is set too.
	FirmwareTPM bool `json:"firmware_tpm,omitempty"`

	// The rest are exceptions that the auditor made.

	// AllowedEvents counts what the firmware ran or reported besides the image.
	// The level holds only if none of that can be made to change memory.
	AllowedEvents int `json:"allowed_events,omitempty"`
	// GivenEK means that the TPM has no certificate, and the auditor had its
	// key from a cloud provider.
	GivenEK bool `json:"given_ek,omitempty"`
	// EarlyDMA means that the image leaves PCI devices able to write to memory
	// until its kernel turns the IOMMU on.
	EarlyDMA bool `json:"early_dma,omitempty"`
}

// String returns the verdict as one line for a person.
func (v *Verdict) String() string {
	tpm := "TPM chip"
	if v.FirmwareTPM {
		tpm = "firmware TPM"
	} else if v.Virtual {
		tpm = "virtual TPM"
	}
	line := fmt.Sprintf("verified at level %v (%s, machine %s)", v.Level, tpm, v.Machine)
	if v.Application != "" {
		line += ": " + v.Application
	}
	if v.Dataset.Name != "" {
		line += " on " + v.Dataset.String()
	}
	if exceptions := v.Exceptions(); exceptions != "" {
		line += "; exceptions: " + exceptions
	}
	return line
}

// Exceptions lists the auditor's exceptions for a person. It is empty if there are none.
func (v *Verdict) Exceptions() string {
	var list []string
	if v.AllowedEvents == 1 {
		list = append(list, "1 allowed boot event")
	}
	if v.AllowedEvents > 1 {
		list = append(list, fmt.Sprintf("%d allowed boot events", v.AllowedEvents))
	}
	if v.GivenEK {
		list = append(list, "EK given without a certificate")
	}
	if v.EarlyDMA {
		list = append(list, "early DMA allowed")
	}
	return strings.Join(list, ", ")
}
