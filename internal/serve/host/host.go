// Package host runs one machine's services on top of its monitor.
//
// [Start] returns a [Host], which is the backend of the HTTP API: [Host.Call] makes
// one step of an exchange, and [Host.Publish] switches a dataset's version without a
// failed query. The host names services, relaunches what dies, schedules calls and
// logs batches. It is untrusted: none of this can forge a receipt.
package host

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/argos/argos/internal/attest/batchlog"
	"github.com/argos/argos/internal/serve/store"
	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/internal/web/access"
	"github.com/argos/argos/internal/web/config"
	"github.com/argos/argos/internal/web/httpwire"
)

// BuiltIn is the name under which the monitor must know argos-enclave.
const BuiltIn = "argos-enclave"

// Config describes a host.
type Config struct {
	// Connect starts the monitor and returns its socket. It is called again
	// whenever the monitor has ended; an error that wraps [ErrNoRestart] is final.
	Connect func() (io.ReadWriteCloser, error)
	// Batches takes each batch before any client sees it.
	Batches batchlog.Log
	// CheckSpace, if set, says when the log's disk is too full for another batch.
	CheckSpace func() error
	// Serving is told of each version that a service begins to serve.
	Serving func(service, application string)
	// Charge counts PSI items and models' rows against the quotas, or refuses them.
	Charge func(context.Context, access.Charge) (refund func(), err error)

	StateDir string
	EventLog string // the path of the firmware's event log
	Services []Spec
	Limits   config.Limits
	Log      *slog.Logger
	Metrics  prometheus.Registerer
}

// A Spec is a service that the configuration asks for.
type Spec struct {
	Name string
	// Program and Args say what to launch. With no Program, it is the built-in
	// application that suits the dataset.
	Program string
	Args    []string
	Dataset string // a path, or "" for none
}

// A Host is one machine's services. It is safe for concurrent use.
type Host struct {
	config   Config
	id       string
	identity []byte
	started  time.Time
	store    *store.Store
	backlog  *backlog
	cores    *scheduler
	open     *access.Budget
	uploads  *access.Budget
	metrics  *metrics
	handles  atomic.Uint64
	draining atomic.Bool

	ctx      context.Context
	stop     context.CancelCauseFunc
	routines sync.WaitGroup
	monitor  monitorLink

	mu        sync.Mutex
	services  map[string]*service
	exchanges map[string]*exchange // those between two calls
}

// Start connects to the monitor, and begins to load the services.
func Start(c Config) (*Host, error) {
	h := &Host{
		config:    c,
		started:   time.Now().UTC().Truncate(time.Second),
		backlog:   &backlog{log: c.Batches},
		cores:     newScheduler(coreWeight * runtime.GOMAXPROCS(0)),
		open:      access.NewBudget("open exchanges", c.Limits.OpenPerClient, c.Limits.Open),
		uploads:   access.NewBudget("datasets being published", maxUploads, maxUploads),
		services:  map[string]*service{},
		exchanges: map[string]*exchange{},
	}
	h.ctx, h.stop = context.WithCancelCause(context.Background())
	h.metrics = newMetrics(h)
	if err := h.start(); err != nil {
		h.Close()
		return nil, err
	}
	return h, nil
}

func (h *Host) start() error {
	if err := h.addServices(); err != nil {
		return err
	}
	if err := h.connect(); err != nil {
		return err
	}

	identity, err := control(h.ctx, h.monitor.current(), wire.Request{Op: wire.OpIdentity})
	if err != nil {
		return fmt.Errorf("the monitor did not start: %w", err)
	}
	sum := sha256.Sum256(identity)
	h.identity = identity
	h.id = hex.EncodeToString(sum[:6])

	h.routines.Go(h.keepMonitorUp)
	h.routines.Go(h.keepLogging)
	for _, s := range h.services {
		h.routines.Go(s.keepUp)
	}
	return nil
}

// addServices adds the configured services, and then those that only the store has.
func (h *Host) addServices() error {
	datasets, manifests, err := store.Open(h.config.StateDir)
	if err != nil {
		return err
	}
	h.store = datasets

	for _, spec := range h.config.Services {
		if err := h.configure(spec, manifests[spec.Name]); err != nil {
			return fmt.Errorf("%s: %w", spec.Name, err)
		}
	}
	for name, manifest := range manifests {
		if h.services[name] == nil {
			h.services[name] = h.newService(name, manifest)
		}
	}
	return nil
}

