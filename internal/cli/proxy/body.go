package proxy

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"
	"unicode/utf8"

	"github.com/argos/argos/client"
	"github.com/argos/argos/internal/base/textfile"
	"github.com/argos/argos/internal/web/httpwire"
	"github.com/argos/argos/internal/web/transport"
	"github.com/argos/argos/verifier"
)

const (
	maxBody   = 64 << 20
	ioTimeout = time.Minute // to read a request's body, and to write its answer
)

func readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(ioTimeout)) // only a broken connection refuses
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if err != nil {
		return nil, fmt.Errorf("reading the body: %w", err)
	}
	_ = control.SetReadDeadline(time.Time{})
	return body, nil
}

// decode takes exactly one JSON object, with no field that Request lacks.
func decode[Request any](body []byte) (Request, error) {
	var request Request
	if !utf8.Valid(body) { // the decoder would silently change a key that is not
		return request, errors.New("the body is not UTF-8")
	}

	decoder := json.NewDecoder(textfile.NewReader(bytes.NewReader(body)))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&request)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return request, fmt.Errorf("the body has a JSON %s where it cannot, in %q", wrong.Value, wrong.Field)
	}
	if err != nil {
		return request, fmt.Errorf("the body is not the JSON object of this route: %w", err)
	}

	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return request, errors.New("more follows the JSON object")
	}
	return request, nil
}

// A setupError is the fault of the proxy's own files, not of the request.
type setupError struct{ error }

func (e setupError) Unwrap() error { return e.error }

func fail(w http.ResponseWriter, err error) {
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	_, setup := errors.AsType[setupError](err)
	switch {
	case errors.Is(err, verifier.ErrFailed), errors.Is(err, transport.ErrMalformed):
		// Not a 5xx status, which many HTTP libraries would try again.
		refuse(w, http.StatusFailedDependency, "verification-failed", err.Error())
	case errors.Is(err, client.ErrUnavailable), errors.Is(err, context.Canceled):
		if wait, said := client.RetryAfter(err); said {
			w.Header().Set("Retry-After", fmt.Sprintf("%.0f", wait.Seconds()))
		}
		refuse(w, http.StatusServiceUnavailable, "unavailable", err.Error())
	case setup:
		refuse(w, http.StatusInternalServerError, "misconfigured", err.Error())
	case tooLarge:
		refuse(w, http.StatusRequestEntityTooLarge, "too-large", "the body is over 64 MiB")
	default:
		refuse(w, http.StatusBadRequest, "invalid", err.Error())
	}
}

func refuse(w http.ResponseWriter, status int, code, detail string) {
	write(w, status, httpwire.TypeProblem, httpwire.Problem{
		Type:   "urn:argos:problem:" + code,
		Title:  http.StatusText(status),
		Status: status,
		Detail: detail,
	})
}

func write[Body any](w http.ResponseWriter, status int, mediaType string, body Body) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(ioTimeout))
	w.Header().Set("Content-Type", mediaType)
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // it fails only if the caller has gone
}
