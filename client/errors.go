package client

import (
	"errors"
	"time"

	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/internal/web/transport"
)

// ErrUnavailable is wrapped by errors that mean that the server was
// unreachable, busy or refusing, even after starting over.
var ErrUnavailable = transport.ErrUnavailable

// An error that wraps [ErrUnavailable] may also wrap the server's reason, which
// nothing attests. A server that cannot be reached gives none.
var (
	// ErrBusy means that the server is overloaded or loading, or limits this client's rate.
	ErrBusy = transport.ErrBusy
	// ErrQuota means that a day's quota is used up. [RetryAfter] says when it starts again.
	ErrQuota = transport.ErrQuota
	// ErrUnauthorized means that the token is missing, unknown or revoked, or may not do this.
	ErrUnauthorized = transport.ErrUnauthorized
	// ErrUnknownDataset means that the server has no dataset or application of that name.
	ErrUnknownDataset = transport.ErrUnknownDataset
	// ErrNoPolicy means that the server hands out no signed policy.
	ErrNoPolicy = transport.ErrNoPolicy
)

// RetryAfter returns how long the server asked the client to wait, if it refused and said.
func RetryAfter(err error) (time.Duration, bool) {
	refusal, ok := errors.AsType[*wire.Refusal](err)
	if !ok || refusal.RetryAfter == 0 {
		return 0, false
	}
	return refusal.RetryAfter, true
}
