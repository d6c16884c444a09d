// Package wire holds the vocabulary that crosses process boundaries: refusals,
// the operations on the monitor's and the enclaves' sockets, and their limits.
package wire

import (
	"errors"
	"fmt"
	"time"
)

// MaxMessage is the largest input or output of one call, in bytes.
const MaxMessage = 64 << 20

// A Code is the kind of a [Refusal].
type Code uint8

// The codes. Their numbers travel on the sockets and must not change.
const (
	Failed        Code = iota + 1 // a fault in the server
	Invalid                       // the request is malformed or past a limit
	Busy                          // overloaded, starting, or short of a part for now
	Gone                          // the statement or exchange no longer exists
	KeysMissing                   // the enclave lacks the evaluation keys named
	NotFound                      // no such service or route
	TooLarge                      // the body is over the size limit
	TooSlow                       // the body arrived too slowly
	Unauthorized                  // no token, or an unknown one
	Forbidden                     // the route is off, or the token may not use it
	RateLimited                   // too many requests from this client
	QuotaExceeded                 // the client has used up its PSI items, or its rows
	Conflict                      // the request does not fit the server's present state
	WrongMethod                   // the route takes another HTTP method
)

// A Refusal is an unattested answer in place of an output.
type Refusal struct {
	Code       Code
	Detail     string
	RetryAfter time.Duration // zero when the refusal gives no advice
}

func (r *Refusal) Error() string { return r.Detail }

// Is matches any refusal of the same code.
func (r *Refusal) Is(target error) bool {
	other, ok := target.(*Refusal)
	return ok && other.Code == r.Code
}

// Refuse returns a refusal with a formatted detail.
func Refuse(code Code, format string, args ...any) *Refusal {
	return &Refusal{Code: code, Detail: fmt.Sprintf(format, args...)}
}

// CodeOf returns the code of the refusal that err wraps, or 0.
func CodeOf(err error) Code {
	if r, ok := errors.AsType[*Refusal](err); ok {
		return r.Code
	}
	return 0
}

// AsRefusal describes err as a refusal, with the fallback code if it wraps none.
func AsRefusal(err error, fallback Code) *Refusal {
	if r, ok := errors.AsType[*Refusal](err); ok {
		return &Refusal{Code: r.Code, Detail: err.Error(), RetryAfter: r.RetryAfter}
	}
	return &Refusal{Code: fallback, Detail: err.Error()}
}
