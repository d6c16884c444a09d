// Package proxy offers the applications as plain JSON to programs on the same
// machine. Each application makes its routes with [NewRoute], and [New] serves them.
//
// The proxy is a client: it holds the keys, encrypts, verifies and decrypts. It
// answers only requests that bear its token, and bounds how many run and wait.
package proxy

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"strings"
	"time"

	"github.com/go-chi/chi/v5"

	"github.com/argos/argos/client"
	"github.com/argos/argos/verifier"
)

const (
	maxRunning = 8
	maxWaiting = 256
	// clientAge bounds how long a changed or renewed policy goes unnoticed.
	clientAge = 30 * time.Second
)

// Connect returns a client under the policy as it is now.
type Connect func(...client.Option) (*client.Client, error)

type proxy struct {
	connect   Connect
	tokenHash [sha256.Size]byte
	idle      chan *session
	admitted  chan struct{} // a slot for each request that runs or waits
}

// New returns a handler for the routes, open to requests that bear token.
func New(connect Connect, token string, routes []Route) http.Handler {
	p := &proxy{
		connect:   connect,
		tokenHash: sha256.Sum256([]byte(token)),
		idle:      make(chan *session, maxRunning),
		admitted:  make(chan struct{}, maxRunning+maxWaiting),
	}
	for range maxRunning {
		p.idle <- new(session)
	}

	router := chi.NewRouter()
	router.Use(p.authorize)
	for _, route := range routes {
		router.Post(route.pattern, p.withSession(route))
	}

	known := "the routes are " + listRoutes(routes)
	router.NotFound(func(w http.ResponseWriter, _ *http.Request) {
		refuse(w, http.StatusNotFound, "no-route", known)
	})
	router.MethodNotAllowed(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Allow", http.MethodPost)
		refuse(w, http.StatusMethodNotAllowed, "no-route", known)
	})
	return router
}

func listRoutes(routes []Route) string {
	var list strings.Builder
	for i, route := range routes {
		if i > 0 && i == len(routes)-1 {
			list.WriteString(" and ")
		} else if i > 0 {
			list.WriteString(", ")
		}
		list.WriteString(route.String())
	}
	return list.String()
}

// authorize keeps out the machine's other users, and web pages, which can reach
// loopback but cannot read the token.
func (p *proxy) authorize(next http.Handler) http.Handler {
	const advice = `send "Authorization: Bearer TOKEN", ` +
		"with the token in the file that argos proxy named when it started"
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !p.bearsToken(r) {
			w.Header().Set("WWW-Authenticate", "Bearer")
			refuse(w, http.StatusUnauthorized, "unauthorized", advice)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (p *proxy) bearsToken(r *http.Request) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	hash := sha256.Sum256([]byte(strings.TrimSpace(token)))
	return strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare(hash[:], p.tokenHash[:]) == 1
}

// withSession lets a route read its request only once it has a session, which
// bounds the memory that bodies take.
func (p *proxy) withSession(route Route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		s := p.acquire(r.Context())
		if s == nil {
			w.Header().Set("Retry-After", "1")
			refuse(w, http.StatusTooManyRequests, "busy", "too many requests are waiting")
			return
		}
		defer p.release(s)

		if err := route.serve(w, r, s, p.connect); err != nil {
			fail(w, err)
		}
	}
}

// acquire waits for a session. It returns nil if the queue is full, or ctx ends.
func (p *proxy) acquire(ctx context.Context) *session {
	select {
	case p.admitted <- struct{}{}:
	default:
		return nil
	}
	select {
	case s := <-p.idle:
		return s
	case <-ctx.Done():
		<-p.admitted
		return nil
	}
}

func (p *proxy) release(s *session) {
	p.idle <- s
	<-p.admitted
}

// A session serves one request at a time, so its verdicts are that request's.
type session struct {
	client    *client.Client
	connected time.Time
	verdicts  []*verifier.Verdict
}

// prepare forgets the last request, and replaces a client that is too old.
func (s *session) prepare(connect Connect) error {
	s.verdicts = nil
	if s.client != nil && time.Since(s.connected) < clientAge {
		return nil
	}

	var err error
	s.connected = time.Now()
	s.client, err = connect(client.OnVerified(s.addVerdicts))
	return err
}

func (s *session) addVerdicts(results []*client.Result) {
	for _, result := range results {
		s.verdicts = append(s.verdicts, result.Verdict)
	}
}
