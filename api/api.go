// Package api is the HTTP side of an Argos server: its routes, limits and access
// control. It moves bytes between clients and the monitor, and is untrusted.
// openapi.yaml describes the routes.
//
// To serve them from a router of your own, call [Start] and mount the [Server].
// [New] and [Backend] join the parts of the argos command.
package api

import (
	"context"
	_ "embed"
	"io"
	"log/slog"
	"net/http"
	"time"

	"github.com/go-chi/chi/v5"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/rs/cors"
	"golang.org/x/sync/singleflight"

	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/internal/web/access"
	"github.com/argos/argos/internal/web/config"
	"github.com/argos/argos/internal/web/httpwire"
)

//go:embed openapi.yaml
var openAPI []byte

// A Backend is one machine, or a fleet of them. Inputs, outputs and evidence
// are opaque bytes. Many calls are in flight at once, and each ends with its
// context. An empty worker means the only one.
type Backend interface {
	Services(ctx context.Context) ([]httpwire.Service, error)
	// Call makes one step of an exchange. The client's name is for fair scheduling.
	Call(ctx context.Context, client string, call httpwire.Call) (httpwire.Reply, error)
	Abandon(ctx context.Context, exchange string) error

	Identity(ctx context.Context, worker string) ([]byte, error)
	Activate(ctx context.Context, worker string, challenge []byte) ([]byte, error)
	EventLog(ctx context.Context, worker string) ([]byte, error)
	Batches(ctx context.Context, from uint64) ([]byte, error)
	Status(ctx context.Context) (httpwire.Status, error)

	Publish(ctx context.Context, p httpwire.Publish, body io.Reader) error
	Unpublish(ctx context.Context, name string) error
	Publications(ctx context.Context, name string) ([]byte, error)
}

type server struct {
	backend      Backend
	tokens       access.Tokens
	public       []string // the services that need no token
	proxies      access.Proxies
	signedPolicy string
	maxDataset   int64
	slowClient   time.Duration // the timeout for each stride of a body
	rates        *access.Rates
	requests     *access.Budget
	bytes        *access.Budget
	refusals     *prometheus.CounterVec
	readiness    singleflight.Group
	log          *slog.Logger
}

// New returns the API's handler, which serves metrics and adds its own to them.
func New(backend Backend, c config.Config, log *slog.Logger, metrics *prometheus.Registry) http.Handler {
	limits := c.Limits
	s := &server{
		backend:      backend,
		tokens:       access.Tokens{Fixed: c.Tokens, StateDir: c.State},
		public:       c.Visitors.Public,
		proxies:      c.Visitors.Proxies(),
		signedPolicy: c.SignedPolicy,
		maxDataset:   int64(limits.DatasetBytes),
		slowClient:   limits.SlowClient,
		rates:        access.NewRates(limits.Rate, limits.Burst),
		requests:     access.NewBudget("requests in flight", limits.RequestsPerClient, limits.Requests),
		bytes:        access.NewBudget("bytes in flight", int64(limits.BytesPerClient), int64(limits.Bytes)),
		log:          log,
	}
	s.registerMetrics(metrics)
	return s.routes(promhttp.HandlerFor(metrics, promhttp.HandlerOpts{}), c.Visitors.Origins())
}

// crossOrigin answers preflights, and lets pages of those origins read what a client needs.
// Tokens come in a header, so no cookie is allowed.
func crossOrigin(origins []string) func(http.Handler) http.Handler {
	return cors.New(cors.Options{
		AllowedOrigins: origins,
		AllowedMethods: []string{http.MethodGet, http.MethodPost, http.MethodDelete},
		AllowedHeaders: []string{"Authorization", "Content-Type"},
		ExposedHeaders: []string{httpwire.HeaderExchange, "Retry-After"},
		MaxAge:         int(time.Hour.Seconds()),
	}).Handler
}

func (s *server) registerMetrics(metrics *prometheus.Registry) {
	factory := promauto.With(metrics)
	s.refusals = factory.NewCounterVec(prometheus.CounterOpts{
		Name: "argos_refusals_total",
		Help: "Requests that were refused.",
	}, []string{"problem"})
	for _, title := range httpwire.ProblemTitles() {
		s.refusals.WithLabelValues(title) // an alert on a rise needs the zero before it
	}
	factory.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "argos_requests_in_flight",
		Help: "Requests being answered.",
	}, func() float64 { return float64(s.requests.Held()) })
	factory.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "argos_bytes_in_flight",
		Help: "Bytes of bodies held in memory.",
	}, func() float64 { return float64(s.bytes.Held()) })
}

func (s *server) routes(metrics http.Handler, origins []string) http.Handler {
	r := chi.NewRouter()
	if len(origins) > 0 { // the library takes none to mean all
		r.Use(crossOrigin(origins))
	}
	r.NotFound(s.route(anyone, noSuchRoute))
	r.MethodNotAllowed(s.route(anyone, func(x *request) error { return x.wrongMethod(r) }))
	r.Get("/healthz", s.route(balancers, healthy))
	r.Head("/healthz", s.route(balancers, healthy))
	r.Get("/readyz", s.route(balancers, s.ready))
	r.Head("/readyz", s.route(balancers, s.ready))
	r.Get("/openapi.yaml", s.route(anyone, describeRoutes))
	r.Get("/v1/policy", s.route(anyone, s.policy))

	r.Get("/v1/services", s.route(visitors, s.listServices))
	r.Get("/v1/services/{name}", s.route(visitors, s.getService))
	r.Post("/v1/services/{name}/exchanges", s.route(visitors, s.open))
	r.Post("/v1/services/{name}/probe", s.route(clients, s.probe))
	r.Post("/v1/exchanges/{exchange}", s.route(visitors, s.resume))
	r.Delete("/v1/exchanges/{exchange}", s.route(visitors, s.abandon))

	r.Get("/v1/identity", s.route(clients, s.identity))
	r.Post("/v1/identity/activate", s.route(clients, s.activate))
	r.Get("/v1/identity/event-log", s.route(clients, s.eventLog))
	r.Get("/v1/batches", s.route(clients, s.batches))
	r.Get("/v1/datasets/{name}/publications", s.route(clients, s.publications))
	r.Get("/v1/workers", s.route(clients, s.workers))
	r.Get("/v1/status", s.route(clients, s.status))
	r.Get("/metrics", s.route(scrapers, func(x *request) error {
		metrics.ServeHTTP(x.w, x.Request)
		return nil
	}))

	r.Put("/v1/admin/datasets/{name}", s.route(admins, s.publish))
	r.Delete("/v1/admin/datasets/{name}", s.route(admins, s.unpublish))
	return r
}

func noSuchRoute(*request) error {
	return wire.Refuse(wire.NotFound, "there is no such route; see /openapi.yaml")
}

func healthy(x *request) error {
	return x.send(httpwire.TypeText, []byte("ok\n"))
}

func describeRoutes(x *request) error {
	return x.send("application/yaml", openAPI)
}
