package verifier

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/attest/quote"
	"github.com/argos/argos/transcript"
)

// Verify checks a receipt as of the given time. In order: the AK is enrolled,
// it signed a TPM-generated quote, the PCRs match one whole reference of that
// AK, the quote is for the batch's head, the exchange is in the batch, and the
// program, its arguments and the dataset are the policy's.
//
// Nothing in a receipt proves when it was made. Only the caller's own fresh
// nonce shows that it is not an old one.
func (p *Policy) Verify(r *transcript.Receipt, d Dataset, at time.Time) (*Verdict, error) {
	m, states, err := p.checkBatch(&r.Batch, at)
	if err != nil {
		return nil, err
	}
	if err := r.CheckInclusion(); err != nil {
		return nil, failure(ErrInclusion, "the request, the reply or the statement is not what the monitor recorded")
	}
	application := r.Statement.Application
	running := slices.DeleteFunc(slices.Clone(states), func(s policyfile.State) bool { return !s.Reference.Runs(application, r.Launch) })
	if len(running) == 0 {
		return nil, failure(ErrProgram, fmt.Sprintf("reference %s has no program %v with arguments %q for application %q",
			states[0].Reference.Name, r.Launch.Program, r.Launch.Args, application))
	}
	verdict, err := p.judge(m, running, at)
	if err != nil {
		return nil, err
	}
	verdict.Application = application
	if verdict.Dataset, err = p.CheckStatement(r.Statement, d, at); err != nil {
		return nil, err
	}
	return verdict, nil
}

// VerifyBatch does the steps of [Policy.Verify] that concern a batch alone, for
// an audit of a server's log. It says nothing of any exchange or enclave.
func (p *Policy) VerifyBatch(b transcript.Batch, at time.Time) (*Verdict, error) {
	m, states, err := p.checkBatch(&b, at)
	if err != nil {
		return nil, err
	}
	return p.judge(m, states, at)
}

// checkBatch returns the machine that quoted a batch, and those of its states
// that the PCRs match, which are at least one.
func (p *Policy) checkBatch(b *transcript.Batch, at time.Time) (*machine, []policyfile.State, error) {
	if err := p.checkExpiry(at); err != nil {
		return nil, nil, err
	}
	m := p.machines[b.Quote.Key]
	if m == nil {
		return nil, nil, failure(ErrUnknownAK, fmt.Sprintf("the attestation key %.16s is not enrolled in the policy", b.Quote.Key))
	}
	// Its dates wait for judge, so that retiring a machine hides no graver fault.
	if err := checkValidity("machine", m.Name, m.Validity, at); errors.Is(err, ErrRevoked) {
		return nil, nil, err
	}
	encoded, err := b.MarshalBinary()
	if err != nil {
		return nil, nil, failure(ErrQuote, err.Error())
	}
	id := sha256.Sum256(encoded)
	states, known := p.batches.Get(id)
	if !known {
		if states, err = p.checkQuote(m, b); err != nil {
			return nil, nil, err
		}
		p.batches.Add(id, states)
	}
	return m, states, nil
}

func (p *Policy) checkQuote(m *machine, b *transcript.Batch) ([]policyfile.State, error) {
	q, err := m.key.Verify(b.Quote.Attest, b.Quote.Signature)
	if err != nil {
		return nil, failure(ErrQuote, err.Error())
	}
	bank := quote.Bank(b.Quote.Bank)
	pcrs := make([]quote.PCR, len(b.Quote.PCRs))
	for i, pcr := range b.Quote.PCRs {
		pcrs[i] = quote.PCR{Bank: bank, Index: pcr.Index, Value: pcr.Value}
	}
	if err := q.CheckPCRs(pcrs); err != nil {
		return nil, failure(ErrQuote, err.Error())
	}
	if (bank == quote.SHA1 || q.Hash == quote.SHA1) && !p.doc.AllowSHA1 {
		return nil, failure(ErrLevel, "the quote relies on SHA-1, and the policy lacks `allow-sha1: true`")
	}
	states, err := p.matchPCRs(m, bank, b.Quote.PCRs)
	if err != nil {
		return nil, err
	}
	if head := b.Head.Digest(); q.CheckNonce(head[:]) != nil {
		return nil, failure(ErrHead, "its qualifying data is not this head's digest")
	}
	return states, nil
}

func (p *Policy) matchPCRs(m *machine, bank quote.Bank, pcrs []transcript.PCR) ([]policyfile.State, error) {
	var (
		matches []policyfile.State
		nearest string
		fewest  []transcript.PCR
	)
	for _, state := range p.doc.States(m.Machine) {
		if state.Firmware.Bank != bank {
			continue
		}
		differences := state.Differences(pcrs)
		if len(differences) == 0 {
			matches = append(matches, state)
		} else if fewest == nil || len(differences) <= len(fewest) {
			nearest, fewest = state.Reference.Name, differences
		}
	}
	if len(matches) > 0 {
		return matches, nil
	}
	if fewest == nil {
		return nil, failure(ErrPCRs, fmt.Sprintf("machine %s has no reference in the %v bank", m.Name, bank))
	}
	var faults []string
	for _, want := range fewest {
		got := "not quoted"
		if value := policyfile.Value(pcrs, want.Index); value != nil {
			got = fmt.Sprintf("%x", value)
		}
		faults = append(faults, fmt.Sprintf("PCR %d (%s) is %s, not %x", want.Index, pcrMeanings[want.Index], got, want.Value))
	}
	return nil, failure(ErrPCRs, fmt.Sprintf("machine %s does not match reference %s: %s", m.Name, nearest, strings.Join(faults, "; ")))
}

var pcrMeanings = map[uint8]string{
	0: "firmware", 2: "option ROMs", 4: "programs booted", 7: "Secure Boot state", 9: "command line and initrd",
	11: "image sections", 12: "command line overrides and extra files", 13: "system extensions", 23: "monitor",
}

// judge picks the strongest of the matching states that counts at this time.
func (p *Policy) judge(m *machine, states []policyfile.State, at time.Time) (*Verdict, error) {
	var (
		best    *Verdict
		refusal error
	)
	for _, state := range states {
		level := levelOf(state.Level)
		err := checkValidity("reference", state.Reference.Name, state.Reference.Validity, at)
		if firmware := checkValidity("this firmware of machine", m.Name, state.Firmware.Validity, at); err == nil || errors.Is(firmware, ErrRevoked) {
			err = firmware
		}
		if err == nil {
			err = checkValidity("machine", m.Name, m.Validity, at)
		}
		if err == nil && level < p.level {
			err = failure(ErrLevel, fmt.Sprintf("machine %s reaches level %v, and the policy asks for %v", m.Name, level, p.level))
		}
		if err != nil && !errors.Is(refusal, ErrRevoked) {
			refusal = err
		}
		if err == nil && (best == nil || level > best.Level) {
			best = &Verdict{Level: level, Virtual: m.TPM != policyfile.Chip, Machine: m.Name, Reference: state.Reference.Name}
		}
	}
	if best == nil {
		return nil, refusal
	}
	return best, nil
}
