// Package httpwire holds what the two ends of the HTTP API share: its JSON
// documents, its errors and the framing of a [Reply]. A server turns a refusal
// into a [Problem] with [NewProblem], and a client gets the same code back from
// [Problem.Code].
package httpwire

import (
	"net/http"
	"strings"

	"github.com/argos/argos/internal/trusted/wire"
)

// The media types of the API.
const (
	TypeBinary  = "application/octet-stream"
	TypeJSON    = "application/json"
	TypeProblem = "application/problem+json"
	TypeText    = "text/plain; charset=utf-8"
)

// A Problem is an RFC 9457 error.
type Problem struct {
	Type   string `json:"type"`
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail"`
}

const problemPrefix = "urn:argos:problem:"

var problems = map[wire.Code]struct {
	name   string
	status int
}{
	wire.Failed:        {"failed", http.StatusInternalServerError},
	wire.Invalid:       {"invalid", http.StatusBadRequest},
	wire.Busy:          {"busy", http.StatusServiceUnavailable},
	wire.Gone:          {"gone", http.StatusGone},
	wire.KeysMissing:   {"keys-missing", http.StatusPreconditionFailed},
	wire.NotFound:      {"not-found", http.StatusNotFound},
	wire.TooLarge:      {"too-large", http.StatusRequestEntityTooLarge},
	wire.TooSlow:       {"too-slow", http.StatusRequestTimeout},
	wire.Unauthorized:  {"unauthorized", http.StatusUnauthorized},
	wire.Forbidden:     {"forbidden", http.StatusForbidden},
	wire.RateLimited:   {"rate-limited", http.StatusTooManyRequests},
	wire.QuotaExceeded: {"quota-exceeded", http.StatusTooManyRequests},
	wire.Conflict:      {"conflict", http.StatusConflict},
	wire.WrongMethod:   {"wrong-method", http.StatusMethodNotAllowed},
}

// ProblemTitles returns the title of every kind of problem.
func ProblemTitles() (titles []string) {
	for code := range problems {
		titles = append(titles, NewProblem(&wire.Refusal{Code: code}).Title)
	}
	return titles
}

// NewProblem describes a refusal.
func NewProblem(r *wire.Refusal) Problem {
	p, ok := problems[r.Code]
	if !ok {
		p = problems[wire.Failed]
	}
	return Problem{
		Type:   problemPrefix + p.name,
		Title:  strings.ReplaceAll(p.name, "-", " "),
		Status: p.status,
		Detail: r.Detail,
	}
}

// Code returns the problem's code. One of another type, such as a reverse
// proxy's, is judged by its status.
func (p Problem) Code() wire.Code {
	for code, known := range problems {
		if p.Type == problemPrefix+known.name {
			return code
		}
	}
	switch p.Status {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return wire.Busy
	}
	return wire.Failed
}
