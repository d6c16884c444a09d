package client

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/argos/argos/internal/data/apps"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/internal/web/httpwire"
	"github.com/argos/argos/internal/web/transport"
	"github.com/argos/argos/transcript"
	"github.com/argos/argos/verifier"
)

// offerTTL is how long statements are reused, which makes a single call a
// single round trip, and so how long a client may lag behind an update or
// a new policy.
const offerTTL = 2 * time.Second

// An offer is a service's statements, checked against the policy.
type offer struct {
	policy     *verifier.Policy // which also judges every exchange under the offer
	service    string
	dataset    verifier.Dataset
	statements []transcript.Statement // one for each shard
	fetched    time.Time
}

// fresh reports whether the offer is younger than offerTTL, and its policy is
// still the client's and in force.
func (o *offer) fresh(policy *verifier.Policy) bool {
	expires := policy.Expires()
	inForce := expires.IsZero() || time.Now().Before(expires)
	return time.Since(o.fetched) <= offerTTL && o.policy == policy && inForce
}

// lookUp returns the offer for a dataset, or for an application that has none.
func (c *Client) lookUp(ctx context.Context, application, dataset string) (*offer, error) {
	o, err := c.recentOffer(ctx, application, dataset)
	if err != nil {
		return nil, err
	}
	for _, statement := range o.statements {
		if statement.Application != application {
			return nil, wrongApplication(o.service, statement, application)
		}
	}
	return o, nil
}

// wrongApplication tells the caller's mistake from the server's. The statement's
// application is the server's claim. But its header has passed the policy, under
// the dataset's commitment, so the kind of dataset is the publisher's word.
func wrongApplication(service string, statement transcript.Statement, wanted string) error {
	if header, err := dataset.ParseHeader(statement.Header, nil); err == nil {
		serving := apps.Serving(header.Kind).Name
		builtIn := apps.Named(wanted).Name != ""
		if builtIn && serving != wanted && serving == statement.Application {
			return fmt.Errorf("%s is a dataset for %s, not for %s; check the name and the command",
				service, serving, wanted)
		}
	}
	return fmt.Errorf("%w: the server offers %s for the application %s, not %s; check the name and the command",
		verifier.ErrFailed, service, statement.Application, wanted)
}

// recentOffer fetches the offer unless it has one that is still fresh.
func (c *Client) recentOffer(ctx context.Context, application, dataset string) (*offer, error) {
	service := cmp.Or(dataset, application)
	c.mu.Lock()
	o := c.offers[service]
	c.mu.Unlock()
	if o != nil && o.fresh(c.Policy()) && o.dataset.Name == dataset {
		return o, nil
	}

	// Runs share one request, which must outlive any one of them.
	flight := c.lookups.DoChan(application+"/"+dataset, func() (any, error) {
		return c.fetch(context.WithoutCancel(ctx), service, dataset)
	})
	select {
	case result := <-flight:
		if result.Err != nil {
			return nil, result.Err
		}
		return result.Val.(*offer), nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (c *Client) forget(service string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.offers, service)
}

func (c *Client) fetch(ctx context.Context, service, dataset string) (*offer, error) {
	// Read what has been seen before asking: a version that another process sees
	// meanwhile does not make this answer a rollback.
	seen, err := c.state.seen(dataset)
	if err != nil {
		return nil, err
	}
	s, err := c.transport.Service(ctx, service)
	if err != nil {
		return nil, err
	}
	// The policy comes second, so that it is no older than what it judges.
	policy, err := c.renew(ctx)
	if err != nil {
		return nil, err
	}

	o := &offer{policy: policy, service: service, dataset: verifier.Dataset{Name: dataset}, fetched: time.Now()}
	if s.Publication != "" {
		o.dataset.Publication = []byte(s.Publication)
	}
	if o.statements, err = parseStatements(s); err != nil {
		return nil, err
	}
	if err := c.checkOffer(o, seen); err != nil {
		return nil, err
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	c.offers[service] = o
	return o, nil
}

// checkOffer checks the statements against the policy and each other, and a
// signed version against those seen before.
func (c *Client) checkOffer(o *offer, seen []signedVersion) error {
	var provenance verifier.Provenance
	for _, statement := range o.statements {
		var err error
		if provenance, err = o.policy.CheckStatement(statement, o.dataset, o.fetched); err != nil {
			return err
		}
	}
	if err := checkCoverage(o.service, o.statements); err != nil {
		return err
	}
	if provenance.Publisher == "" {
		return nil
	}

	offered := signedVersion{
		publisher:  sha256.Sum256([]byte(provenance.Publisher)),
		version:    provenance.Version,
		commitment: o.statements[0].Commitment(),
	}
	return c.state.accept(o.dataset.Name, offered, seen)
}

func parseStatements(s httpwire.Service) ([]transcript.Statement, error) {
	statements := make([]transcript.Statement, len(s.Statements))
	for i, encoded := range s.Statements {
		if err := statements[i].UnmarshalBinary(encoded); err != nil {
			return nil, fmt.Errorf("%w: %w", transport.ErrMalformed, err)
		}
	}
	return statements, nil
}

// checkCoverage checks that the statements are every shard of one dataset, once.
func checkCoverage(service string, statements []transcript.Statement) error {
	if len(statements) == 0 {
		loading := &wire.Refusal{Code: wire.Busy, Detail: service + " is not loaded yet", RetryAfter: time.Second}
		return transport.Refused(loading)
	}

	first := statements[0]
	for i := 1; i < len(statements); i++ {
		s := statements[i]
		if s.Commitment() != first.Commitment() || s.Shards != first.Shards || s.Scheme != first.Scheme {
			return fmt.Errorf("%w: shard %d of %s belongs to another version or partition than shard %d",
				verifier.ErrFailed, s.Shard, service, first.Shard)
		}
		if s.Shard <= statements[i-1].Shard {
			return fmt.Errorf("%w: shard %d of %s is repeated or out of order", verifier.ErrFailed, s.Shard, service)
		}
	}

	for shard := range first.Shards {
		if int(shard) == len(statements) || statements[shard].Shard != shard {
			down := wire.Refuse(wire.Busy, "shard %d of %s is down (its %d shards count from 0)",
				shard, service, first.Shards)
			return transport.Refused(down)
		}
	}
	return nil
}
