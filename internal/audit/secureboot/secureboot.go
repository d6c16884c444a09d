// Package secureboot reads the Secure Boot state from a firmware event log,
// through go-attestation. Call [Read].
//
// The state is advice for a person, and no level may rest on it: go-attestation
// goes by the events' types, which a quote does not authenticate, and it cannot
// read every real log.
package secureboot

import (
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/go-attestation/attest"

	"github.com/argos/argos/internal/attest/eventlog"
	"github.com/argos/argos/internal/attest/quote"
	"github.com/argos/argos/internal/base/safetext"
)

// policyPCR is where firmware measures its Secure Boot keys and their use.
const policyPCR = 7

// A Mode says whether the firmware checked signatures.
type Mode string

// The modes.
const (
	On      Mode = "on"
	Off     Mode = "off"
	Unknown Mode = "unknown"
)

// A State is what PCR 7's events say. Its texts are safe to print on a terminal.
type State struct {
	Mode Mode `json:"mode"`
	// Reason says why the mode is Unknown.
	Reason string `json:"reason,omitempty"`
	// Signers vouched for a program that ran in this boot.
	Signers []Certificate `json:"signers,omitempty"`
	// Permitted may vouch for programs. They are those of the variable db.
	Permitted []Certificate `json:"permitted,omitempty"`
}

// A Certificate names a signer. Anyone can choose a name, so only the digest identifies it.
type Certificate struct {
	Name   string `json:"name"`
	SHA256 string `json:"sha256"`
}

// String gives the name and the digest.
func (c Certificate) String() string { return fmt.Sprintf("%q (SHA-256 %s)", c.Name, c.SHA256) }

// String gives the mode and the signers on one line, to follow "Secure Boot: ".
func (s State) String() string {
	switch {
	case s.Mode == Unknown:
		return "unknown, since " + s.Reason
	case s.Mode == Off || len(s.Signers) == 0:
		return string(s.Mode)
	}
	signers := make([]string, len(s.Signers))
	for i, signer := range s.Signers {
		signers[i] = signer.String()
	}
	return "on, with programs signed under " + strings.Join(signers, ", ")
}

// Read gives the state that a log shows, if its events lead to PCR 7 among pcrs.
// It cannot fail: whatever goes wrong gives the mode Unknown, with the reason.
func Read(log *eventlog.Log, pcrs []quote.PCR) State {
	events, err := replayedEvents(log, pcrs)
	if err != nil {
		return unknown(err)
	}
	return interpret(events, attest.ParseSecurebootState)
}

func unknown(reason error) State {
	return State{Mode: Unknown, Reason: safetext.Line(reason.Error())}
}

// replayedEvents uses our parser and replay. go-attestation's refuse a log with
// an SM3 bank, and pass a PCR that has no events.
func replayedEvents(log *eventlog.Log, pcrs []quote.PCR) ([]attest.Event, error) {
	pcr, found := findPolicyPCR(log, pcrs)
	if !found {
		return nil, errors.New("there is no SHA-256 or SHA-1 value of PCR 7 with events in the log")
	}
	if outcome, _ := log.Compare(pcr); outcome != eventlog.Matches {
		return nil, errors.New("the log does not lead to PCR 7")
	}

	var events []attest.Event
	for _, event := range log.EventsOf(pcr.Register()) {
		events = append(events, attest.Event{
			Index:  policyPCR,
			Type:   attest.EventType(event.Type),
			Data:   event.Data,
			Digest: event.Digest(pcr.Bank),
		})
	}
	return events, nil
}

// findPolicyPCR picks the stronger of the two banks that go-attestation can hash events for.
func findPolicyPCR(log *eventlog.Log, pcrs []quote.PCR) (pcr quote.PCR, found bool) {
	for _, bank := range []quote.Bank{quote.SHA256, quote.SHA1} {
		register := quote.Register{Bank: bank, Index: policyPCR}
		i := slices.IndexFunc(pcrs, func(p quote.PCR) bool { return p.Register() == register })
		if i >= 0 && len(log.EventsOf(register)) > 0 {
			return pcrs[i], true
		}
	}
	return quote.PCR{}, false
}

// interpret survives a panic of parse, which sees bytes that the machine chose.
func interpret(events []attest.Event, parse func([]attest.Event) (*attest.SecurebootState, error)) (state State) {
	defer func() {
		if cause := recover(); cause != nil {
			state = unknown(fmt.Errorf("go-attestation failed on PCR 7's events: %v", cause))
		}
	}()
	parsed, err := parse(events)
	if err != nil {
		return unknown(fmt.Errorf("go-attestation cannot read PCR 7's events: %w", err))
	}
	if !parsed.Enabled {
		return State{Mode: Off}
	}
	return State{
		Mode:      On,
		Signers:   describe(slices.Concat(parsed.PreSeparatorAuthority, parsed.PostSeparatorAuthority)),
		Permitted: describe(parsed.PermittedKeys),
	}
}

// describe names each certificate once.
func describe(certificates []x509.Certificate) []Certificate {
	var list []Certificate
	seen := map[[sha256.Size]byte]bool{}
	for _, certificate := range certificates {
		digest := sha256.Sum256(certificate.Raw)
		if seen[digest] {
			continue
		}
		seen[digest] = true

		name := certificate.Subject.CommonName
		if name == "" {
			name = certificate.Subject.String()
		}
		list = append(list, Certificate{Name: safetext.Line(name), SHA256: fmt.Sprintf("%x", digest)})
	}
	return list
}
