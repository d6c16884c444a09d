package host

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/argos/argos/internal/trusted/link"
	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/transcript"
)

// ErrNoRestart is how [Config.Connect] says that there can be no other monitor.
var ErrNoRestart = errors.New("the monitor has ended, and this server cannot restart it")

const (
	// monitorTimeout is how long the monitor may take over a request that involves
	// no enclave's work, before it counts as hung and is replaced. It is longer
	// than the monitor's own timeouts for an enclave or the TPM.
	monitorTimeout = 3 * time.Minute
	firstRetry     = 100 * time.Millisecond
	slowestRetry   = 15 * time.Second
)

// monitorLink is the present monitor, and what the host has heard from monitors.
type monitorLink struct {
	activating sync.Mutex

	mu        sync.Mutex
	peer      *link.Peer
	closed    bool
	batches   uint64
	exchanges uint64
	problem   string // why the last batch failed, until one succeeds
}

func (m *monitorLink) current() *link.Peer {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.peer
}

func (m *monitorLink) close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.closed = true
	if m.peer != nil {
		m.peer.Close()
	}
}

func (m *monitorLink) status() (batches, exchanges uint64, problem string, up bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	select {
	case <-m.peer.Done():
		return m.batches, m.exchanges, "the monitor is being restarted", false
	default:
		return m.batches, m.exchanges, m.problem, true
	}
}

// batchFailed notes why a batch failed, and reports whether the one before it succeeded.
func (m *monitorLink) batchFailed(err error) (first bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	first = m.problem == ""
	m.problem = err.Error()
	return first
}

func (m *monitorLink) clearProblem() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.problem = ""
}

func (m *monitorLink) batchLogged(exchanges uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.batches++
	m.exchanges += exchanges
	m.problem = ""
}

// activate lets one challenge at a time reach the TPM, and then leaves it to
// quotes for as long again, so a flood of challenges can at most halve their rate.
func (m *monitorLink) activate(ctx context.Context, challenge []byte) ([]byte, error) {
	if !m.activating.TryLock() {
		return nil, wire.Refuse(wire.Busy, "the TPM is answering another enrolment")
	}
	defer m.activating.Unlock()
	began := time.Now()
	secret, err := control(ctx, m.current(), wire.Request{Op: wire.OpActivate, Body: challenge})
	time.Sleep(time.Since(began))
	return secret, err
}

func (h *Host) connect() error {
	conn, err := h.config.Connect()
	if err != nil {
		return err
	}
	m := &h.monitor
	m.mu.Lock()
	defer m.mu.Unlock()
	m.peer = link.New(conn, h.record)
	if m.closed {
		m.peer.Close()
	}
	return nil
}

// keepMonitorUp starts another monitor whenever one has ended. It backs off while
// they end within a second of their start.
func (h *Host) keepMonitorUp() {
	for wait := firstRetry; ; wait = min(2*wait, slowestRetry) {
		began := time.Now()
		_ = h.monitor.current().Wait()
		if time.Since(began) > time.Second {
			wait = firstRetry
		}
		if !sleep(h.ctx, wait) {
			return
		}

		h.config.Log.Warn("the monitor has ended")
		h.metrics.monitorRestarts.Inc()
		err := h.connect()
		if errors.Is(err, ErrNoRestart) {
			h.stop(err)
			return
		}
		if err != nil {
			h.config.Log.Error("cannot start the monitor", "error", err)
		}
	}
}

// record answers the monitor's one request, which is to log a batch.
func (h *Host) record(_ context.Context, req wire.Request) ([]byte, error) {
	if req.Op != wire.OpRecord {
		return nil, wire.Refuse(wire.Invalid, "the HTTP side does not know operation %d", req.Op)
	}
	var batch transcript.Batch
	if err := batch.UnmarshalBinary(req.Body); err != nil {
		return nil, err
	}
	if err := h.backlog.append(batch); err != nil {
		return nil, err
	}

	quoteTime := time.Duration(req.Handle) * time.Microsecond
	h.metrics.quoteSeconds.Observe(quoteTime.Seconds())
	h.metrics.batchSize.Observe(float64(batch.Head.Size))
	h.monitor.batchLogged(batch.Head.Size)
	return nil, nil
}

// control makes a request that must not be cancelled: a later drop could
// overtake it, and leave behind what it makes.
func control(ctx context.Context, peer *link.Peer, req wire.Request) ([]byte, error) {
	watchdog := time.AfterFunc(monitorTimeout, peer.Close)
	defer watchdog.Stop()
	return peer.Call(context.WithoutCancel(ctx), req)
}
