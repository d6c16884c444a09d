package fleet

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/argos/argos/api"
	"github.com/argos/argos/internal/serve/server"
	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/internal/web/access"
	"github.com/argos/argos/internal/web/config"
	"github.com/argos/argos/internal/web/httpwire"
)

// lookUpTimeout is shorter than an election, and a client's retries are longer.
const lookUpTimeout = 5 * time.Second

// A gateway is an [api.Backend] that passes calls on to workers.
type gateway struct {
	conn    *conn
	caller  *caller
	roster  *roster
	uploads *access.Budget

	ctx        context.Context // ends after the last request
	routines   sync.WaitGroup
	compacting sync.Map // of datasets, by name
}

// RunGateway serves the HTTP API for a fleet until ctx ends.
func RunGateway(ctx context.Context, c config.Config, log *slog.Logger) error {
	listener, err := server.Listen(c, log)
	if err != nil {
		return err
	}
	defer listener.Close()

	conn, err := connect(ctx, c.NATS, "argos gateway", log)
	if err != nil {
		return unlessStopped(ctx, err)
	}
	defer conn.nc.Close()

	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	g, err := startGateway(running, conn)
	if err != nil {
		return err
	}
	defer func() {
		stop()
		g.routines.Wait()
	}()
	sleep(ctx, heartbeat/2) // for the answers to the roll call

	g.routines.Go(func() { g.warnOfOpenSets(running, c, log) })

	metrics := server.NewMetrics()
	promauto.With(metrics).NewGaugeFunc(prometheus.GaugeOpts{
		Name: "argos_fleet_workers",
		Help: "Workers that this gateway hears.",
	}, func() float64 {
		up, _ := g.roster.list()
		return float64(len(up))
	})
	nothingToDrain := func(context.Context) {} // open exchanges are the workers'
	return listener.Serve(ctx, api.New(g, c, log, metrics), nothingToDrain)
}

func startGateway(ctx context.Context, conn *conn) (*gateway, error) {
	caller, err := newCaller(conn)
	if err != nil {
		return nil, err
	}
	roster, err := newRoster(conn)
	if err != nil {
		return nil, err
	}

	g := &gateway{
		conn:    conn,
		caller:  caller,
		roster:  roster,
		uploads: access.NewBudget("datasets being published", maxUploads, maxUploads),
		ctx:     ctx,
	}
	g.routines.Go(func() { roster.age(ctx) })
	return g, nil
}

// unlessStopped drops an error that only says that the operator stopped the process.
func unlessStopped(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func (g *gateway) lookUp(ctx context.Context) (catalog, error) {
	ctx, cancel := context.WithTimeout(ctx, lookUpTimeout)
	defer cancel()
	return g.conn.readCatalog(ctx)
}

func (g *gateway) Services(ctx context.Context) ([]httpwire.Service, error) {
	published, err := g.lookUp(ctx)
	if err != nil {
		return nil, err
	}
	up, down := g.roster.list()
	if len(up) == 0 {
		return nil, errNoWorkers
	}
	var list []httpwire.Service
	for _, name := range serviceNames(published, slices.Concat(up, down)) {
		service, _ := offer(name, published[name], up)
		list = append(list, service)
	}
	return list, nil
}

var errNoWorkers = wire.Refuse(wire.Busy, "no worker is up: start one with `argos serve --nats URL`")

func (g *gateway) Status(ctx context.Context) (httpwire.Status, error) {
	up, down := g.roster.list()
	status := httpwire.Status{Workers: []httpwire.WorkerStatus{}, Problems: g.outages(ctx, up)}

	// A worker that is down is a problem, but replicas may keep the fleet ready.
	status.Ready = len(status.Problems) == 0
	for _, m := range down {
		if m.Leaving {
			continue
		}
		silence := time.Duration(m.missed) * heartbeat
		problem := fmt.Sprintf("worker %s (--shard %d) has been silent for %v", m.Status.ID, *m.Status.Shard, silence)
		status.Problems = append(status.Problems, problem)
	}

	for _, m := range up {
		status.Workers = append(status.Workers, m.Status)
	}
	slices.SortStableFunc(status.Workers, func(a, b httpwire.WorkerStatus) int {
		return cmp.Compare(*a.Shard, *b.Shard)
	})
	return status, nil
}

// outages lists whatever keeps the fleet from serving every shard of every service.
func (g *gateway) outages(ctx context.Context, up []member) []string {
	var all []string
	published, err := g.lookUp(ctx)
	if err != nil {
		all = append(all, err.Error())
	} else if len(up) == 0 {
		all = append(all, errNoWorkers.Detail)
	} else if !slices.ContainsFunc(up, func(m member) bool { return !m.CannotLog }) {
		all = append(all, "no worker can log its batches")
	}
	for _, name := range serviceNames(published, up) {
		_, problems := offer(name, published[name], up)
		all = append(all, problems...)
	}
	return all
}

func errUnknown(name string) error {
	return wire.Refuse(wire.NotFound, "the fleet has no dataset or application named %q", name)
}

func (g *gateway) Identity(ctx context.Context, worker string) ([]byte, error) {
	return g.askWorker(ctx, worker, request{Op: opIdentity}, nil)
}

func (g *gateway) Activate(ctx context.Context, worker string, challenge []byte) ([]byte, error) {
	return g.askWorker(ctx, worker, request{Op: opActivate}, challenge)
}

func (g *gateway) EventLog(ctx context.Context, worker string) ([]byte, error) {
	return g.askWorker(ctx, worker, request{Op: opEventLog}, nil)
}

func (g *gateway) Batches(ctx context.Context, from uint64) ([]byte, error) {
	return batchLog{ctx, g.conn.batches}.Page(from)
}

// Publications falls back on a worker's own file, whose chain may lie beside it.
func (g *gateway) Publications(ctx context.Context, name string) ([]byte, error) {
	published, err := g.lookUp(ctx)
	if err != nil {
		return nil, err
	}
	e, known := published[name]
	if !e.served() && e.Chain == "" {
		if id, ok := g.workerWithChain(name, e); ok {
			return g.askWorker(ctx, id, request{Op: opChain, Dataset: name}, nil)
		}
	}
	if !known {
		return nil, errUnknown(name)
	}
	return g.conn.readChain(ctx, e)
}

// workerWithChain finds a worker whose own file has the note that clients are offered.
func (g *gateway) workerWithChain(name string, e entry) (id string, ok bool) {
	up, _ := g.roster.list()
	service, _ := offer(name, e, up)
	for _, m := range up {
		for _, s := range m.loaded {
			if s.service == name && s.note == service.Publication {
				return m.Status.ID, true
			}
		}
	}
	return "", false
}
