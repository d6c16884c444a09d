// Package client runs exchanges with an Argos server, and returns an enclave's
// outputs once their evidence has passed a [verifier.Policy].
//
// To use FHE, PIR or PSI, make a [Client] with [Connect] and give it to package
// fhe, pir or psi. [New] is for a policy that you have already. To talk to
// an enclave of your own, call [Client.Run].
//
// Two kinds of error matter. One that wraps [verifier.ErrFailed] means that
// the server's evidence is wrong: stop, and do not ask again. One that wraps
// [ErrUnavailable] means that the server could not be reached or refused, which
// proves nothing either way.
package client

import (
	"context"
	"net/http"
	"strings"
	"sync"

	"golang.org/x/sync/singleflight"

	"github.com/argos/argos/internal/web/connection"
	"github.com/argos/argos/internal/web/transport"
	"github.com/argos/argos/verifier"
)

// A Client talks to one server or fleet under one policy, or under one auditor's
// newest. It is safe for concurrent use, and a program needs only one.
type Client struct {
	transport  *transport.Client
	policies   *connection.Follower
	renewing   bool
	state      state
	keepInputs bool
	onVerified func([]*Result)

	lookups singleflight.Group
	mu      sync.Mutex
	offers  map[string]*offer
}

// An Option changes a default of [Connect] or [New].
type Option func(*Client)

// WithToken sends a bearer token. It is never sent unencrypted off the machine.
// White space around it, such as a file's last newline, is ignored.
func WithToken(token string) Option {
	return func(c *Client) { c.transport.Token = strings.TrimSpace(token) }
}

// WithHTTPClient makes requests with h, for example to trust a private CA.
func WithHTTPClient(h *http.Client) Option { return func(c *Client) { c.transport.HTTP = h } }

// WithStateDir keeps the client's secret, and the newest policy and dataset
// versions that it has seen, in a folder that only its owner can read. Without it
// they last as long as the Client.
func WithStateDir(dir string) Option { return func(c *Client) { c.state.dir = dir } }

// WithFreshKeys gives each run new keys, so that the server cannot link runs by
// them. It costs an upload of evaluation keys each time.
func WithFreshKeys() Option { return func(c *Client) { c.state.fresh = true } }

// KeepInputs fills [Result.Inputs] and [Result.Secret]. It implies [WithFreshKeys],
// so that a secret opens its own run and no other.
func KeepInputs() Option {
	return func(c *Client) {
		c.keepInputs = true
		c.state.fresh = true
	}
}

// OnVerified calls f at the end of each successful [Client.Run], with its
// exchanges in the order of their shards. Uploads of keys are left out.
func OnVerified(f func([]*Result)) Option { return func(c *Client) { c.onVerified = f } }

type observerKey struct{}

// Observe is [OnVerified] for the runs under one context, so that goroutines which
// share a client each see their own. Earlier observers of ctx are still called.
func Observe(ctx context.Context, f func([]*Result)) context.Context {
	return context.WithValue(ctx, observerKey{}, func(results []*Result) {
		notifyObservers(ctx, results)
		f(results)
	})
}

func notifyObservers(ctx context.Context, results []*Result) {
	if observer, ok := ctx.Value(observerKey{}).(func([]*Result)); ok {
		observer(results)
	}
}

// New returns a client for the server's URL. Several URLs joined by commas name
// the gateways of one fleet, and the client moves on when one is down.
func New(server string, policy *verifier.Policy, options ...Option) (*Client, error) {
	c, err := newClient(server, options)
	if err != nil {
		return nil, err
	}
	if err := c.startFrom(policy); err != nil {
		return nil, err
	}
	return c, nil
}

// newClient returns a client that has no policy yet.
func newClient(server string, options []Option) (*Client, error) {
	t, err := transport.New(server)
	if err != nil {
		return nil, err
	}
	c := &Client{transport: t, offers: map[string]*offer{}}
	for _, option := range options {
		option(c)
	}
	if err := c.state.open(); err != nil {
		return nil, err
	}
	return c, nil
}
