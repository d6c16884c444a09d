package client

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/internal/web/httpwire"
	"github.com/argos/argos/internal/web/transport"
	"github.com/argos/argos/transcript"
	"github.com/argos/argos/verifier"
)

// offerLife is how long statements are reused, which makes a single call a
// single round trip, and so how long a client may lag behind an update.
const offerLife = 2 * time.Second

// An offer is a service's statements, checked against the policy.
type offer struct {
	service    string
	dataset    verifier.Dataset
	statements []transcript.Statement // one for each shard
	fetched    time.Time
}

func (c *Client) lookUp(ctx context.Context, application, dataset string) (*offer, error) {
	service := cmp.Or(dataset, application)
	c.mu.Lock()
	o := c.offers[service]
	c.mu.Unlock()
	if o == nil || time.Since(o.fetched) > offerLife || o.dataset.Name != dataset {
		// Runs share one request, which must outlive any one of them.
		flight := c.lookups.DoChan(application+"/"+dataset, func() (any, error) {
			return c.fetch(context.WithoutCancel(ctx), service, dataset)
		})
		select {
		case result := <-flight:
			if result.Err != nil {
				return nil, result.Err
			}
			o = result.Val.(*offer)
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	for _, statement := range o.statements {
		if statement.Application != application {
			return nil, fmt.Errorf("%w: the server offers %s for the application %s, not %s; check the name and the command", verifier.ErrFailed, service, statement.Application, application)
		}
	}
	return o, nil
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
	o := &offer{service: service, dataset: verifier.Dataset{Name: dataset}, fetched: time.Now()}
	if s.Publication != "" {
		o.dataset.Publication = []byte(s.Publication)
	}
	if o.statements, err = parseStatements(s); err != nil {
		return nil, err
	}
	var provenance verifier.Provenance
	for _, statement := range o.statements {
		if provenance, err = c.policy.CheckStatement(statement, o.dataset, o.fetched); err != nil {
			return nil, err
		}
	}
	if err := checkCoverage(service, o.statements); err != nil {
		return nil, err
	}
	if provenance.Publisher != "" {
		v := sighting{publisher: sha256.Sum256([]byte(provenance.Publisher)), version: provenance.Version, commitment: o.statements[0].Commitment()}
		if err := c.state.see(dataset, v, seen); err != nil {
			return nil, err
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.offers[service] = o
	return o, nil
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
		return fmt.Errorf("%w: %w", ErrUnavailable, &wire.Refusal{Code: wire.Busy, Detail: service + " is not loaded yet", RetryAfter: time.Second})
	}
	first := statements[0]
	for i, s := range statements[1:] {
		if s.Commitment() != first.Commitment() || s.Shards != first.Shards || s.Scheme != first.Scheme {
			return fmt.Errorf("%w: shard %d of %s belongs to another version or partition than shard %d", verifier.ErrFailed, s.Shard, service, first.Shard)
		}
		if s.Shard <= statements[i].Shard {
			return fmt.Errorf("%w: shard %d of %s is repeated or out of order", verifier.ErrFailed, s.Shard, service)
		}
	}
	for shard := range first.Shards {
		if int(shard) == len(statements) || statements[shard].Shard != shard {
			return fmt.Errorf("%w: %w", ErrUnavailable, wire.Refuse(wire.Busy, "shard %d of %s is down (its %d shards count from 0)", shard, service, first.Shards))
		}
	}
	return nil
}
