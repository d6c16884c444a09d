package verifier

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/argos/argos/internal/attest/policyfile"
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
	if err := checkInclusion(r); err != nil {
		return nil, err
	}
	running, err := checkProgram(r, states)
	if err != nil {
		return nil, err
	}
	verdict, err := p.judge(m, running, at)
	if err != nil {
		return nil, err
	}
	provenance, err := p.CheckStatement(r.Statement, d, at)
	if err != nil {
		return nil, err
	}

	verdict.Application = r.Statement.Application
	verdict.Dataset = provenance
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
	m, err := p.checkEnrolled(b.Quote.Key)
	if err != nil {
		return nil, nil, err
	}
	states, err := p.checkQuoteCached(m, b)
	if err != nil {
		return nil, nil, err
	}
	return m, states, nil
}

// checkEnrolled returns the machine that has an attestation key. The machine's
// dates are left to judge, so that retiring it hides no graver fault.
func (p *Policy) checkEnrolled(key transcript.Digest) (*machine, error) {
	m := p.machines[key]
	if m == nil {
		return nil, failure(ErrUnknownAK, fmt.Sprintf("the attestation key %.16s is not enrolled in the policy", key))
	}
	if err := checkNotRevoked(kindMachine, m.Name, m.Validity); err != nil {
		return nil, err
	}
	return m, nil
}

// checkQuoteCached is checkQuote, run once for all the receipts of a batch.
// Only a batch that passed is remembered.
func (p *Policy) checkQuoteCached(m *machine, b *transcript.Batch) ([]policyfile.State, error) {
	encoded, err := b.MarshalBinary()
	if err != nil {
		return nil, failure(ErrQuote, err.Error())
	}
	id := sha256.Sum256(encoded)
	if states, cached := p.batches.Get(id); cached {
		return states, nil
	}

	states, err := p.checkQuote(m, b)
	if err != nil {
		return nil, err
	}
	p.batches.Add(id, states)
	return states, nil
}

func checkInclusion(r *transcript.Receipt) error {
	if r.CheckInclusion() != nil {
		return failure(ErrInclusion, "the request, the reply or the statement is not what the monitor recorded")
	}
	return nil
}

// checkProgram returns those of the states whose reference lets the receipt's
// launch speak for its application, which are at least one.
func checkProgram(r *transcript.Receipt, states []policyfile.State) ([]policyfile.State, error) {
	application := r.Statement.Application
	running := slices.Clone(states) // the cache holds the original
	running = slices.DeleteFunc(running, func(state policyfile.State) bool {
		return !state.Reference.Runs(application, r.Launch)
	})
	if len(running) == 0 {
		detail := fmt.Sprintf("reference %s has no program %v with arguments %q for application %q",
			states[0].Reference.Name, r.Launch.Program, r.Launch.Args, application)
		return nil, failure(ErrProgram, detail)
	}
	return running, nil
}
