// Package doctor examines a machine's TPM and firmware, and says which level a
// server on it can reach. It extends no PCR and writes nothing to the TPM.
package doctor

import (
	"fmt"
	"time"

	"github.com/argos/argos/internal/attest/ekcert"
	"github.com/argos/argos/internal/attest/policyfile"
)

// A Status is how one check came out.
type Status string

// The statuses.
const (
	OK      Status = "ok"
	Warning Status = "warning"
	Failure Status = "failure"
)

// NoLevel is the level of a machine that cannot serve at all.
const NoLevel = "none"

// A Check is one finding. Its text may quote the TPM, the firmware or a certificate.
type Check struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	Advice string `json:"advice,omitempty"`
}

// A Report is all findings, and the highest level that they allow.
type Report struct {
	Checks []Check `json:"checks"`
	Level  string  `json:"level"`
	// Summary says what reaching that level takes.
	Summary string `json:"summary"`
}

// Options say what to examine.
type Options struct {
	TPM          string // a spec for tpm.Open
	EventLog     string // a path, or "" for none
	Roots        []*ekcert.Certificate
	Certificates []*ekcert.Certificate // EK certificates and intermediates from files
	SandboxLacks []string
	Now          time.Time
}

func (r *Report) add(name string, status Status, advice, format string, args ...any) {
	r.Checks = append(r.Checks, Check{Name: name, Status: status, Detail: fmt.Sprintf(format, args...), Advice: advice})
}

// Examine runs every check that it can.
func Examine(o Options) *Report {
	r := new(Report)
	usable, certified := r.checkKeys(o)
	measures := r.checkState(o)
	for _, lack := range o.SandboxLacks {
		r.add("sandbox", Warning, "", "lacks %s", lack)
	}
	if len(o.SandboxLacks) == 0 {
		r.add("sandbox", OK, "", "every protection is available")
	} else {
		r.Checks[len(r.Checks)-1].Advice = "Enclaves run without these. Root on Linux with namespaces, seccomp and Landlock has them all, and so has the appliance."
	}
	switch {
	case !usable:
		r.Level, r.Summary = NoLevel, "This TPM cannot serve until the failures above are mended."
	case !certified:
		r.Level, r.Summary = policyfile.Development, "Level host needs an EK certificate from a root that the auditor trusts."
	case !measures:
		r.Level, r.Summary = policyfile.Host, "Enrol with --roots. Level measured needs UEFI firmware that measures into the SHA-256 bank and keeps a log."
	default:
		r.Level, r.Summary = policyfile.Measured, "Boot the appliance image, and enrol with --roots and --ek. On this Linux, the level is host."
	}
	return r
}
