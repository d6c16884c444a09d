package cmdenv

import (
	"errors"

	"github.com/argos/argos/internal/attest/receiptfile"
)

// ReceiptAdvice is the advice, for [Advise], of a command that checks saved receipts.
func ReceiptAdvice(err error) string {
	switch {
	case errors.Is(err, receiptfile.ErrNoPolicy):
		return "give the policy with --policy"
	case errors.Is(err, receiptfile.ErrNoEvidence):
		return "evidence is saved with --evidence"
	}
	return ""
}
