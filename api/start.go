package api

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"net/http"

	machine "github.com/argos/argos/internal/serve/server"
	"github.com/argos/argos/internal/web/config"
)

// Options describe a [Server]. The zero value serves FHE under a simulated TPM, and keeps nothing.
type Options struct {
	// ConfigFile is the path of a configuration file of "argos serve", whose limits,
	// tokens and enclaves apply too. Its address, TLS and log settings are not used. The
	// other fields override it.
	ConfigFile string
	// State is the folder that keeps tokens, published datasets, the batch log and a
	// simulator's identity.
	State string
	// TPM is "simulator", "swtpm:SOCKET", or a device such as "/dev/tpmrm0". The
	// simulator needs cgo, and a process can run one at a time.
	TPM string
	// SignedPolicy is the path of the auditor's signed policy, which is read at each request for it.
	SignedPolicy string
	// Datasets are the paths of dataset files, by the names that they are served under.
	Datasets map[string]string

	// Programs is the folder of argos-monitor and argos-enclave. By default they are
	// beside this program, or on PATH.
	Programs string
	// Log defaults to [slog.Default].
	Log *slog.Logger
}

// A Server is one machine's monitor and enclaves, and the handler of their routes.
//
// Mount it at the root, or under a prefix with [http.StripPrefix] or chi's Mount, which
// clients then include in the server's URL. It tells clients without a token apart by
// RemoteAddr or a trusted proxy's word, and opens the admin routes only over TLS or to loopback. So put nothing
// in front of it that takes RemoteAddr from a header which a client can set.
type Server struct {
	handler http.Handler
	machine *machine.Machine
}

// Start starts the monitor, and returns once the datasets are loaded. ctx bounds only that wait.
func Start(ctx context.Context, o Options) (*Server, error) {
	c, err := o.config()
	if err != nil {
		return nil, err
	}
	log := cmp.Or(o.Log, slog.Default())
	metrics := machine.NewMetrics()
	m, err := machine.StartMachine(c, machine.Options{Log: log, Metrics: metrics, Programs: o.Programs, Embedded: true})
	if err != nil {
		return nil, err
	}
	if err := m.AwaitLoaded(ctx); err != nil {
		m.Close()
		return nil, err
	}
	return &Server{handler: New(m, c, log, metrics), machine: m}, nil
}

func (o Options) config() (config.Config, error) {
	c := config.Default()
	if o.ConfigFile != "" {
		if err := c.Read(o.ConfigFile); err != nil {
			return c, err
		}
	}
	if c.NATS.URL != "" {
		return c, errors.New("the configuration is that of a fleet, which a mounted API cannot join")
	}

	c.State = cmp.Or(o.State, c.State)
	c.TPM = cmp.Or(o.TPM, c.TPM)
	c.SignedPolicy = cmp.Or(o.SignedPolicy, c.SignedPolicy)
	datasets := map[string]string{}
	maps.Copy(datasets, c.Datasets)
	maps.Copy(datasets, o.Datasets)
	c.Datasets = datasets
	return c, c.Check()
}

// ServeHTTP answers a request for one of the routes in openapi.yaml.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.handler.ServeHTTP(w, r) }

// Shutdown refuses new exchanges, lets the open ones finish until ctx ends, and then
// stops the monitor and its enclaves. Call it before the HTTP server's own Shutdown,
// since an exchange may take several requests.
func (s *Server) Shutdown(ctx context.Context) {
	s.machine.Drain(ctx)
	s.machine.Close()
}
