// Package proxy offers FHE, PIR and PSI as plain JSON to programs on the same
// machine. It is a client: it holds the keys, encrypts, verifies and decrypts.
// docs/proxy.md describes the routes.
package proxy

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-chi/chi/v5"

	"github.com/argos/argos/client"
	"github.com/argos/argos/internal/web/httpwire"
	"github.com/argos/argos/internal/web/transport"
	"github.com/argos/argos/verifier"
)

const (
	maxBody    = 64 << 20
	maxRunning = 8
	maxWaiting = 256
	ioTimeout  = time.Minute // to read a request's body, and to write its answer
	// clientAge bounds how long a changed or renewed policy goes unnoticed.
	clientAge = 30 * time.Second
)

// Connect returns a client under the policy as it is now.
type Connect func(...client.Option) (*client.Client, error)

// A session serves one request at a time, so its verdicts are that request's.
type session struct {
	client   *client.Client
	made     time.Time
	verdicts []*verifier.Verdict
}

type proxy struct {
	connect  Connect
	token    [sha256.Size]byte
	sessions chan *session
	admitted chan struct{}
}

// New returns the proxy's routes, open to requests that bear token.
func New(connect Connect, token string) http.Handler {
	p := &proxy{connect, sha256.Sum256([]byte(token)), make(chan *session, maxRunning), make(chan struct{}, maxRunning+maxWaiting)}
	for range maxRunning {
		p.sessions <- new(session)
	}
	r := chi.NewRouter()
	r.Use(p.authorize)
	r.Post("/v1/fhe", handle(p, compute))
	r.Post("/v1/pir/{dataset}", handle(p, lookUp))
	r.Post("/v1/psi/{dataset}", handle(p, match))
	const routes = "the routes are POST /v1/fhe, POST /v1/pir/DATASET and POST /v1/psi/DATASET"
	r.NotFound(func(w http.ResponseWriter, _ *http.Request) { refuse(w, http.StatusNotFound, "no-route", routes) })
	r.MethodNotAllowed(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Allow", http.MethodPost)
		refuse(w, http.StatusMethodNotAllowed, "no-route", routes)
	})
	return r
}

// authorize keeps out the machine's other users, and web pages, which can reach
// loopback but cannot read the token.
func (p *proxy) authorize(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		given := sha256.Sum256([]byte(strings.TrimSpace(token)))
		if !strings.EqualFold(scheme, "Bearer") || subtle.ConstantTimeCompare(given[:], p.token[:]) != 1 {
			w.Header().Set("WWW-Authenticate", "Bearer")
			refuse(w, http.StatusUnauthorized, "unauthorized", `send "Authorization: Bearer TOKEN", with the token in the file that argos proxy named when it started`)
			return
		}
		next.ServeHTTP(w, r)
	})
}

type answer[Result any] struct {
	Result   Result              `json:"result"`
	Verdicts []*verifier.Verdict `json:"verdicts"`
}

func handle[Request, Result any](p *proxy, ask func(context.Context, *client.Client, string, Request) (Result, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		s := p.acquire(r.Context())
		if s == nil {
			w.Header().Set("Retry-After", "1")
			refuse(w, http.StatusTooManyRequests, "busy", "too many requests are waiting")
			return
		}
		defer func() { p.sessions <- s; <-p.admitted }()
		var request Request
		if err := decode(w, r, &request); err != nil {
			fail(w, err)
			return
		}
		if err := s.prepare(p.connect); err != nil {
			fail(w, setupError{err})
			return
		}
		result, err := ask(r.Context(), s.client, chi.URLParam(r, "dataset"), request)
		if err != nil {
			fail(w, err)
			return
		}
		write(w, http.StatusOK, httpwire.TypeJSON, answer[Result]{result, s.verdicts})
	}
}

// acquire waits for a session. It returns nil if the queue is full.
func (p *proxy) acquire(ctx context.Context) *session {
	select {
	case p.admitted <- struct{}{}:
	default:
		return nil
	}
	select {
	case s := <-p.sessions:
		return s
	case <-ctx.Done():
		<-p.admitted
		return nil
	}
}

func (s *session) prepare(connect Connect) (err error) {
	if s.verdicts = nil; s.client != nil && time.Since(s.made) < clientAge {
		return nil
	}
	s.made = time.Now()
	s.client, err = connect(client.OnVerified(func(results []*client.Result) {
		for _, r := range results {
			s.verdicts = append(s.verdicts, r.Verdict)
		}
	}))
	return err
}

func decode[Request any](w http.ResponseWriter, r *http.Request, request *Request) error {
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(ioTimeout)) // only a broken connection refuses
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if err != nil {
		return fmt.Errorf("reading the body: %w", err)
	}
	_ = control.SetReadDeadline(time.Time{})
	if !utf8.Valid(body) { // the decoder would change such a key without a word
		return errors.New("the body is not UTF-8")
	}
	d := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(body, []byte("\uFEFF"))))
	d.DisallowUnknownFields()
	err = d.Decode(request)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("the body has a JSON %s where it cannot, in %q", wrong.Value, wrong.Field)
	} else if err != nil {
		return fmt.Errorf("the body is not the JSON object of this route: %w", err)
	}
	if _, err := d.Token(); err != io.EOF {
		return errors.New("more follows the JSON object")
	}
	return nil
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
		Type: "urn:argos:problem:" + code, Title: http.StatusText(status), Status: status, Detail: detail,
	})
}

func write[Body any](w http.ResponseWriter, status int, mediaType string, body Body) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(ioTimeout))
	w.Header().Set("Content-Type", mediaType)
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the caller has gone
}
