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
	// monitorPatience is how long the monitor may take over a request that involves
	// no enclave's work, before it counts as hung and is replaced. It is longer
	// than the monitor's own patience with an enclave or the TPM.
	monitorPatience = 3 * time.Minute
	firstRetry      = 100 * time.Millisecond
	slowestRetry    = 15 * time.Second
)

// monitorLink is the present monitor, and what the host has heard from monitors.
type monitorLink struct {
	activating sync.Mutex

	mu                 sync.Mutex
	peer               *link.Peer
	closed             bool
	batches, exchanges uint64
	problem            string // why the last batch failed, until one succeeds
}

func (m *monitorLink) current() *link.Peer {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.peer
}

func (m *monitorLink) close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed = true; m.peer != nil {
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

// report notes why a batch failed, and says whether that is news.
func (m *monitorLink) report(err error) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	news := m.problem == ""
	m.problem = err.Error()
	return news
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
	if m.peer = link.New(conn, h.record); m.closed {
		m.peer.Close()
	}
	return nil
}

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
		h.metrics.restarts.WithLabelValues("monitor").Inc()
		if err := h.connect(); errors.Is(err, ErrNoRestart) {
			h.stop(err)
			return
		} else if err != nil {
			h.config.Log.Error("cannot start the monitor", "error", err)
		}
	}
}

func (h *Host) record(_ context.Context, req wire.Request) ([]byte, error) {
	var batch transcript.Batch
	if req.Op != wire.OpRecord {
		return nil, wire.Refuse(wire.Invalid, "the HTTP side does not know operation %d", req.Op)
	}
	if err := batch.UnmarshalBinary(req.Body); err != nil {
		return nil, err
	}
	if err := h.config.Batches.Append(batch); err != nil {
		return nil, err
	}
	h.metrics.batchSize.Observe(float64(batch.Head.Size))
	h.metrics.quoteSeconds.Observe((time.Duration(req.Handle) * time.Microsecond).Seconds())
	m := &h.monitor
	m.mu.Lock()
	defer m.mu.Unlock()
	m.batches, m.exchanges, m.problem = m.batches+1, m.exchanges+batch.Head.Size, ""
	return nil, nil
}

func (h *Host) ask(ctx context.Context, req wire.Request) ([]byte, error) {
	return control(ctx, h.monitor.current(), req)
}

// control makes a request that must not be cancelled: a later drop could
// overtake it, and leave behind what it makes.
func control(ctx context.Context, peer *link.Peer, req wire.Request) ([]byte, error) {
	defer time.AfterFunc(monitorPatience, peer.Close).Stop()
	return peer.Call(context.WithoutCancel(ctx), req)
}
