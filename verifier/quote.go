package verifier

import (
	"fmt"
	"strings"

	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/attest/quote"
	"github.com/argos/argos/transcript"
)

// checkQuote runs every check of a batch's quote, and returns the states of the
// machine that it shows. A new check of a quote is one more step here.
//
// The result is cached, so a step may depend only on the batch and the policy.
// One that depends on the date belongs in checkState.
func (p *Policy) checkQuote(m *machine, b *transcript.Batch) ([]policyfile.State, error) {
	signed, err := checkSignature(m, &b.Quote)
	if err != nil {
		return nil, err
	}
	if err := checkPCRValues(signed, &b.Quote); err != nil {
		return nil, err
	}
	if err := p.checkHashes(signed, &b.Quote); err != nil {
		return nil, err
	}
	states, err := p.checkMeasurements(m, &b.Quote)
	if err != nil {
		return nil, err
	}
	if err := checkHead(signed, &b.Head); err != nil {
		return nil, err
	}
	return states, nil
}

// checkSignature returns what the machine's TPM signed.
func checkSignature(m *machine, q *transcript.Quote) (*quote.Quote, error) {
	signed, err := m.key.Verify(q.Attest, q.Signature)
	if err != nil {
		return nil, failure(ErrQuote, err.Error())
	}
	return signed, nil
}

// checkPCRValues checks that the bank and the values that came with the quote
// are the signed ones. Until it passes, they are only the server's claim.
func checkPCRValues(signed *quote.Quote, q *transcript.Quote) error {
	if err := signed.CheckPCRs(quote.PCRsOf(*q)); err != nil {
		return failure(ErrQuote, err.Error())
	}
	return nil
}

// checkHashes refuses SHA-1, in the bank or the signature, unless the policy allows it.
func (p *Policy) checkHashes(signed *quote.Quote, q *transcript.Quote) error {
	usesSHA1 := quote.Bank(q.Bank) == quote.SHA1 || signed.Hash == quote.SHA1
	if usesSHA1 && !p.doc.AllowSHA1 {
		return failure(ErrLevel, "the quote relies on SHA-1, and the policy lacks `allow-sha1: true`")
	}
	return nil
}

// checkMeasurements returns the machine's states whose every PCR is quoted with
// the expected value, which are at least one.
func (p *Policy) checkMeasurements(m *machine, q *transcript.Quote) ([]policyfile.State, error) {
	bank := quote.Bank(q.Bank)
	var (
		matches []policyfile.State
		nearest string           // the reference of the state that differs least
		fewest  []transcript.PCR // its differences
	)
	for _, state := range p.doc.States(m.Machine) {
		if state.Firmware.Bank != bank {
			continue
		}
		differences := state.Differences(q.PCRs)
		switch {
		case len(differences) == 0:
			matches = append(matches, state)
		case fewest == nil || len(differences) <= len(fewest):
			nearest = state.Reference.Name
			fewest = differences
		}
	}

	if len(matches) > 0 {
		return matches, nil
	}
	if fewest == nil {
		return nil, failure(ErrPCRs, fmt.Sprintf("machine %s has no reference in the %v bank", m.Name, bank))
	}
	faults := describeDifferences(fewest, q.PCRs)
	return nil, failure(ErrPCRs, fmt.Sprintf("machine %s does not match reference %s: %s", m.Name, nearest, faults))
}

// checkHead checks that the quote was made for this batch and no other.
func checkHead(signed *quote.Quote, head *transcript.Head) error {
	digest := head.Digest()
	if signed.CheckNonce(digest[:]) != nil {
		return failure(ErrHead, "its qualifying data is not this head's digest")
	}
	return nil
}

func describeDifferences(expected, quoted []transcript.PCR) string {
	var faults []string
	for _, want := range expected {
		got := "not quoted"
		if value := policyfile.Value(quoted, want.Index); value != nil {
			got = fmt.Sprintf("%x", value)
		}
		fault := fmt.Sprintf("PCR %d (%s) is %s, not %x", want.Index, pcrMeanings[want.Index], got, want.Value)
		faults = append(faults, fault)
	}
	return strings.Join(faults, "; ")
}

var pcrMeanings = map[uint8]string{
	0:  "firmware",
	2:  "option ROMs",
	4:  "programs booted",
	7:  "Secure Boot state",
	9:  "command line and initrd",
	11: "image sections",
	12: "command line overrides and extra files",
	13: "system extensions",
	23: "monitor",
}
