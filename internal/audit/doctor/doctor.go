// Package doctor examines a machine's TPM and firmware. [Examine] says which
// level a server on it can reach. It extends no PCR, writes nothing to the TPM, and
// spends none of the tries that the TPM allows before it locks out.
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

// A Cause is what lies behind a finding, where the operator can act on it.
type Cause string

// The causes. A finding that leaves nothing to do has NoCause.
const (
	NoCause             Cause = ""
	TPMMissing          Cause = "TPM missing"
	TPMDenied           Cause = "no permission for the TPM"
	SlowQuote           Cause = "slow quote"
	NoCertificate       Cause = "no EK certificate"
	ProtectedIndex      Cause = "protected NV index"
	NoRoots             Cause = "no roots to check a certificate against"
	EndorsementPassword Cause = "endorsement password"
	EndorsementDisabled Cause = "endorsement hierarchy disabled"
	LockedOut           Cause = "dictionary attack lockout"
	NoSHA256Bank        Cause = "no SHA-256 bank"
	NotMeasured         Cause = "firmware does not measure"
	LogNotGiven         Cause = "event log not given"
	LogDenied           Cause = "no permission for the event log"
	LogUnusable         Cause = "event log unusable"
	OptionROM           Cause = "option ROM"
	BootProgram         Cause = "program before the boot loader"
	OpenToDMA           Cause = "DMA protection off"
	SecureBootOn        Cause = "Secure Boot on"
	WeakSandbox         Cause = "weak sandbox"
)

// A Check is one finding. Its detail may quote the TPM, the firmware or a certificate.
type Check struct {
	Name   string
	Status Status
	Detail string
	Cause  Cause
}

// A Report is all findings, and the highest level that they allow.
type Report struct {
	Checks []Check
	Level  string // one of a policy's levels, or NoLevel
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

func (r *Report) add(name string, status Status, cause Cause, format string, args ...any) {
	r.Checks = append(r.Checks, Check{Name: name, Status: status, Detail: fmt.Sprintf(format, args...), Cause: cause})
}

// Examine runs every check that it can.
func Examine(o Options) *Report {
	r := new(Report)
	usable, certified := r.checkKeys(o)
	measures := r.checkState(o)
	r.checkSandbox(o.SandboxLacks)

	switch {
	case !usable:
		r.Level = NoLevel
	case !certified:
		r.Level = policyfile.Development
	case !measures:
		r.Level = policyfile.Host
	default:
		r.Level = policyfile.Measured
	}
	return r
}

func (r *Report) checkSandbox(lacks []string) {
	if len(lacks) == 0 {
		r.add("sandbox", OK, NoCause, "every protection is available")
		return
	}
	for _, lack := range lacks {
		r.add("sandbox", Warning, NoCause, "lacks %s", lack)
	}
	// They share one remedy, so only the last has the cause.
	r.Checks[len(r.Checks)-1].Cause = WeakSandbox
}
