package verifier

import (
	"errors"
	"fmt"
	"time"

	"github.com/argos/argos/internal/attest/policyfile"
)

// The policy's entries that have dates and can be revoked, as errors name them.
const (
	kindMachine   = "machine"
	kindFirmware  = "this firmware of machine"
	kindReference = "reference"
)

// judge gives the verdict of the strongest of the states that counts at this
// time. If none counts, it reports the first revocation, or else the last fault.
// There must be at least one state.
func (p *Policy) judge(m *machine, states []policyfile.State, at time.Time) (*Verdict, error) {
	var (
		best    *Verdict
		refusal error
	)
	for _, state := range states {
		if err := p.checkState(m, state, at); err != nil {
			if !errors.Is(refusal, ErrRevoked) {
				refusal = err
			}
			continue
		}
		if best == nil || levelOf(state.Level) > best.Level {
			best = newVerdict(m, state)
		}
	}

	if best == nil {
		return nil, refusal
	}
	return best, nil
}

// checkState checks that the policy accepts a state at this time. Revocations
// come before dates: a caller may try an expired receipt again at an earlier
// date, and must not be led to try a revoked one.
func (p *Policy) checkState(m *machine, state policyfile.State, at time.Time) error {
	firmware, reference := state.Firmware, state.Reference
	if err := checkNotRevoked(kindFirmware, m.Name, firmware.Validity); err != nil {
		return err
	}
	if err := checkNotRevoked(kindReference, reference.Name, reference.Validity); err != nil {
		return err
	}

	if err := checkDates(kindReference, reference.Name, reference.Validity, at); err != nil {
		return err
	}
	if err := checkDates(kindFirmware, m.Name, firmware.Validity, at); err != nil {
		return err
	}
	// A revoked machine never gets this far: checkEnrolled refuses it.
	if err := checkDates(kindMachine, m.Name, m.Validity, at); err != nil {
		return err
	}

	return p.checkLevel(m, levelOf(state.Level))
}

func checkNotRevoked(kind, name string, v policyfile.Validity) error {
	if v.Revoked {
		return failure(ErrRevoked, fmt.Sprintf("the policy revokes %s %s", kind, name))
	}
	return nil
}

func checkDates(kind, name string, v policyfile.Validity, at time.Time) error {
	if v.Early(at) {
		return failure(ErrExpired, fmt.Sprintf("%s %s is not valid before %v", kind, name, v.NotBefore))
	}
	if v.Expires.Passed(at) {
		return failure(ErrExpired, fmt.Sprintf("%s %s expired on %v", kind, name, v.Expires))
	}
	return nil
}

func (p *Policy) checkLevel(m *machine, level Level) error {
	if level < p.level {
		detail := fmt.Sprintf("machine %s reaches level %v, and the policy asks for %v", m.Name, level, p.level)
		return failure(ErrLevel, detail)
	}
	return nil
}

func newVerdict(m *machine, state policyfile.State) *Verdict {
	return &Verdict{
		Level:       levelOf(state.Level),
		Virtual:     m.Kind() != policyfile.Chip,
		FirmwareTPM: m.Kind() == policyfile.FirmwareTPM,
		Machine:     m.Name,
		Reference:   state.Reference.Name,

		AllowedEvents: len(state.Firmware.AllowedEvents),
		GivenEK:       m.EKGiven,
		EarlyDMA:      state.Reference.Image != nil && state.Reference.Image.EarlyDMA,
	}
}
