package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/argos/argos/internal/web/connection"
	"github.com/argos/argos/verifier"
)

// Connect returns a client under the signed policy that the server hands out, and
// with [WithRenewal]. The invitation needs only a Server and an Auditor.
//
// A policy that is not the auditor's, or has expired, is a failed check. With
// [WithStateDir], so is one that is older than any seen before.
func Connect(ctx context.Context, invitation Invitation, options ...Option) (*Client, error) {
	invitation, err := invitation.checked()
	if err != nil {
		return nil, err
	}
	c, err := newClient(invitation.Server, append([]Option{WithToken(invitation.Token)}, options...))
	if err != nil {
		return nil, err
	}
	if invitation.Certificate != "" {
		if err := c.transport.TrustOnly([]byte(invitation.Certificate)); err != nil {
			return nil, fmt.Errorf("the invitation's certificate: %w", err)
		}
	}

	c.renewing = true
	c.policies = connection.Follow(invitation.Auditor, c.state.dir, nil)
	err = retry(ctx, func() error { return c.policies.Fetch(ctx, c.transport, time.Now()) })
	if err != nil {
		return nil, err
	}
	return c, nil
}

// WithRenewal makes a client from [New], whose policy must be signed, take up that
// auditor's newer policies from the server. It ignores an older or a forged one, and
// goes on under its own until that expires.
//
// The client looks for a new policy before a run, whenever it asks what the server
// offers. It never does so to get past a failed check.
func WithRenewal() Option { return func(c *Client) { c.renewing = true } }

// Policy returns the policy that the client holds now.
func (c *Client) Policy() *verifier.Policy { return c.policies.Policy() }

// startFrom gives the client its first policy.
func (c *Client) startFrom(policy *verifier.Policy) error {
	if !c.renewing {
		c.policies = connection.Follow("", "", policy)
		return nil
	}
	if _, err := verifier.OpenPolicy(policy.Bytes(), policy.Auditor()); err != nil {
		return errors.New("only a signed policy can be renewed")
	}
	c.policies = connection.Follow(policy.Auditor(), c.state.dir, policy)
	return nil
}

// renew returns the policy for a new offer.
func (c *Client) renew(ctx context.Context) (*verifier.Policy, error) {
	if !c.renewing {
		return c.Policy(), nil
	}
	err := c.policies.Refresh(ctx, c.transport, time.Now())
	return c.Policy(), err
}
