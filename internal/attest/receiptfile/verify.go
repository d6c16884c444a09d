package receiptfile

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/transcript"
	"github.com/argos/argos/verifier"
)

// ErrNoPolicy means that there is nothing to check a file against.
var ErrNoPolicy = errors.New("the receipt carries no signed policy")

// Trust is what a file is checked against. It needs Current or Auditor.
type Trust struct {
	// Current is the checker's own policy. It is tried first, and what it
	// revokes fails under any policy.
	Current *verifier.Policy
	// Auditor is the key whose signature lets the file's own policy count.
	// When it is empty, only Current counts.
	Auditor string
}

// Verified is a file whose every receipt has passed.
type Verified struct {
	Policy   *verifier.Policy    // the one that it passed
	Carried  bool                // that is the file's own
	Verdicts []*verifier.Verdict // one for each of File.Exchanges
	file     *File
}

// Verify checks every receipt as of the given time, and that each run covers
// all shards of one dataset.
func (f *File) Verify(trust Trust, at time.Time) (*Verified, error) {
	if err := f.checkPolicyIntact(); err != nil {
		return nil, err
	}
	if trust.Current == nil {
		carried, err := f.openPolicy(trust.Auditor)
		if err != nil {
			return nil, err
		}
		return f.verifyCarried(carried, at)
	}

	verified, currentErr := f.verify(trust.Current, at)
	if currentErr == nil || errors.Is(currentErr, verifier.ErrRevoked) {
		return verified, currentErr
	}

	// The current policy may have moved on since the receipt was made.
	carried, err := f.openPolicy(trust.Auditor)
	if err != nil {
		return nil, currentErr
	}
	verified, err = f.verifyCarried(carried, at)
	if err != nil {
		return nil, err
	}
	if err := verified.checkRevocations(trust.Current); err != nil {
		return nil, err
	}
	return verified, nil
}

// checkPolicyIntact catches damage to the file's own policy, whether or not it comes to be used.
func (f *File) checkPolicyIntact() error {
	if f.Policy == nil {
		return nil
	}
	_, err := policyfile.Read(f.Policy)
	if err != nil || !policyfile.IsSigned(f.Policy) {
		return damaged(errors.New("its policy is not as it was signed"))
	}
	return nil
}

// openPolicy returns the file's own policy, if the auditor signed it.
func (f *File) openPolicy(auditor string) (*verifier.Policy, error) {
	if f.Policy == nil || auditor == "" {
		return nil, ErrNoPolicy
	}
	return verifier.OpenPolicy(f.Policy, auditor)
}

func (f *File) verifyCarried(carried *verifier.Policy, at time.Time) (*Verified, error) {
	verified, err := f.verify(carried, at)
	if err != nil {
		return nil, err
	}
	verified.Carried = true
	return verified, nil
}

func (f *File) verify(policy *verifier.Policy, at time.Time) (*Verified, error) {
	verified := &Verified{Policy: policy, file: f}
	for _, run := range f.Runs {
		verdicts, err := verifyRun(policy, run, at)
		if err != nil {
			return nil, err
		}
		verified.Verdicts = append(verified.Verdicts, verdicts...)
	}
	return verified, nil
}

// verifyRun checks each receipt, and that together they cover one dataset.
func verifyRun(policy *verifier.Policy, run []Exchange, at time.Time) ([]*verifier.Verdict, error) {
	first := run[0].Receipt.Statement
	shards := map[uint32]bool{}
	var verdicts []*verifier.Verdict
	for _, x := range run {
		verdict, err := policy.Verify(x.Receipt, x.Dataset, at)
		if err != nil {
			return nil, err
		}
		s := x.Receipt.Statement
		if s.Application != first.Application || s.Shards != first.Shards || s.Commitment() != first.Commitment() {
			return nil, fmt.Errorf("%w: %w: one run mixes datasets", verifier.ErrFailed, verifier.ErrDataset)
		}
		shards[s.Shard] = true
		verdicts = append(verdicts, verdict)
	}

	if len(shards) != int(first.Shards) {
		return nil, fmt.Errorf("%w: %w: the receipts cover %d of %d shards",
			verifier.ErrFailed, verifier.ErrDataset, len(shards), first.Shards)
	}
	return verdicts, nil
}

// checkRevocations looks for the receipts' machines, firmware and software
// among the current policy's revoked entries. It goes by content, because the
// older policy may have had other names.
func (v *Verified) checkRevocations(current *verifier.Policy) error {
	now, err := policyfile.Read(current.Bytes())
	if err != nil {
		return err
	}
	then, err := policyfile.Read(v.Policy.Bytes())
	if err != nil {
		return err
	}

	for i, x := range v.file.Exchanges() {
		if err := checkMachineNotRevoked(now, &x.Receipt.Batch.Quote); err != nil {
			return err
		}
		name := v.Verdicts[i].Reference
		used := slices.IndexFunc(then.References, func(r policyfile.Reference) bool { return r.Name == name })
		if err := checkSoftwareNotRevoked(now, &then.References[used], x.Receipt); err != nil {
			return err
		}
	}
	return nil
}

func checkMachineNotRevoked(now *policyfile.Document, q *transcript.Quote) error {
	for _, m := range now.Machines {
		if m.Key() != q.Key {
			continue
		}
		if m.Revoked {
			return revoked("machine", m.Name)
		}
		for _, firmware := range m.Firmware {
			if firmware.Revoked && firmware.Matches(q.PCRs) {
				return revoked("this firmware of machine", m.Name)
			}
		}
	}
	return nil
}

func checkSoftwareNotRevoked(now *policyfile.Document, used *policyfile.Reference, receipt *transcript.Receipt) error {
	for _, r := range now.References {
		if r.Revoked && r.SameBase(used) && r.Runs(receipt.Statement.Application, receipt.Launch) {
			return revoked("reference", r.Name)
		}
	}
	return nil
}

func revoked(kind, name string) error {
	return fmt.Errorf("%w: %w: your policy revokes %s %s", verifier.ErrFailed, verifier.ErrRevoked, kind, name)
}
