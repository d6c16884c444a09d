package host

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/argos/argos/internal/data/apps"
	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/internal/web/access"
	"github.com/argos/argos/internal/web/httpwire"
	"github.com/argos/argos/transcript"
)

const (
	// A call takes a whole core, or a quarter of one where calls that meet inside
	// the enclave share a pass over memory.
	coreWeight   = 4
	sharedWeight = 1
	quoteTimeout = 2 * time.Minute
)

var (
	errNoExchange = wire.Refuse(wire.Gone, "the exchange has ended, expired, or is in the middle of another call")
	errDraining   = wire.Refuse(wire.Busy, "the server is shutting down")
)

// An exchange belongs to one call at a time, and to Host.exchanges in between.
type exchange struct {
	service  string
	version  *version
	handle   uint64
	name     string // given once it outlives a call
	client   string // whose budget of open exchanges it counts against, once named
	deadline time.Time
	expiry   *time.Timer
	refund   func() // of the items charged, until the client is given an output
}

// Call makes one step of an exchange. The client's name only shares out the
// machine; whoever knows an open exchange's random name may continue it.
func (h *Host) Call(ctx context.Context, client string, call httpwire.Call) (httpwire.Reply, error) {
	x, err := h.exchangeFor(ctx, client, call)
	if err != nil {
		return httpwire.Reply{}, err
	}

	var output []byte
	if !call.Probe {
		output, err = h.work(ctx, client, x, call.Input)
		if err != nil {
			h.fail(ctx, x, err)
			return httpwire.Reply{}, err
		}
	}
	if call.More {
		x.refund = nil // whatever happens later, the client has these evaluations
		return httpwire.Reply{Output: output, Exchange: h.park(x)}, nil
	}

	evidence, err := h.finish(ctx, x)
	if err != nil {
		h.fail(ctx, x, err)
		return httpwire.Reply{}, err
	}
	h.end(x)
	return httpwire.Reply{Output: output, Evidence: evidence}, nil
}

// Abandon ends an open exchange without a receipt.
func (h *Host) Abandon(_ context.Context, name string) error {
	x, err := h.claim(name)
	if err != nil {
		return err
	}
	x.version.process.drop(x.handle)
	h.end(x)
	return nil
}

// exchangeFor returns the open exchange that a call names, or else a new one.
func (h *Host) exchangeFor(ctx context.Context, client string, call httpwire.Call) (*exchange, error) {
	if call.Exchange != "" {
		return h.claim(call.Exchange)
	}
	return h.openExchange(ctx, client, call)
}

func (h *Host) openExchange(ctx context.Context, client string, call httpwire.Call) (*exchange, error) {
	if h.draining.Load() {
		return nil, errDraining
	}
	if err := h.CheckLog(); err != nil {
		return nil, err
	}
	if err := h.checkWorker(call.Worker); err != nil {
		return nil, err
	}
	s, err := h.service(call.Service)
	if err != nil {
		return nil, err
	}
	v, err := s.find(call.Statement)
	if err != nil {
		return nil, err
	}

	x := &exchange{
		service:  s.name,
		version:  v,
		handle:   h.handles.Add(1),
		deadline: time.Now().Add(h.config.Limits.Exchange),
	}

	if err := h.admit(ctx, client, x, call); err != nil {
		h.fail(ctx, x, err)
		return nil, err
	}
	return x, nil
}

// admit counts a new exchange against its client's limits, and opens it in the monitor.
func (h *Host) admit(ctx context.Context, client string, x *exchange, call httpwire.Call) error {
	if call.More {
		if err := h.open.Take(client, 1); err != nil {
			return err
		}
		x.name = h.id + "." + rand.Text()
		x.client = client
	}
	if err := h.chargeItems(ctx, client, x, call.Input); err != nil {
		return err
	}
	return x.open(ctx, call.Nonce)
}

func (x *exchange) open(ctx context.Context, nonce transcript.Nonce) error {
	open := wire.Request{Op: wire.OpOpen, Handle: x.handle, Parent: x.version.handle, Body: nonce[:]}
	_, err := control(ctx, x.version.process.peer, open)
	return err
}

