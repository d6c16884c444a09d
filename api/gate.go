package api

import (
	"cmp"
	"encoding/json"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-chi/chi/v5"

	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/internal/web/access"
	"github.com/argos/argos/internal/web/httpwire"
)

// An audience is who may use a route.
type audience int

const (
	balancers audience = iota // anyone, outside every limit on requests, so that load never looks like death
	anyone
	clients  // anyone until a client token is set, and then a client's token or an admin's
	visitors // as clients, and anyone for a public service
	scrapers // anyone until a client token or a metrics token is set, and then any token
	admins
)

// route puts a handler behind access control and the limits, and turns its
// error into a problem document.
func (s *server) route(who audience, handle func(*request) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		x := &request{
			Request: r,
			w:       w,
			control: http.NewResponseController(w),
			server:  s,
			query:   r.URL.Query(),
		}
		defer func() { s.bytes.Add(x.client, -x.held) }()

		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")

		if r.ContentLength != 0 {
			// net/http reads what a handler leaves of a body; that must end too.
			_ = x.control.SetReadDeadline(time.Now().Add(s.slowClient))
		}
		if err := s.admit(x, who, handle); err != nil {
			x.refuse(wire.AsRefusal(err, wire.Failed))
		}
	}
}

// admit counts a request against the rate even if it is denied, so that guessing
// tokens is limited too.
func (s *server) admit(x *request, who audience, handle func(*request) error) error {
	if who == balancers {
		return handle(x)
	}
	denied := s.identify(x, who)
	if err := s.rates.Allow(x.client, time.Now()); err != nil {
		return err
	}
	if denied != nil {
		return denied
	}
	if err := s.requests.Take(x.client, 1); err != nil {
		return err
	}
	defer s.requests.Add(x.client, -1)
	return handle(x)
}

// identify names the client by its token, or else by its address, and checks
// that it is in the audience.
func (s *server) identify(x *request, who audience) error {
	x.client = s.proxies.Client(x.RemoteAddr, x.Header.Values("X-Forwarded-For"))
	_, loopback := access.Origin(x.RemoteAddr)
	switch {
	case who == anyone:
		return nil
	case who == admins && !s.tokens.Ever(access.RoleAdmin):
		return wire.Refuse(wire.Forbidden,
			"admin routes are off until a token is set: run `argos token create --admin`")
	case who == admins && x.TLS == nil && !loopback:
		return wire.Refuse(wire.Forbidden, "admin routes need TLS, except on loopback")
	}

	scheme, secret, _ := strings.Cut(x.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return s.admitWithoutToken(x, who)
	}

	token, ok := s.tokens.Find(strings.TrimSpace(secret))
	if !ok {
		return wire.Refuse(wire.Unauthorized, "the bearer token is unknown or revoked")
	}
	x.client = "token:" + token.Hash.String()[:16]
	return checkRole(token, who)
}

func (s *server) admitWithoutToken(x *request, who audience) error {
	if !s.needsToken(who) {
		return nil
	}
	// A route without a service's name either lists services, or goes on with an exchange,
	// whose name is a secret of the client that was let in to open it.
	name := chi.URLParam(x.Request, "name")
	x.onlyPublic = true
	if who == visitors && len(s.public) > 0 && (name == "" || slices.Contains(s.public, name)) {
		return nil
	}
	return wire.Refuse(wire.Unauthorized, "this route needs a bearer token: give one with --token-file")
}

func (s *server) needsToken(who audience) bool {
	if who == scrapers && s.tokens.Ever(access.RoleMetrics) {
		return true
	}
	return who == admins || s.tokens.Ever(access.RoleClient)
}

func checkRole(token access.Token, who audience) error {
	switch {
	case token.Metrics && who != scrapers:
		return wire.Refuse(wire.Forbidden, "this token is for /metrics alone")
	case who == admins && !token.Admin:
		return wire.Refuse(wire.Forbidden, "this route needs an admin token, not a client's")
	}
	return nil
}

// refuse logs the kind of problem, but its detail only for the server's own
// faults: an enclave's complaint about an input could quote that input.
func (x *request) refuse(r *wire.Refusal) {
	if x.Context().Err() != nil && r.Code == wire.Failed {
		r = wire.Refuse(wire.Busy, "the request was cancelled")
	}
	p := httpwire.NewProblem(r)
	x.server.refusals.WithLabelValues(p.Title).Inc()

	route := chi.RouteContext(x.Context()).RoutePattern()
	if r.Code == wire.Failed {
		x.server.log.Error("request failed", "route", route, "error", r.Detail)
	} else {
		x.server.log.Debug("request refused", "route", route, "problem", p.Title)
	}

	switch p.Status {
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		seconds := int(math.Ceil(r.RetryAfter.Seconds()))
		x.w.Header().Set("Retry-After", strconv.Itoa(max(seconds, 1)))
	case http.StatusUnauthorized:
		x.w.Header().Set("WWW-Authenticate", "Bearer")
	}
	body, _ := json.Marshal(p) // strings and a number
	x.write(p.Status, httpwire.TypeProblem, body, []byte("\n"))
}

func (x *request) wrongMethod(routes chi.Routes) error {
	path := cmp.Or(chi.RouteContext(x.Context()).RoutePath, x.URL.Path) // the first is set under chi's Mount
	var allowed []string
	methods := []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodDelete}
	for _, method := range methods {
		if routes.Match(chi.NewRouteContext(), method, path) {
			allowed = append(allowed, method)
		}
	}
	x.w.Header().Set("Allow", strings.Join(allowed, ", "))
	return wire.Refuse(wire.WrongMethod, "this route takes %s", strings.Join(allowed, " or "))
}
