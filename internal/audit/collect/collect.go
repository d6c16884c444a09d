// Package collect keeps a client's receipts for an auditor. Make the client with
// [Receipts.Options], ask, and then take [Receipts.File]. Only verified exchanges
// are kept.
package collect

import (
	"slices"
	"sync"

	"github.com/argos/argos/client"
	"github.com/argos/argos/internal/attest/receiptfile"
	"github.com/argos/argos/verifier"
)

// Receipts are those of one client, which may run several queries at once.
type Receipts struct {
	// Evidence also keeps the messages and the client's key.
	Evidence bool

	mu       sync.Mutex
	runs     [][]receiptfile.Exchange
	verdicts []string
}

// Options make a client report to r.
func (r *Receipts) Options() []client.Option {
	options := []client.Option{client.OnVerified(r.add)}
	if r.Evidence {
		// With fresh keys, the key in the evidence opens these queries alone.
		options = append(options, client.KeepInputs(), client.WithFreshKeys())
	}
	return options
}

func (r *Receipts) add(results []*client.Result) {
	r.mu.Lock()
	defer r.mu.Unlock()

	var run []receiptfile.Exchange
	for _, result := range results {
		run = append(run, r.exchange(result))
		if verdict := result.Verdict.String(); !slices.Contains(r.verdicts, verdict) {
			r.verdicts = append(r.verdicts, verdict)
		}
	}
	r.runs = append(r.runs, run)
}

func (r *Receipts) exchange(result *client.Result) receiptfile.Exchange {
	exchange := receiptfile.Exchange{Receipt: result.Receipt, Dataset: result.Dataset, Time: result.Time}
	if r.Evidence {
		exchange.Inputs = result.Inputs
		exchange.Outputs = result.Outputs
		exchange.Secret = result.Secret
	}
	return exchange
}

// Verdicts returns each distinct verdict so far, as a line of text.
func (r *Receipts) Verdicts() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.verdicts)
}

// File returns the exchanges so far, which the client verified under policy.
func (r *Receipts) File(policy *verifier.Policy) *receiptfile.File {
	r.mu.Lock()
	defer r.mu.Unlock()

	file := receiptfile.New(policy)
	file.Runs = slices.Clone(r.runs)
	return file
}
