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
	keys, keysMissing := c.state.keyring(), false
	for n := 1; ; n++ {
		a := &run{client: c, keys: keys, keysMissing: keysMissing}
		err := a.try(ctx, application, dataset, attempt)
		if err == nil {
			if c.observe != nil {
				c.observe(a.results)
			}
			return nil
		}
		wait, again := backoff(err, n)
		if !again || n == maxAttempts {
			return err
		}
		keysMissing = keysMissing || wire.CodeOf(err) == wire.KeysMissing
		c.forget(cmp.Or(dataset, application))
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
	case wire.Gone, wire.KeysMissing:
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
	failure error // the first failed check
	open    map[*Exchange]string
	results []*Result
}

func (a *run) try(ctx context.Context, application, dataset string, attempt func([]*Target) error) (err error) {
	if a.offer, err = a.client.lookUp(ctx, application, dataset); err != nil {
		return a.judge(err)
	}
	a.open = map[*Exchange]string{}
	targets := make([]*Target, len(a.offer.statements))
	for i, statement := range a.offer.statements {
		targets[i] = &Target{run: a, statement: statement}
	}
	err = a.judge(attempt(targets))
	if failure := a.failed(); failure != nil {
		return failure
	}
	a.abandon(ctx)
	slices.SortStableFunc(a.results, func(x, y *Result) int {
		return cmp.Compare(x.Receipt.Statement.Shard, y.Receipt.Statement.Shard)
	})
	return err
}

// judge counts an answer that breaks the format as a failed check, and
// remembers the first failed check.
func (a *run) judge(err error) error {
	if errors.Is(err, transport.ErrMalformed) && !errors.Is(err, verifier.ErrFailed) {
		err = fmt.Errorf("%w: %w", verifier.ErrFailed, err)
	}
	if errors.Is(err, verifier.ErrFailed) {
		a.mu.Lock()
		defer a.mu.Unlock()
		if a.failure == nil {
			a.failure = err
		}
	}
	return err
}

func (a *run) failed() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.failure
}

// abandon frees the exchanges left open. The server would expire them anyway.
func (a *run) abandon(ctx context.Context) {
	for _, name := range a.open {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		_ = a.client.transport.Abandon(ctx, name)
		cancel()
	}
}
