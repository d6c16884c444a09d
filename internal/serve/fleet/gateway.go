package fleet

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/argos/argos/api"
	"github.com/argos/argos/internal/serve/server"
	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/internal/web/access"
	"github.com/argos/argos/internal/web/config"
	"github.com/argos/argos/internal/web/httpwire"
)

// lookUpPatience is shorter than an election, and a client's retries are longer.
const lookUpPatience = 5 * time.Second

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
	g := &gateway{uploads: access.NewBudget("datasets being published", maxUploads, maxUploads)}
	if g.conn, err = connect(ctx, c.NATS, "argos gateway", log); err != nil {
		return unlessStopped(ctx, err)
	}
	defer g.conn.nc.Close()
	if g.caller, err = newCaller(g.conn); err != nil {
		return err
	}
	if g.roster, err = newRoster(g.conn); err != nil {
		return err
	}
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer g.routines.Wait()
	defer stop()
	g.ctx = running
	g.routines.Go(func() { g.roster.age(running) })
	pause(ctx, beat/2) // for the answers to the roll call

	metrics := server.NewMetrics()
	promauto.With(metrics).NewGaugeFunc(prometheus.GaugeOpts{Name: "argos_fleet_workers", Help: "Workers that this gateway hears."}, func() float64 {
		up, _ := g.roster.list()
		return float64(len(up))
	})
	return listener.Serve(ctx, api.New(g, c, log, metrics), func(context.Context) {})
}

// unlessStopped drops an error that only says that the operator stopped the process.
func unlessStopped(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func (g *gateway) lookUp(ctx context.Context) (catalog, error) {
	ctx, cancel := context.WithTimeout(ctx, lookUpPatience)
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
	for _, name := range names(published, slices.Concat(up, down)) {
		service, _ := offer(name, published[name], up)
		list = append(list, service)
	}
	return list, nil
}

var errNoWorkers = wire.Refuse(wire.Busy, "no worker is up: start one with `argos serve --nats URL`")

func (g *gateway) Status(ctx context.Context) (httpwire.Status, error) {
	status := httpwire.Status{Workers: []httpwire.WorkerStatus{}}
	up, down := g.roster.list()
	published, err := g.lookUp(ctx)
	if err != nil {
		status.Problems = append(status.Problems, err.Error())
	} else if len(up) == 0 {
		status.Problems = append(status.Problems, errNoWorkers.Detail)
	}
	for _, name := range names(published, up) {
		_, problems := offer(name, published[name], up)
		status.Problems = append(status.Problems, problems...)
	}
	status.Ready = len(status.Problems) == 0
	for _, m := range down {
		if !m.Leaving {
			status.Problems = append(status.Problems, fmt.Sprintf("worker %s (--shard %d) has been silent for %v", m.Status.ID, *m.Status.Shard, time.Duration(m.silence)*beat))
		}
	}
	for _, m := range up {
		status.Workers = append(status.Workers, m.Status)
	}
	slices.SortStableFunc(status.Workers, func(a, b httpwire.WorkerStatus) int { return int(*a.Shard) - int(*b.Shard) })
	return status, nil
}

// Call sends an exchange's first call to any worker that holds its statement, and
// the rest to that worker, whose name the exchange's begins with.
func (g *gateway) Call(ctx context.Context, client string, call httpwire.Call) (httpwire.Reply, error) {
	subject, input := openSubject(call.Service, call.Statement), call.Input
	if call.Input = nil; call.Exchange != "" {
		subject = exchangeSubject(call.Exchange)
	} else if call.Worker != "" {
		if err := g.checkWorker(call.Worker); err != nil {
			return httpwire.Reply{}, err
		}
		subject = workerSubject(call.Worker)
	}
	resp, output, err := g.caller.ask(ctx, subject, request{Op: opCall, Client: client, Call: call}, input)
	if errors.Is(err, nats.ErrNoResponders) {
		err = g.explain(ctx, call)
	}
	return httpwire.Reply{Exchange: resp.Exchange, Evidence: resp.Evidence, Output: output}, err
}

func exchangeSubject(exchange string) string {
	worker, _, _ := strings.Cut(exchange, ".")
	return workerSubject(worker)
}

var errWorkerGone = wire.Refuse(wire.Gone, "the worker that held the exchange has gone")

// explain says why no worker listened for a call.
func (g *gateway) explain(ctx context.Context, call httpwire.Call) error {
	if call.Exchange != "" {
		return errWorkerGone
	}
	published, err := g.lookUp(ctx)
	if err != nil {
		return err
	}
	up, down := g.roster.list()
	all := slices.Concat(up, down)
	for _, m := range all {
		for _, h := range m.held {
			if e := published[call.Service]; h.service == call.Service && h.digest == call.Statement && (!e.served() || e.commitment() == h.commitment) {
				return wire.Refuse(wire.Busy, "no worker serves %s", describeShard(h.service, h.shard, h.shards))
			}
		}
	}
	if len(up) > 0 && !slices.Contains(names(published, all), call.Service) {
		return errUnknown(call.Service)
	}
	return wire.Refuse(wire.Gone, "%s has no version with that statement; fetch the present one", call.Service)
}

func errUnknown(name string) error {
	return wire.Refuse(wire.NotFound, "the fleet has no dataset or application named %q", name)
}

func (g *gateway) Abandon(ctx context.Context, exchange string) error {
	_, _, err := g.caller.ask(ctx, exchangeSubject(exchange), request{Op: opAbandon, Call: httpwire.Call{Exchange: exchange}}, nil)
	if errors.Is(err, nats.ErrNoResponders) {
		return errWorkerGone
	}
	return err
}

// checkWorker also keeps a client's text out of subjects.
func (g *gateway) checkWorker(id string) error {
	up, _ := g.roster.list()
	if !slices.ContainsFunc(up, func(m member) bool { return m.Status.ID == id }) {
		return wire.Refuse(wire.NotFound, "the fleet has no worker named %.80q that is up", id)
	}
	return nil
}

// askWorker makes a request of one worker. An empty id means the only one.
func (g *gateway) askWorker(ctx context.Context, id string, req request, body []byte) ([]byte, error) {
	if id == "" {
		switch up, _ := g.roster.list(); len(up) {
		case 0:
			return nil, errNoWorkers
		case 1:
			id = up[0].Status.ID
		default:
			return nil, wire.Refuse(wire.Invalid, "the fleet has %d workers: name one of those that `argos status` lists", len(up))
		}
	}
	if err := g.checkWorker(id); err != nil {
		return nil, err
	}
	_, body, err := g.caller.ask(ctx, workerSubject(id), req, body)
	if errors.Is(err, nats.ErrNoResponders) {
		err = wire.Refuse(wire.Busy, "worker %s has gone", id)
	}
	return body, err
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
	if !e.served() {
		up, _ := g.roster.list()
		service, _ := offer(name, e, up)
		for _, m := range up {
			if slices.ContainsFunc(m.held, func(h holding) bool { return h.service == name && h.note == service.Publication }) && e.Chain == "" {
				return g.askWorker(ctx, m.Status.ID, request{Op: opChain, Dataset: name}, nil)
			}
		}
	}
	if !known {
		return nil, errUnknown(name)
	}
	return g.conn.readChain(ctx, e)
}
