package proxy

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/go-chi/chi/v5"

	"github.com/argos/argos/client"
	"github.com/argos/argos/internal/web/httpwire"
	"github.com/argos/argos/receipt"
	"github.com/argos/argos/verifier"
)

// A Route is a path that takes a JSON object by POST.
type Route struct {
	// Example shows a request's body in the help.
	Example string

	pattern string
	serve   func(http.ResponseWriter, *http.Request, *sharedClient) error
}

// An Ask answers one request through a verifying client. dataset is the name in
// the request's path, if the route has one. An error that is not the server's
// counts as the request's fault.
type Ask[Request, Result any] func(ctx context.Context, c *client.Client, dataset string, r Request) (Result, error)

type answer[Result any] struct {
	Result   Result              `json:"result"`
	Verdicts []*verifier.Verdict `json:"verdicts"`
	Notes    []string            `json:"notes,omitempty"`
}

// A noter is a result with remarks that a command would print on standard error.
type noter interface{ Notes() []string }

// NewRoute returns a route that decodes a Request, asks, and sends the Result with
// its verdicts, and its Notes if it has that method. In the pattern,
// {dataset} stands for a dataset's name.
func NewRoute[Request, Result any](pattern, example string, ask Ask[Request, Result]) Route {
	serve := func(w http.ResponseWriter, r *http.Request, shared *sharedClient) error {
		body, err := readBody(w, r)
		if err != nil {
			return err
		}
		request, err := decode[Request](body)
		if err != nil {
			return err
		}
		c, err := shared.get()
		if err != nil {
			return setupError{err}
		}

		var recorder receipt.Recorder
		result, err := ask(client.Observe(r.Context(), recorder.Add), c, chi.URLParam(r, "dataset"), request)
		if err != nil {
			return err
		}
		a := answer[Result]{Result: result, Verdicts: recorder.Verdicts()}
		if noted, ok := any(result).(noter); ok {
			a.Notes = noted.Notes()
		}
		write(w, http.StatusOK, httpwire.TypeJSON, a)
		return nil
	}
	return Route{Example: example, pattern: pattern, serve: serve}
}

// String returns the route as a user is shown it.
func (r Route) String() string {
	return "POST " + strings.Replace(r.pattern, "{dataset}", "DATASET", 1)
}

// Values returns the values in a request's list. It refuses a null, which
// encoding/json would read as "" or 0 were the list not one of pointers.
func Values[T any](field string, list []*T) ([]T, error) {
	values := make([]T, len(list))
	for i, value := range list {
		if value == nil {
			return nil, fmt.Errorf("%s[%d] is null", field, i)
		}
		values[i] = *value
	}
	return values, nil
}
