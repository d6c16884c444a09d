// Package receiptcheck checks one saved receipt file, offline. [TrustAuditor]
// chooses the policies that count, and [Verify] applies them. What a policy
// that counts has revoked always fails.
package receiptcheck

import (
	"time"

	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/attest/receiptfile"
	"github.com/argos/argos/transcript"
	"github.com/argos/argos/verifier"
)

// A Result describes a file that passed.
type Result struct {
	Verified     bool       `json:"verified"`
	At           time.Time  `json:"at"`
	PolicySerial uint64     `json:"policy_serial,omitempty"`
	Carried      bool       `json:"policy_from_receipt"`
	Exchanges    []Exchange `json:"exchanges"`
}

// An Exchange is one verified exchange of the file.
type Exchange struct {
	*verifier.Verdict
	Digest     transcript.Digest `json:"digest"`
	Calls      int               `json:"calls"`
	Batch      uint64            `json:"batch"`
	BatchSize  uint64            `json:"batch_size"`
	ClientTime time.Time         `json:"client_time"`
}

// A DateError is the failure of a file that would pass on the date that it
// claims to be from. Nothing attests that date.
type DateError struct {
	Err     error
	Claimed policyfile.Date
}

func (e *DateError) Error() string { return e.Err.Error() }

func (e *DateError) Unwrap() error { return e.Err }

// TrustAuditor returns the trust of a user who names an auditor. own is the
// user's policy, or nil. One that is not that auditor's has a say only if the
// user chose it, and then must not be signed by anyone else.
func TrustAuditor(auditor string, own *verifier.Policy, chosen bool) (receiptfile.Trust, error) {
	trust := receiptfile.Trust{Current: own, Auditor: auditor}
	if own == nil || own.Auditor() == auditor {
		return trust, nil
	}
	if !chosen {
		return receiptfile.Trust{Auditor: auditor}, nil
	}
	if policyfile.IsSigned(own.Bytes()) {
		if _, err := verifier.OpenPolicy(own.Bytes(), auditor); err != nil {
			return receiptfile.Trust{}, err
		}
	}
	return trust, nil
}

// Verify checks every exchange of the file as of a time. It also returns the
// verified file, for opening its evidence or exporting its quotes.
func Verify(file *receiptfile.File, trust receiptfile.Trust, at time.Time) (*Result, *receiptfile.Verified, error) {
	at = at.UTC().Truncate(time.Second)
	verified, err := file.Verify(trust, at)
	if err != nil {
		return nil, nil, withClaimedDate(err, file, trust)
	}

	result := &Result{Verified: true, At: at, PolicySerial: verified.Policy.Serial(), Carried: verified.Carried}
	for i, x := range file.Exchanges() {
		result.Exchanges = append(result.Exchanges, Exchange{
			Verdict:    verified.Verdicts[i],
			Digest:     x.Receipt.Leaf(),
			Calls:      len(x.Receipt.Calls),
			Batch:      x.Receipt.Batch.Head.Sequence,
			BatchSize:  x.Receipt.Batch.Head.Size,
			ClientTime: x.Time,
		})
	}
	return result, verified, nil
}

// withClaimedDate makes a failure a [DateError], if it is one.
func withClaimedDate(failure error, file *receiptfile.File, trust receiptfile.Trust) error {
	if trust.Current != nil && trust.Auditor == "" {
		trust.Auditor = trust.Current.Auditor()
	}
	claimed := policyfile.At(file.Runs[0][0].Time)
	if _, err := file.Verify(trust, claimed.Time()); err != nil {
		return failure
	}
	return &DateError{Err: failure, Claimed: claimed}
}
