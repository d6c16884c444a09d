package fleet

import (
	"context"
	"crypto/rand"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/argos/argos/internal/trusted/wire"
)

// A call may run for minutes, and a gateway does not know which worker took it.
// So each heartbeat the worker asks the call's reply subject whether it is still
// wanted. That tells each end when the other has gone.
const stillWanted = "wanted"

var errSilent = wire.Refuse(wire.Busy, "the worker stopped answering")

// A caller is the gateway's end of its requests.
type caller struct {
	conn    *conn
	inbox   string
	count   atomic.Uint64
	pending sync.Map // of *pendingCall, by reply subject
}

type pendingCall struct {
	missed atomic.Int32 // heartbeats, in a row
	answer chan *nats.Msg
}

func newCaller(c *conn) (*caller, error) {
	k := &caller{conn: c, inbox: prefix + "reply." + rand.Text() + "."}
	_, err := c.nc.Subscribe(k.inbox+"*", k.receive)
	return k, err
}

func (k *caller) receive(m *nats.Msg) {
	found, _ := k.pending.Load(m.Subject)
	p, wanted := found.(*pendingCall)
	isHeartbeat := m.Reply != ""
	switch {
	case isHeartbeat && wanted:
		p.missed.Store(0)
		_ = m.Respond([]byte(stillWanted))
	case isHeartbeat:
		_ = m.Respond(nil)
	case wanted:
		select {
		case p.answer <- m:
		default:
		}
	default:
		k.conn.dropBody(m)
	}
}

// ask makes a request. If no worker listens, it returns [nats.ErrNoResponders].
func (k *caller) ask(ctx context.Context, subject string, req request, body []byte) (response, []byte, error) {
	if !k.conn.nc.IsConnected() {
		return response{}, nil, errCutOff
	}
	m, err := pack(ctx, k.conn, subject, req, body)
	if err != nil {
		return response{}, nil, wire.AsRefusal(err, wire.Busy)
	}

	answer, err := k.roundTrip(ctx, m)
	if err != nil {
		k.conn.dropBody(m)
		return response{}, nil, err
	}

	resp, result, err := unpack[response](ctx, k.conn, answer)
	if err != nil {
		return response{}, nil, err
	}
	if resp.Refusal != nil {
		return response{}, nil, resp.Refusal
	}
	return resp, result, nil
}

// roundTrip sends m, and waits for the answer for as long as heartbeats come.
func (k *caller) roundTrip(ctx context.Context, m *nats.Msg) (*nats.Msg, error) {
	p := &pendingCall{answer: make(chan *nats.Msg, 1)}
	m.Reply = k.inbox + strconv.FormatUint(k.count.Add(1), 36)
	k.pending.Store(m.Reply, p)
	defer k.pending.Delete(m.Reply)
	if err := k.conn.nc.PublishMsg(m); err != nil {
		return nil, wire.AsRefusal(err, wire.Busy)
	}

	for {
		select {
		case answer := <-p.answer:
			if answer.Header.Get("Status") == "503" { // from NATS itself
				return nil, nats.ErrNoResponders
			}
			return answer, nil
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(heartbeat):
			if p.missed.Add(1) >= maxMissedHeartbeats {
				return nil, errSilent
			}
		}
	}
}

// A handler is the worker's end of a request.
type handler func(ctx context.Context, req request, body []byte) (response, []byte, error)

// answer handles one request, and cancels it if the gateway stops wanting it.
func (c *conn) answer(ctx context.Context, m *nats.Msg, handle handler) {
	wanted, cancel := context.WithCancel(ctx)
	defer cancel()
	heartbeats := time.AfterFunc(heartbeat, func() {
		c.sendHeartbeats(wanted, m.Reply)
		cancel()
	})
	defer heartbeats.Stop()

	reply, err := c.makeReply(wanted, m, handle)
	if err != nil {
		refusal := wire.AsRefusal(err, wire.Failed)
		if wanted.Err() != nil {
			refusal = wire.Refuse(wire.Busy, "the worker gave the call up")
		}
		reply, err = pack(ctx, c, m.Reply, response{Refusal: refusal}, nil)
		if err != nil {
			c.log.Warn("cannot answer a gateway", "error", err)
			return
		}
	}
	if err := c.nc.PublishMsg(reply); err != nil {
		c.log.Warn("cannot answer a gateway", "error", err)
	}
}

func (c *conn) makeReply(ctx context.Context, m *nats.Msg, handle handler) (*nats.Msg, error) {
	req, body, err := unpack[request](ctx, c, m)
	if err != nil {
		return nil, err
	}
	resp, result, err := handle(ctx, req, body)
	if err != nil {
		return nil, err
	}
	return pack(ctx, c, m.Reply, resp, result)
}

// sendHeartbeats returns once the gateway no longer wants the call, or has gone, or ctx has ended.
func (c *conn) sendHeartbeats(ctx context.Context, subject string) {
	missed := 0
	for missed < maxMissedHeartbeats && ctx.Err() == nil {
		interval, cancel := context.WithTimeout(ctx, heartbeat)
		m, err := c.nc.RequestWithContext(interval, subject, nil)
		switch {
		case errors.Is(err, nats.ErrNoResponders), err != nil && !c.nc.IsConnected():
			missed++
		case err != nil: // a slow gateway
		case string(m.Data) == stillWanted:
			missed = 0
		default:
			cancel()
			return
		}
		<-interval.Done()
		cancel()
	}
}
