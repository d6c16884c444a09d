package host

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/argos/argos/internal/data/apps"
	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/internal/web/httpwire"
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
}

// Call makes one step of an exchange. The client's name only shares out the
// machine; whoever knows an open exchange's random name may continue it.
func (h *Host) Call(ctx context.Context, client string, call httpwire.Call) (httpwire.Reply, error) {
	x, err := h.claim(call.Exchange)
	if call.Exchange == "" {
		x, err = h.openExchange(ctx, client, call)
	}
	if err != nil {
		return httpwire.Reply{}, err
	}
	var reply httpwire.Reply
	if !call.Probe {
		if reply.Output, err = h.work(ctx, client, x, call.Input); err != nil {
			h.end(x)
			return httpwire.Reply{}, err
		}
	}
	if call.More {
		reply.Exchange = h.park(x)
		return reply, nil
	}
	defer h.end(x)
	if reply.Evidence, err = h.finish(ctx, x); err != nil {
		return httpwire.Reply{}, err
	}
	return reply, nil
}

// Abandon ends an open exchange without a receipt.
func (h *Host) Abandon(_ context.Context, name string) error {
	x, err := h.claim(name)
	if err == nil {
		x.version.process.drop(x.handle)
		h.end(x)
	}
	return err
}

func (h *Host) openExchange(ctx context.Context, client string, call httpwire.Call) (*exchange, error) {
	if h.draining.Load() {
		return nil, errDraining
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
	x := &exchange{service: s.name, version: v, handle: h.handles.Add(1), deadline: time.Now().Add(h.config.Limits.Exchange)}
	if err := h.admit(ctx, client, x, call); err != nil {
		h.end(x)
		return nil, err
	}
	return x, nil
}

func (h *Host) admit(ctx context.Context, client string, x *exchange, call httpwire.Call) error {
	if call.More {
		if err := h.open.Take(client, 1); err != nil {
			return err
		}
		x.name, x.client = h.id+"."+rand.Text(), client
	}
	v := x.version
	if size := apps.Named(v.statement.Application).ItemBytes; size > 0 && len(call.Input) >= size {
		items := int64(len(call.Input) / size)
		// Each shard has an OPRF key of its own, and sees every item.
		account := fmt.Sprintf("%s/%d/%s", x.service, v.statement.Shard, client)
		if err := h.config.Charge(ctx, account, items); err != nil {
			return err
		}
	}
	_, err := control(ctx, v.process.peer, wire.Request{Op: wire.OpOpen, Handle: x.handle, Parent: v.handle, Body: call.Nonce[:]})
	return err
}

// work runs one call in its turn. After a failure it keeps the core until the
// enclave has let go of the exchange, so cancelling cannot be used to jump the line.
func (h *Host) work(ctx context.Context, client string, x *exchange, input []byte) (output []byte, err error) {
	limits, p, weight := h.config.Limits, x.version.process, coreWeight
	if apps.Named(x.version.statement.Application).SharesPasses {
		weight = sharedWeight
	}
	arrived := time.Now()
	queued, cancel := context.WithTimeout(ctx, limits.Queue)
	defer cancel()
	release, err := h.cores.Acquire(queued, x.service, client, weight)
	if err != nil {
		p.drop(x.handle)
		return nil, wire.Refuse(wire.Busy, "no core came free in %v", limits.Queue)
	}
	defer release()

	began := time.Now()
	running, cancel := context.WithTimeout(ctx, limits.Call)
	defer cancel()
	output, err = p.peer.Call(running, wire.Request{Op: wire.OpCall, Handle: x.handle, Body: input})
	h.metrics.observeCall(x.service, began.Sub(arrived), time.Since(began), len(input), len(output))
	if err != nil {
		if running.Err() != nil && ctx.Err() == nil {
			err = wire.Refuse(wire.Failed, "the call ran past this server's limit of %v", limits.Call)
		}
		p.drop(x.handle)
	}
	return output, err
}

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
	if h.monitor.report(err) {
		h.config.Log.Error("an exchange got no receipt", "error", err)
	}
	return nil, err
}

// park keeps the exchange for its next call, and returns its name.
func (h *Host) park(x *exchange) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.exchanges[x.name] = x
	x.expiry = time.AfterFunc(min(h.config.Limits.Idle, time.Until(x.deadline)), func() { _ = h.Abandon(h.ctx, x.name) })
	return x.name
}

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
