// Package proxy offers the applications as plain JSON to programs on the same
// machine. Each application makes its routes with [NewRoute], and [New] serves them.
//
// The proxy is a client: it holds the keys, encrypts, verifies and decrypts. It
// answers only questions that bear its token, and bounds how many run and wait.
package proxy

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/go-chi/chi/v5"

	"github.com/argos/argos/client"
	"github.com/argos/argos/internal/web/httpwire"
)

const (
	maxRunning = 8
	maxWaiting = 256
	// clientAge bounds how long a changed file, such as a policy or a token, goes unnoticed.
	clientAge = 30 * time.Second
)

// Connect returns a client under the policy as it is now.
type Connect func(...client.Option) (*client.Client, error)

type proxy struct {
	client    sharedClient
	tokenHash [sha256.Size]byte
	running   chan struct{} // a slot for each request that runs
	admitted  chan struct{} // a slot for each request that runs or waits
}

// New returns a handler for the routes, open to requests that bear token.
func New(connect Connect, token string, routes []Route) http.Handler {
	p := &proxy{
		client:    sharedClient{connect: connect},
		tokenHash: sha256.Sum256([]byte(token)),
		running:   make(chan struct{}, maxRunning),
		admitted:  make(chan struct{}, maxRunning+maxWaiting),
	}

	router := chi.NewRouter()
	router.Use(p.authorize)
	for _, route := range routes {
		router.Post(route.pattern, p.withSlot(route))
	}

	known := "the routes are " + listRoutes(routes)
	router.NotFound(func(w http.ResponseWriter, _ *http.Request) {
		refuse(w, http.StatusNotFound, "no-route", known)
	})
	router.MethodNotAllowed(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Allow", http.MethodPost)
		refuse(w, http.StatusMethodNotAllowed, "no-route", known)
	})
	return withHealth(router)
}

// withHealth answers GET /healthz without a token or a session. It tells nothing
// that a refusal would not, and neither load nor the server makes it fail.
func withHealth(routes http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/healthz" || r.Method != http.MethodGet && r.Method != http.MethodHead {
			routes.ServeHTTP(w, r)
			return
		}
		write(w, http.StatusOK, httpwire.TypeJSON, map[string]string{"status": "ok"})
	})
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

// withSlot lets a route read its request only once it may run, which bounds the
// memory that bodies take.
func (p *proxy) withSlot(route Route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !p.acquire(r.Context()) {
			w.Header().Set("Retry-After", "1")
			refuse(w, http.StatusTooManyRequests, "busy", "too many requests are waiting")
			return
		}
		defer p.release()

		if err := route.serve(w, r, &p.client); err != nil {
			fail(w, err)
		}
	}
}

// acquire waits for a slot to run in. It fails if the queue is full, or ctx ends.
func (p *proxy) acquire(ctx context.Context) bool {
	select {
	case p.admitted <- struct{}{}:
	default:
		return false
	}
	select {
	case p.running <- struct{}{}:
		return true
	case <-ctx.Done():
		<-p.admitted
		return false
	}
}

func (p *proxy) release() {
	<-p.running
	<-p.admitted
}

// A sharedClient serves every request.
type sharedClient struct {
	connect Connect

	mu        sync.Mutex
	client    *client.Client
	connected time.Time
}

// get replaces a client that is too old.
func (s *sharedClient) get() (*client.Client, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.client != nil && time.Since(s.connected) < clientAge {
		return s.client, nil
	}

	var err error
	s.connected = time.Now()
	s.client, err = s.connect()
	return s.client, err
}