// ID names the machine. It follows from the TPM's identity, so a reboot keeps it.
func (h *Host) ID() string { return h.id }

// Wait returns when the host cannot go on, with the reason, or has been closed.
func (h *Host) Wait() error {
	<-h.ctx.Done()
	return context.Cause(h.ctx)
}

// Drain refuses new exchanges, and returns when the open ones have ended or ctx has.
func (h *Host) Drain(ctx context.Context) {
	h.draining.Store(true)
	for h.open.Held() > 0 {
		if !sleep(ctx, 10*time.Millisecond) {
			return
		}
	}
}

// Close stops the monitor, and with it every enclave.
func (h *Host) Close() {
	h.mu.Lock() // so that no service is added from here on
	h.stop(nil)
	h.mu.Unlock()
	h.monitor.close()
	h.routines.Wait()
	for _, s := range h.sorted() {
		s.configured.Close()
	}
}

func (h *Host) service(name string) (*service, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if s := h.services[name]; s != nil {
		return s, nil
	}
	return nil, errNoService(name)
}

func errNoService(name string) error {
	return wire.Refuse(wire.NotFound, "the server has no dataset or application named %.80q", name)
}

func (h *Host) sorted() []*service {
	h.mu.Lock()
	defer h.mu.Unlock()
	var all []*service
	for _, name := range slices.Sorted(maps.Keys(h.services)) {
		all = append(all, h.services[name])
	}
	return all
}

// Services lists the services, those still loading among them.
func (h *Host) Services(context.Context) ([]httpwire.Service, error) {
	list := []httpwire.Service{}
	for _, s := range h.sorted() {
		if offer, _, wanted := s.describe(); wanted {
			list = append(list, offer)
		}
	}
	return list, nil
}

// Status reports on the machine.
func (h *Host) Status(context.Context) (httpwire.Status, error) {
	w := httpwire.WorkerStatus{
		Worker:   httpwire.Worker{ID: h.id, Started: h.started},
		Services: []httpwire.ServiceStatus{},
		Open:     int(h.open.Held()),
		Waiting:  h.cores.queueLength(),
	}
	var up bool
	w.Batches, w.Exchanges, w.Problem, up = h.monitor.status()
	if err := h.CheckLog(); err != nil {
		w.Problem = err.Error()
		up = false
	}

	usable := up && !h.draining.Load()
	whole := true
	for _, s := range h.sorted() {
		_, status, wanted := s.describe()
		if !wanted {
			continue
		}
		w.Services = append(w.Services, status)
		usable = usable && (status.Ready || status.Damaged)
		whole = whole && status.Ready
	}
	return httpwire.Status{Ready: usable && whole, Degraded: usable && !whole, Workers: []httpwire.WorkerStatus{w}}, nil
}

func (h *Host) checkWorker(worker string) error {
	if worker != "" && worker != h.id {
		return wire.Refuse(wire.NotFound, "the server has no worker named %.80q", worker)
	}
	return nil
}

// Identity returns the TPM's keys and certificates.
func (h *Host) Identity(_ context.Context, worker string) ([]byte, error) {
	return h.identity, h.checkWorker(worker)
}

// Activate has the TPM answer a credential activation challenge.
func (h *Host) Activate(ctx context.Context, worker string, challenge []byte) ([]byte, error) {
	if err := h.checkWorker(worker); err != nil {
		return nil, err
	}
	return h.monitor.activate(ctx, challenge)
}

// EventLog returns the firmware's event log.
func (h *Host) EventLog(_ context.Context, worker string) ([]byte, error) {
	if err := h.checkWorker(worker); err != nil {
		return nil, err
	}
	log, err := os.ReadFile(h.config.EventLog)
	if err != nil {
		return nil, wire.Refuse(wire.NotFound, "the server cannot read a firmware event log")
	}
	return log, nil
}

// Batches returns a page of the batch log.
func (h *Host) Batches(_ context.Context, from uint64) ([]byte, error) {
	return h.config.Batches.Page(from)
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
