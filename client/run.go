package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/internal/web/transport"
	"github.com/argos/argos/verifier"
)

const (
	maxAttempts  = 8
	firstBackoff = 50 * time.Millisecond // doubles with each attempt
	maxWait      = time.Minute           // a longer Retry-After is reported, not waited for
)

// Run does one job with an application, on a dataset or, if that is "", on none.
//
// It checks the server's statements against the policy, and then calls attempt
// with one [Target] for each shard, in order. A whole dataset, or none, has one.
// After an unattested refusal (busy, unreachable, statement gone, keys missing)
// it calls attempt again, up to eight times in all, so attempt must return such
// errors, draw fresh randomness each time, and decrypt only after its last
// exchange has finished. After a failed check Run returns that failure, whatever
// attempt returns, and sends nothing more.
func (c *Client) Run(ctx context.Context, application, dataset string, attempt func(shards []*Target) error) error {
	keys := c.state.keyring()
	keysMissing := false
	var results []*Result
	err := retry(ctx, func() error {
		r := &run{client: c, keys: keys, keysMissing: keysMissing}
		err := r.try(ctx, application, dataset, attempt)
		results = r.results
		keysMissing = keysMissing || wire.CodeOf(err) == wire.KeysMissing
		if wire.CodeOf(err) != 0 {
			c.forget(cmp.Or(dataset, application))
		}
		return err
	})
	if err != nil {
		return err
	}

	if c.onVerified != nil {
		c.onVerified(results)
	}
	notifyObservers(ctx, results)
	return nil
}

// retry calls try again after a refusal that waiting may mend, and never after a failed check.
func retry(ctx context.Context, try func() error) error {
	for n := 1; ; n++ {
		err := try()
		wait, again := backoff(err, n)
		if !again || n == maxAttempts {
			return err
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return fmt.Errorf("%w, after: %w", context.Cause(ctx), err)
		}
	}
}

// backoff says whether, and after how long, to follow attempt n with another.
func backoff(err error, n int) (time.Duration, bool) {
	refusal, ok := errors.AsType[*wire.Refusal](err)
	if !ok || errors.Is(err, verifier.ErrFailed) {
		return 0, false
	}
	wait := firstBackoff << (n - 1)
	wait = wait/2 + rand.N(wait/2)
	switch refusal.Code {
	case wire.Gone, wire.KeysMissing: // a new look-up or upload mends these at once
		if n <= 2 {
			return 0, true
		}
		return wait, true
	case wire.Busy, wire.RateLimited:
		return refusal.RetryAfter + wait, refusal.RetryAfter <= maxWait
	}
	return 0, false
}

// A run is one attempt, whose exchanges may be concurrent.
type run struct {
	client *Client
	keys   *keyring
	offer  *offer

	keysMissing bool // an earlier attempt found that an enclave lacks the keys
	uploading   sync.Mutex

	mu      sync.Mutex
	failure error                // the first failed check
	open    map[*Exchange]string // the server's name for each exchange that has not ended
	results []*Result
}

func (r *run) try(ctx context.Context, application, dataset string, attempt func([]*Target) error) error {
	offer, err := r.client.lookUp(ctx, application, dataset)
	if err != nil {
		return r.noteFailure(err)
	}
	r.offer = offer
	r.open = map[*Exchange]string{}
	targets := make([]*Target, len(offer.statements))
	for i, statement := range offer.statements {
		targets[i] = &Target{run: r, statement: statement}
	}

	err = r.noteFailure(attempt(targets))
	if failure := r.failed(); failure != nil {
		return failure // and nothing more is sent, not even to abandon an exchange
	}
	r.abandon(ctx)
	slices.SortStableFunc(r.results, func(x, y *Result) int {
		return cmp.Compare(x.Receipt.Statement.Shard, y.Receipt.Statement.Shard)
	})
	return err
}

// noteFailure counts an answer that breaks the format as a failed check, and
// remembers the first failed check.
func (r *run) noteFailure(err error) error {
	if errors.Is(err, transport.ErrMalformed) && !errors.Is(err, verifier.ErrFailed) {
		err = fmt.Errorf("%w: %w", verifier.ErrFailed, err)
	}
	if errors.Is(err, verifier.ErrFailed) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.failure == nil {
			r.failure = err
		}
	}
	return err
}

func (r *run) failed() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.failure
}

// track records whether an exchange is still open at the server.
func (r *run) track(x *Exchange) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if x.ended {
		delete(r.open, x)
	} else {
		r.open[x] = x.name
	}
}

func (r *run) addResult(result *Result) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.results = append(r.results, result)
}

// abandon frees the exchanges left open. The server would expire them anyway.
func (r *run) abandon(ctx context.Context) {
	for _, name := range r.open {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		_ = r.client.transport.Abandon(ctx, name)
		cancel()
	}
}
