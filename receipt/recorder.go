package receipt

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/argos/argos/client"
	"github.com/argos/argos/internal/attest/receiptfile"
	"github.com/argos/argos/verifier"
)

// A Recorder keeps the receipts of verified queries. Its zero value is ready, and it
// is safe for concurrent use.
type Recorder struct {
	mu       sync.Mutex
	runs     []run
	verdicts []*verifier.Verdict
}

// A run is the exchanges of one [client.Client.Run], and the policy that they passed.
type run struct {
	exchanges []receiptfile.Exchange
	policy    *verifier.Policy
}

// Add keeps one query's results. Give it to [client.Observe] or [client.OnVerified].
func (r *Recorder) Add(results []*client.Result) {
	if len(results) == 0 {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()

	added := run{policy: results[0].Policy}
	for _, result := range results {
		added.exchanges = append(added.exchanges, exchangeOf(result))
		r.verdicts = append(r.verdicts, result.Verdict)
	}
	r.runs = append(r.runs, added)
}

func exchangeOf(result *client.Result) receiptfile.Exchange {
	exchange := receiptfile.Exchange{Receipt: result.Receipt, Dataset: result.Dataset, Time: result.Time}
	if result.Inputs != nil {
		exchange.Inputs = result.Inputs
		exchange.Outputs = result.Outputs
		exchange.Secret = result.Secret
	}
	return exchange
}

// Verdicts returns a verdict for each query and shard so far.
func (r *Recorder) Verdicts() []*verifier.Verdict {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.verdicts)
}

// File returns the receipts so far. A file carries one policy, which is the newest that
// any of them passed. So it fails if a renewal dropped what an earlier receipt shows.
func (r *Recorder) File() (*File, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.runs) == 0 {
		return nil, errors.New("there is no receipt, because nothing was asked")
	}

	policy := r.newestPolicy()
	content := receiptfile.New(policy)
	content.Private = true
	for _, run := range r.runs {
		if err := run.checkUnder(policy); err != nil {
			// Not wrapped: the server has failed no check.
			return nil, fmt.Errorf("the policy changed between the queries, so their receipts cannot share a file: %s",
				err.Error())
		}
		content.Runs = append(content.Runs, run.exchanges)
		content.Private = content.Private && run.exchanges[0].Inputs != nil
	}
	return &File{content}, nil
}

func (r *Recorder) newestPolicy() *verifier.Policy {
	newest := r.runs[0].policy
	for _, run := range r.runs {
		if run.policy.Serial() > newest.Serial() {
			newest = run.policy
		}
	}
	return newest
}

func (r run) checkUnder(policy *verifier.Policy) error {
	if policy == r.policy {
		return nil
	}
	for _, x := range r.exchanges {
		if _, err := policy.Verify(x.Receipt, x.Dataset, x.Time); err != nil {
			return err
		}
	}
	return nil
}