// chargeItems counts the items or rows of a first call, if the application has a quota of them.
func (h *Host) chargeItems(ctx context.Context, client string, x *exchange, input []byte) error {
	statement := &x.version.statement
	app := apps.Named(statement.Application)
	charge := access.Charge{Dataset: x.service, Shard: statement.Shard, Client: client, Rows: app.CountsRows}
	switch {
	case app.CountsRows:
		charge.Items, _, _ = apps.CutRows(input)
	case app.ItemBytes > 0:
		charge.Items = int64(len(input) / app.ItemBytes)
	}
	if charge.Items == 0 {
		return nil
	}

	if err := h.checkReceipts(ctx, x.version); err != nil {
		return err
	}
	refund, err := h.config.Charge(ctx, charge)
	x.refund = refund
	return err
}

// checkReceipts spares a client the charge for a query that would get no receipt, and
// for each retry. If the last batch failed, an exchange of no calls must succeed first.
func (h *Host) checkReceipts(ctx context.Context, v *version) error {
	if _, _, problem, _ := h.monitor.status(); problem == "" {
		return nil
	}
	probe := &exchange{version: v, handle: h.handles.Add(1)}
	if err := probe.open(ctx, transcript.Nonce{}); err != nil {
		return err
	}
	_, err := h.finish(ctx, probe)
	return err
}

// fail ends an exchange whose call returns err, and no output. If that is its first
// call, the client has had nothing for its charge. That is refunded if the server was busy,
// or lacked the keys, since the client then starts over.
func (h *Host) fail(ctx context.Context, x *exchange, err error) {
	code := wire.CodeOf(err)
	if x.refund != nil && (code == wire.Busy || code == wire.KeysMissing) && ctx.Err() == nil {
		x.refund()
	}
	h.end(x)
}

// work runs one call once it has a core. After a failure it keeps the core until the
// enclave has let go of the exchange, so cancelling cannot be used to jump the queue.
func (h *Host) work(ctx context.Context, client string, x *exchange, input []byte) ([]byte, error) {
	limits := h.config.Limits
	p := x.version.process
	weight := coreWeight
	if apps.Named(x.version.statement.Application).SharesPasses {
		weight = sharedWeight
	}

	arrived := time.Now()
	queued, cancel := context.WithTimeout(ctx, limits.Queue)
	defer cancel()
	release, err := h.cores.acquire(queued, x.service, client, weight)
	if err != nil {
		p.drop(x.handle)
		return nil, wire.Refuse(wire.Busy, "no core came free in %v", limits.Queue)
	}
	defer release()

	began := time.Now()
	running, cancel := context.WithTimeout(ctx, limits.Call)
	defer cancel()
	output, err := p.peer.Call(running, wire.Request{Op: wire.OpCall, Handle: x.handle, Body: input})
	h.metrics.observeCall(x.service, began.Sub(arrived), time.Since(began), len(input), len(output))
	if err != nil {
		if running.Err() != nil && ctx.Err() == nil {
			err = wire.Refuse(wire.Failed, "the call ran past this server's limit of %v", limits.Call)
		}
		p.drop(x.handle)
		return nil, err
	}
	return output, nil
}

// finish waits for the quote that covers the exchange, and returns its evidence.
func (h *Host) finish(ctx context.Context, x *exchange) ([]byte, error) {
	waiting, cancel := context.WithTimeout(ctx, quoteTimeout)
	defer cancel()
	evidence, err := x.version.process.peer.Call(waiting, wire.Request{Op: wire.OpFinish, Handle: x.handle})
	if err == nil || ctx.Err() != nil {
		return evidence, err
	}
	if waiting.Err() != nil {
		err = wire.Refuse(wire.Busy, "the TPM gave no quote in %v", quoteTimeout)
	}
	if first := h.monitor.batchFailed(err); first {
		h.config.Log.Error("an exchange got no receipt", "error", err)
	}
	return nil, err
}

// park keeps the exchange for its next call, and returns its name.
func (h *Host) park(x *exchange) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.exchanges[x.name] = x
	timeout := min(h.config.Limits.Idle, time.Until(x.deadline))
	x.expiry = time.AfterFunc(timeout, func() { _ = h.Abandon(h.ctx, x.name) })
	return x.name
}

// claim takes a parked exchange for one call.
func (h *Host) claim(name string) (*exchange, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	x := h.exchanges[name]
	if x == nil {
		return nil, errNoExchange
	}
	delete(h.exchanges, name)
	x.expiry.Stop()
	return x, nil
}

// end releases what the host holds for an exchange that the monitor has let go.
func (h *Host) end(x *exchange) {
	if x.name != "" {
		h.open.Add(x.client, -1)
	}
	x.version.process.release()
}
