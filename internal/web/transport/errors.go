package transport

import (
	"errors"
	"fmt"

	"github.com/argos/argos/internal/trusted/wire"
)

var (
	// ErrUnavailable is wrapped by every error that means that the server could
	// not be reached, or refused. A refusal also wraps a [wire.Refusal].
	ErrUnavailable = errors.New("no result from the server")
	// ErrMalformed is wrapped when a successful answer breaks the API's format.
	ErrMalformed = errors.New("malformed answer")
	// ErrCertificate is wrapped, with ErrUnavailable, when the server's TLS
	// certificate does not verify.
	ErrCertificate = errors.New("its certificate is not trusted")
)

// The reasons for a refusal that callers tell apart. Each comes with ErrUnavailable.
var (
	ErrBusy           = errors.New("the server is busy")
	ErrQuota          = errors.New("over the server's quota")
	ErrUnauthorized   = errors.New("not authorised")
	ErrUnknownDataset = errors.New("the server has no such dataset")
	ErrNoPolicy       = errors.New("the server has no signed policy")
)

var reasons = map[wire.Code]error{
	wire.Busy:          ErrBusy,
	wire.RateLimited:   ErrBusy,
	wire.QuotaExceeded: ErrQuota,
	wire.Unauthorized:  ErrUnauthorized,
	wire.Forbidden:     ErrUnauthorized,
}

// Refused returns the error for a refusal that the server gave.
func Refused(r *wire.Refusal) error {
	err := fmt.Errorf("%w: %w", ErrUnavailable, r)
	if reason, ok := reasons[r.Code]; ok {
		return &reasonedError{error: err, reason: reason}
	}
	return err
}

// ifNotFound gives "not found" the meaning that it has on one route.
func ifNotFound(err, reason error) error {
	if wire.CodeOf(err) == wire.NotFound {
		return &reasonedError{error: err, reason: reason}
	}
	return err
}

// A reasonedError matches its reason, and keeps the server's own words.
type reasonedError struct {
	error
	reason error
}

func (e *reasonedError) Unwrap() []error { return []error{e.error, e.reason} }
