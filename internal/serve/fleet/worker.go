package fleet

import (
	"context"
	"errors"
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
)

// A worker puts one machine's services on NATS.
type worker struct {
	conn    *conn
	machine *server.Machine
	keys    *keyStore
	shard   uint32

	requests *access.Budget
	bytes    *access.Budget
	joined   atomic.Bool // once it has read the catalog
	leaving  atomic.Bool

	ctx      context.Context // ends after the last request
	routines sync.WaitGroup

	mu        sync.Mutex
	followers map[string]*follower

	announcer
}

// RunWorker runs one machine of a fleet until ctx ends or the machine cannot go on.
func RunWorker(ctx context.Context, c config.Config, log *slog.Logger, monitorFD int) error {
	var listener *server.Listener
	if c.Listen != "" {
		var err error
		listener, err = server.Listen(c, log)
		if err != nil {
			return err
		}
		defer listener.Close()
	}

	conn, err := connect(ctx, c.NATS, "argos worker", log)
	if err != nil {
		return unlessStopped(ctx, err)
	}
	defer conn.nc.Close()

	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	metrics := server.NewMetrics()
	w, err := startWorker(running, conn, c, server.Options{Log: log, Metrics: metrics, MonitorFD: monitorFD})
	if err != nil {
		return err
	}
	defer func() {
		stop()
		w.close()
	}()
	if err := w.join(ctx, c.NATS.Shard); err != nil {
		return unlessStopped(ctx, err)
	}

	serving, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	go func() { fail(w.machine.Wait()) }()
	if listener != nil {
		err = listener.Serve(serving, api.New(ownPort{w.machine, w}, c, log, metrics), w.leave)
	} else {
		w.serveWithoutPort(serving, c.Limits.Shutdown)
	}
	return unlessStopped(ctx, errors.Join(err, context.Cause(serving)))
}

// startWorker starts a machine whose batch log and quotas are the fleet's.
func startWorker(ctx context.Context, conn *conn, c config.Config, o server.Options) (*worker, error) {
	limits := c.Limits
	shared := &quota{stream: conn.quotas, limits: limits.Quotas()}
	o.Adjust = func(h *host.Config) {
		h.Batches = batchLog{ctx, conn.batches}
		h.CheckSpace = nil // neither is on this disk
		h.Charge = shared.charge
	}
	machine, err := server.StartMachine(c, o)
	if err != nil {
		return nil, err
	}

	return &worker{
		conn:      conn,
		machine:   machine,
		keys:      newKeyStore(conn.keys, machine, limits.Open, limits.Idle),
		requests:  access.NewBudget("requests in flight", limits.Requests+1, limits.Requests),
		bytes:     access.NewBudget("bytes in flight", int64(limits.BytesPerClient), int64(limits.Bytes)),
		ctx:       ctx,
		followers: map[string]*follower{},
		announcer: announcer{queues: map[string]*queue{}},
	}, nil
}

// close is called once w.ctx has ended. The host stops first, which ends any load
// that a routine waits for. The state folder goes last, when nothing writes to it.
func (w *worker) close() {
	w.machine.Host.Close()
	w.routines.Wait()
	w.machine.Close()
}

// serveWithoutPort waits for ctx to end, and then gives open exchanges the timeout to finish.
func (w *worker) serveWithoutPort(ctx context.Context, timeout time.Duration) {
	<-ctx.Done()
	w.conn.log.Info("shutting down")
	grace, cancel := context.WithTimeout(w.ctx, timeout)
	defer cancel()
	w.leave(grace)
}

// join takes a number, and begins to answer gateways and follow the catalog.
func (w *worker) join(ctx context.Context, shard int) error {
	id := w.machine.ID()
	if _, err := w.conn.stayAlive(id); err != nil {
		return err
	}

	busy := func(err error) bool { return wire.CodeOf(err) == wire.Busy }
	takeNumber := func() (err error) {
		w.shard, err = w.conn.takeNumber(ctx, id, shard)
		return err
	}
	if err := w.conn.await(ctx, "JetStream", busy, takeNumber); err != nil {
		return err
	}

	if _, err := w.conn.nc.Subscribe(workerSubject(id), w.receive); err != nil {
		return err
	}
	if _, err := w.conn.nc.Subscribe(subjectRollCall, func(*nats.Msg) { w.announce() }); err != nil {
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
	w.announce()
	sleep(ctx, 100*time.Millisecond) // for calls that NATS has already routed here
	w.machine.Drain(ctx)
	for w.requests.Held() > 0 {
		if !sleep(ctx, 10*time.Millisecond) {
			return
		}
	}
}

// receive counts a request before it returns, so that [worker.leave] waits for it.
func (w *worker) receive(m *nats.Msg) {
	if refusal := w.requests.Take("", 1); refusal != nil {
		go w.conn.answer(w.ctx, m, func(context.Context, request, []byte) (response, []byte, error) {
			return response{}, nil, refusal
		})
		return
	}
	go func() {
		defer w.requests.Add("", -1)
		w.conn.answer(w.ctx, m, w.handle)
	}()
}

func (w *worker) handle(ctx context.Context, req request, body []byte) (response, []byte, error) {
	if req.Op == opCall {
		return w.call(ctx, req, body)
	}
	result, err := w.control(ctx, req, body)
	return response{}, result, err
}

// control handles the operations whose whole result is a body.
func (w *worker) control(ctx context.Context, req request, body []byte) ([]byte, error) {
	switch req.Op {
	case opAbandon:
		return nil, w.machine.Abandon(ctx, req.Call.Exchange)
	case opIdentity:
		return w.machine.Identity(ctx, "")
	case opActivate:
		return w.machine.Activate(ctx, "", body)
	case opEventLog:
		return w.machine.EventLog(ctx, "")
	case opChain:
		return w.machine.Publications(ctx, req.Dataset)
	case opStage:
		f, err := w.follower(req.Dataset)
		if err != nil {
			return nil, err
		}
		return nil, f.stage(ctx, req.Next)
	case opSettle:
		f, err := w.follower(req.Dataset)
		if err != nil {
			return nil, err
		}
		f.settle(ctx)
		return w.announce(), nil
	}
	return nil, wire.Refuse(wire.Invalid, "this worker does not know the operation %.40q", req.Op)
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
