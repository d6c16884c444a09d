package fleet

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/argos/argos/api"
	"github.com/argos/argos/internal/serve/host"
	"github.com/argos/argos/internal/serve/server"
	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/internal/web/access"
	"github.com/argos/argos/internal/web/config"
	"github.com/argos/argos/internal/web/httpwire"
)

// A worker puts one machine's services on NATS.
type worker struct {
	conn    *conn
	machine *server.Machine
	keys    *keyStore
	shard   uint32

	requests, bytes *access.Budget
	joined, leaving atomic.Bool

	ctx      context.Context // ends after the last request
	routines sync.WaitGroup

	mu        sync.Mutex
	followers map[string]*follower

	announcer
}

// RunWorker runs one machine of a fleet until ctx ends or the machine cannot go on.
func RunWorker(ctx context.Context, c config.Config, log *slog.Logger, monitorFD int) (err error) {
	var listener *server.Listener
	if c.Listen != "" {
		if listener, err = server.Listen(c, log); err != nil {
			return err
		}
		defer listener.Close()
	}
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	w := &worker{
		ctx: running, followers: map[string]*follower{},
		requests: access.NewBudget("requests in flight", c.Limits.Requests+1, c.Limits.Requests),
		bytes:    access.NewBudget("bytes in flight", int64(c.Limits.BytesPerClient), int64(c.Limits.Bytes)),
	}
	if w.conn, err = connect(ctx, c.NATS, "argos worker", log); err != nil {
		return unlessStopped(ctx, err)
	}
	defer w.conn.nc.Close()
	metrics, shared := server.NewMetrics(), &quota{stream: w.conn.quotas, limit: c.Limits.PSIItemsPerDay}
	w.machine, err = server.StartMachine(c, server.Options{Log: log, Metrics: metrics, MonitorFD: monitorFD, Adjust: func(h *host.Config) {
		h.Batches, h.Charge = &backlog{Log: batchLog{running, w.conn.batches}}, shared.charge
	}})
	if err != nil {
		return err
	}
	defer func() {
		stop()
		w.machine.Host.Close()
		w.routines.Wait()
		w.machine.Close()
	}()
	w.keys = newKeyStore(w.conn.keys, w.machine, c.Limits.Open, c.Limits.Idle)
	if err := w.join(ctx, c.NATS.Shard); err != nil {
		return unlessStopped(ctx, err)
	}

	serving, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	go func() { fail(w.machine.Wait()) }()
	if listener != nil {
		err = listener.Serve(serving, api.New(ownPort{w.machine, w}, c, log, metrics), w.leave)
	} else {
		<-serving.Done()
		log.Info("shutting down")
		grace, cancel := context.WithTimeout(running, c.Limits.Shutdown)
		defer cancel()
		w.leave(grace)
	}
	return unlessStopped(ctx, errors.Join(err, context.Cause(serving)))
}

func (w *worker) join(ctx context.Context, shard int) (err error) {
	id := w.machine.ID()
	if _, err := w.conn.stayAlive(id); err != nil {
		return err
	}
	busy := func(err error) bool { return wire.CodeOf(err) == wire.Busy }
	if err := w.conn.await(ctx, "JetStream", busy, func() (err error) {
		w.shard, err = w.conn.takeNumber(ctx, id, shard)
		return err
	}); err != nil {
		return err
	}
	if _, err := w.conn.nc.Subscribe(workerSubject(id), w.receive); err != nil {
		return err
	}
	if _, err := w.conn.nc.Subscribe(subjectRollCall, func(*nats.Msg) { w.announce(true) }); err != nil {
		return err
	}
	w.routines.Go(w.keepAnnouncing)
	w.routines.Go(w.followCatalog)
	w.conn.log.Info("joined the fleet", "worker", id, "shard", w.shard)
	return nil
}

// leave takes no new exchanges, and returns when the others have ended or ctx has.
func (w *worker) leave(ctx context.Context) {
	w.leaving.Store(true)
	w.announce(true)
	pause(ctx, 100*time.Millisecond) // for calls that NATS has already routed here
	w.machine.Drain(ctx)
	for w.requests.Held() > 0 && pause(ctx, 10*time.Millisecond) {
	}
}

func (w *worker) receive(m *nats.Msg) {
	refusal := w.requests.Take("", 1)
	go func() {
		if refusal == nil {
			defer w.requests.Add("", -1)
		}
		w.conn.answer(w.ctx, m, func(ctx context.Context, req request, body []byte) (response, []byte, error) {
			if refusal != nil {
				return response{}, nil, refusal
			}
			return w.handle(ctx, req, body)
		})
	}()
}

func (w *worker) handle(ctx context.Context, req request, body []byte) (_ response, result []byte, err error) {
	switch req.Op {
	case opCall:
		return w.call(ctx, req, body)
	case opAbandon:
		err = w.machine.Abandon(ctx, req.Call.Exchange)
	case opIdentity:
		result, err = w.machine.Identity(ctx, "")
	case opActivate:
		result, err = w.machine.Activate(ctx, "", body)
	case opEventLog:
		result, err = w.machine.EventLog(ctx, "")
	case opChain:
		result, err = w.machine.Publications(ctx, req.Dataset)
	case opStage, opSettle:
		var f *follower
		if f, err = w.follower(req.Dataset); err == nil && req.Op == opStage {
			err = f.stage(ctx, req.Next)
		} else if err == nil {
			f.settle(ctx)
			result = w.announce(true)
		}
	default:
		err = wire.Refuse(wire.Invalid, "this worker does not know the operation %.40q", req.Op)
	}
	return response{}, result, err
}

func (w *worker) call(ctx context.Context, req request, input []byte) (response, []byte, error) {
	if err := w.bytes.Take(req.Client, int64(len(input))); err != nil {
		return response{}, nil, err
	}
	defer w.bytes.Add(req.Client, -int64(len(input)))
	req.Call.Input = input
	reply, err := w.keys.call(ctx, req.Client, req.Call)
	return response{Exchange: reply.Exchange, Evidence: reply.Evidence}, reply.Output, err
}

// ownPort is what a worker serves on --listen: its own services, which only the fleet changes.
type ownPort struct {
	*server.Machine
	worker *worker
}

var errNotGateway = wire.Refuse(wire.Forbidden, "this is a worker of a fleet: change datasets at one of its gateways")

func (ownPort) Publish(context.Context, httpwire.Publish, io.Reader) error { return errNotGateway }

func (ownPort) Unpublish(context.Context, string) error { return errNotGateway }

func (p ownPort) Publications(ctx context.Context, name string) ([]byte, error) {
	published, err := p.worker.conn.readCatalog(ctx)
	if err != nil {
		return nil, err
	}
	if e := published[name]; e.served() {
		return p.worker.conn.readChain(ctx, e)
	}
	return p.Machine.Publications(ctx, name)
}

// Status is ready only once the worker has its shard of each published dataset.
func (p ownPort) Status(ctx context.Context) (httpwire.Status, error) {
	status, err := p.Machine.Status(ctx)
	status.Workers = []httpwire.WorkerStatus{p.worker.describe().Status}
	status.Ready = status.Ready && p.worker.joined.Load() && p.worker.conn.nc.IsConnected()
	for _, s := range status.Workers[0].Services {
		status.Ready = status.Ready && s.Ready
	}
	return status, err
}
