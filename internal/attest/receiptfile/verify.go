package receiptfile

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/argos/argos/internal/attest/evidence"
	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/transcript"
	"github.com/argos/argos/verifier"
)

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
	if f.Policy != nil {
		if _, err := policyfile.Read(f.Policy); err != nil || !policyfile.IsSigned(f.Policy) {
			return nil, damaged(errors.New("its policy is not as it was signed"))
		}
	}
	err := errors.New("the receipt carries no signed policy: give the policy with --policy")
	if trust.Current != nil {
		var verified *Verified
		if verified, err = f.verify(trust.Current, at); err == nil || errors.Is(err, verifier.ErrRevoked) {
			return verified, err
		}
	}
	if f.Policy == nil || trust.Auditor == "" {
		return nil, err
	}
	carried, openErr := verifier.OpenPolicy(f.Policy, trust.Auditor)
	if openErr != nil && trust.Current != nil {
		return nil, err
	} else if openErr != nil {
		return nil, openErr
	}
	verified, err := f.verify(carried, at)
	if err != nil {
		return nil, err
	}
	verified.Carried = true
	if trust.Current != nil {
		if err := verified.checkRevocations(trust.Current); err != nil {
			return nil, err
		}
	}
	return verified, nil
}

func (f *File) verify(policy *verifier.Policy, at time.Time) (*Verified, error) {
	verified := &Verified{Policy: policy, file: f}
	for _, run := range f.Runs {
		first, shards := run[0].Receipt.Statement, map[uint32]bool{}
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
			verified.Verdicts = append(verified.Verdicts, verdict)
		}
		if len(shards) != int(first.Shards) {
			return nil, fmt.Errorf("%w: %w: the receipts cover %d of %d shards", verifier.ErrFailed, verifier.ErrDataset, len(shards), first.Shards)
		}
	}
	return verified, nil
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
	revoked := func(kind, name string) error {
		return fmt.Errorf("%w: %w: your policy revokes %s %s", verifier.ErrFailed, verifier.ErrRevoked, kind, name)
	}
	for i, x := range v.file.Exchanges() {
		q := x.Receipt.Batch.Quote
		for _, m := range now.Machines {
			if m.Key() != q.Key {
				continue
			}
			if m.Revoked {
				return revoked("machine", m.Name)
			}
			if slices.ContainsFunc(m.Firmware, func(f policyfile.Firmware) bool { return f.Revoked && f.Matches(q.PCRs) }) {
				return revoked("this firmware of machine", m.Name)
			}
		}
		used := then.References[slices.IndexFunc(then.References, func(r policyfile.Reference) bool { return r.Name == v.Verdicts[i].Reference })]
		for _, r := range now.References {
			if r.Revoked && r.SameBase(&used) && r.Runs(x.Receipt.Statement.Application, x.Receipt.Launch) {
				return revoked("reference", r.Name)
			}
		}
	}
	return nil
}

// Open checks an evidence file's messages against the verified receipts, and
// only then has the application decrypt them. It returns an account of each run.
func (v *Verified) Open(private *File) ([]evidence.Account, error) {
	if !private.Private {
		return nil, errors.New("the file holds only receipts: evidence is saved with --evidence")
	}
	sameRun := func(a, b []Exchange) bool {
		return slices.EqualFunc(a, b, func(a, b Exchange) bool { return reflect.DeepEqual(a.Receipt, b.Receipt) })
	}
	if !slices.EqualFunc(v.file.Runs, private.Runs, sameRun) {
		return nil, fmt.Errorf("%w: the evidence belongs to another receipt", verifier.ErrFailed)
	}
	runs := make([][]evidence.Exchange, len(private.Runs))
	for i, run := range private.Runs {
		for _, x := range run {
			if !slices.EqualFunc(x.Receipt.Calls, x.Inputs, func(c transcript.Call, m []byte) bool { return c.Input == sha256.Sum256(m) }) ||
				!slices.EqualFunc(x.Receipt.Calls, x.Outputs, func(c transcript.Call, m []byte) bool { return c.Output == sha256.Sum256(m) }) {
				return nil, fmt.Errorf("%w: the saved messages are not the ones that the TPM attested", verifier.ErrFailed)
			}
			runs[i] = append(runs[i], evidence.Exchange{Statement: x.Receipt.Statement, Inputs: x.Inputs, Outputs: x.Outputs, Secret: x.Secret})
		}
	}
	accounts := make([]evidence.Account, len(runs))
	for i, run := range runs {
		var err error
		if accounts[i], err = evidence.Open(run); errors.Is(err, verifier.ErrFailed) {
			return nil, err
		} else if err != nil {
			return nil, fmt.Errorf("%w: the saved secret does not fit the messages: %w", verifier.ErrFailed, err)
		}
	}
	return accounts, nil
}
