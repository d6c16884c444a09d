// Package link carries requests in both directions over one stream socket, with
// many in flight and cancellation. Start a [Peer] at each end with [New], and ask
// with [Peer.Call]. Links join the HTTP side to the monitor, and the monitor to
// each enclave.
package link

import (
	"bufio"
	"context"
	"errors"
	"io"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/argos/argos/internal/trusted/wire"
)

const (
	maxServing   = 1 << 16 // requests being answered at once
	maxDetail    = 1024    // bytes of a refusal's text
	maxUnflushed = 16      // frames
	bufferSize   = 32 << 10
	writeTimeout = time.Minute // a peer always reads, so one write this slow means that it hangs
)

var errStalled = errors.New("the other side has stopped reading")

// ErrClosed is the answer to every call once the other side has gone.
var ErrClosed = wire.Refuse(wire.Busy, "a server process stopped and is being restarted")

// A Handler answers one request. Its context ends when the caller gives up.
type Handler func(context.Context, wire.Request) ([]byte, error)

// A Peer is one end of a link.
type Peer struct {
	conn    io.ReadWriteCloser
	handler Handler
	ctx     context.Context
	stop    context.CancelCauseFunc

	writers   atomic.Int32 // in send; the last one out flushes
	unflushed atomic.Int32
	writing   sync.Mutex
	out       *bufio.Writer
	writes    atomic.Uint64 // counts each start and end, so it is odd during a write

	mu      sync.Mutex
	last    uint64 // the number of the latest call
	waiting map[uint64]chan frame
	serving map[uint64]context.CancelFunc
}

// New starts a peer on conn. With a nil handler, a request ends the link.
func New(conn io.ReadWriteCloser, handler Handler) *Peer {
	p := &Peer{
		conn:    conn,
		handler: handler,
		out:     bufio.NewWriterSize(conn, bufferSize),
		waiting: map[uint64]chan frame{},
		serving: map[uint64]context.CancelFunc{},
	}
	p.ctx, p.stop = context.WithCancelCause(context.Background())
	go p.watchWrites(writeTimeout)
	go func() { p.fail(p.read()) }()
	return p
}

// Close ends the link, fails every call and cancels every handler.
func (p *Peer) Close() { p.fail(io.EOF) }

// Done is closed when the link has ended.
func (p *Peer) Done() <-chan struct{} { return p.ctx.Done() }

// Wait returns when the link has ended: nil if either side closed it.
func (p *Peer) Wait() error {
	<-p.Done()
	if err := context.Cause(p.ctx); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

func (p *Peer) fail(err error) {
	p.stop(err)
	p.conn.Close()
}

// Call sends a request and returns its reply, a [wire.Refusal], or the cause of
// ctx. When ctx ends, the other side's handler is cancelled too.
func (p *Peer) Call(ctx context.Context, req wire.Request) ([]byte, error) {
	if len(req.Body) > wire.MaxMessage {
		return nil, wire.Refuse(wire.TooLarge, "an input of %d bytes is over the limit of %d",
			len(req.Body), wire.MaxMessage)
	}
	call, answer := p.beginCall()
	defer p.endCall(call)

	p.send(frame{kind: kindRequest, call: call, Request: req})
	select {
	case f := <-answer:
		if f.kind == kindRefusal {
			return nil, &wire.Refusal{Code: wire.Code(f.Op), Detail: string(f.Body[:min(len(f.Body), maxDetail)])}
		}
		return f.Body, nil
	case <-ctx.Done():
		p.send(frame{kind: kindCancel, call: call})
		return nil, context.Cause(ctx)
	case <-p.Done():
		return nil, ErrClosed
	}
}

// beginCall numbers a call, and returns the channel on which its answer will come.
func (p *Peer) beginCall() (uint64, <-chan frame) {
	answer := make(chan frame, 1)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.last++
	p.waiting[p.last] = answer
	if len(p.waiting) == manyCalls {
		reserveHeap()
	}
	return p.last, answer
}

func (p *Peer) endCall(call uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.waiting, call)
}

func (p *Peer) send(f frame) {
	p.writers.Add(1)
	p.write(f.write)
	// Others that are ready to send go first, so that one system call serves all. Yielding
	// wakes another thread, which costs a lone call more than its own write does.
	if p.inFlight() > 1 {
		runtime.Gosched()
	}
	lastWriter := p.writers.Add(-1) == 0
	if lastWriter || p.unflushed.Add(1) >= maxUnflushed {
		p.unflushed.Store(0)
		p.write(func(io.Writer) error { return p.out.Flush() })
	}
}

func (p *Peer) inFlight() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.waiting) + len(p.serving)
}

// watchWrites ends the link if one write lasts from a tick to the next. Setting a timer for each
// write would wake a thread each time.
func (p *Peer) watchWrites(period time.Duration) {
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	var before uint64
	for {
		select {
		case <-p.Done():
			return
		case <-ticker.C:
		}
		now := p.writes.Load()
		if now == before && now%2 == 1 {
			p.fail(errStalled)
		}
		before = now
	}
}

func (p *Peer) write(step func(io.Writer) error) {
	p.writing.Lock()
	defer p.writing.Unlock()
	p.writes.Add(1)
	defer p.writes.Add(1)
	if err := step(p.out); err != nil {
		p.fail(err)
	}
}

// read never writes, so two peers that both send cannot block each other.
func (p *Peer) read() error {
	in := bufio.NewReaderSize(p.conn, bufferSize)
	for {
		f, err := readFrame(in)
		if err != nil {
			return err
		}
		if err := p.dispatch(f); err != nil {
			return err
		}
	}
}

func (p *Peer) dispatch(f frame) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch f.kind {
	case kindRequest:
		if p.handler == nil || p.serving[f.call] != nil || len(p.serving) >= maxServing {
			return errors.New("unexpected, repeated or excess request")
		}
		ctx, cancel := context.WithCancel(p.ctx)
		p.serving[f.call] = cancel
		if len(p.serving) == manyCalls {
			reserveHeap()
		}
		go p.answer(ctx, f)
	case kindCancel:
		if cancel := p.serving[f.call]; cancel != nil {
			cancel()
		}
	default:
		if answer := p.waiting[f.call]; answer != nil {
			delete(p.waiting, f.call)
			answer <- f
		}
	}
	return nil
}

func (p *Peer) answer(ctx context.Context, f frame) {
	body, err := p.handler(ctx, f.Request)
	if err == nil && len(body) > wire.MaxMessage {
		err = wire.Refuse(wire.Invalid, "an output of %d bytes is over the limit of %d", len(body), wire.MaxMessage)
	}
	reply := frame{kind: kindReply, call: f.call, Request: wire.Request{Body: body}}
	if err != nil {
		refusal := wire.AsRefusal(err, wire.Failed)
		reply.kind = kindRefusal
		reply.Op = wire.Op(refusal.Code)
		reply.Body = []byte(refusal.Detail[:min(len(refusal.Detail), maxDetail)])
	}
	p.send(reply)

	p.mu.Lock()
	cancel := p.serving[f.call]
	cancel()
	delete(p.serving, f.call)
	p.mu.Unlock()
}
