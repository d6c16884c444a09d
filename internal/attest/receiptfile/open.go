package receiptfile

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/argos/argos/internal/attest/evidence"
	"github.com/argos/argos/verifier"
)

// ErrNoEvidence means that a file was saved without its messages and key.
var ErrNoEvidence = errors.New("the file holds only receipts")

// Open checks an evidence file's messages against the verified receipts, and
// only then has the application decrypt them. It returns an account of each run.
func (v *Verified) Open(private *File) ([]evidence.Account, error) {
	if !private.Private {
		return nil, ErrNoEvidence
	}
	if !slices.EqualFunc(v.file.Runs, private.Runs, sameReceipts) {
		return nil, fmt.Errorf("%w: the evidence belongs to another receipt", verifier.ErrFailed)
	}
	for _, x := range private.Exchanges() {
		if !x.messagesMatchReceipt() {
			return nil, fmt.Errorf("%w: the saved messages are not the ones that the TPM attested", verifier.ErrFailed)
		}
	}

	accounts := make([]evidence.Account, len(private.Runs))
	for i, run := range private.Runs {
		account, err := openRun(run)
		if err != nil {
			return nil, err
		}
		accounts[i] = account
	}
	return accounts, nil
}

func sameReceipts(a, b []Exchange) bool {
	return slices.EqualFunc(a, b, func(x, y Exchange) bool { return reflect.DeepEqual(x.Receipt, y.Receipt) })
}

func (x Exchange) messagesMatchReceipt() bool {
	calls := x.Receipt.Calls
	if len(x.Inputs) != len(calls) || len(x.Outputs) != len(calls) {
		return false
	}
	for i, call := range calls {
		if call.Input != sha256.Sum256(x.Inputs[i]) || call.Output != sha256.Sum256(x.Outputs[i]) {
			return false
		}
	}
	return true
}

// openRun decrypts, so every message of the file must have matched first.
func openRun(run []Exchange) (evidence.Account, error) {
	exchanges := make([]evidence.Exchange, len(run))
	for i, x := range run {
		exchanges[i] = evidence.Exchange{
			Statement: x.Receipt.Statement,
			Inputs:    x.Inputs,
			Outputs:   x.Outputs,
			Secret:    x.Secret,
		}
	}

	account, err := evidence.Open(exchanges)
	if err != nil && !errors.Is(err, verifier.ErrFailed) {
		err = fmt.Errorf("%w: the saved secret does not fit the messages: %w", verifier.ErrFailed, err)
	}
	return account, err
}
