package host

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/argos/argos/internal/attest/batchlog"
	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/transcript"
)

const (
	// maxBacklog is about 8 MB of batches.
	maxBacklog = 10_000
	logRetry   = 100 * time.Millisecond
)

// A backlog is the host's end of the log. A batch that could not be logged gave no
// receipt, but is in its monitor's chain, where an auditor would miss it. So it is
// kept, and goes in before the next.
type backlog struct {
	log     batchlog.Log
	failure atomic.Pointer[error] // while there are unsent batches

	mu     sync.Mutex
	unsent []transcript.Batch
}

func (b *backlog) append(batch transcript.Batch) error {
	b.mu.Lock()
	excess := max(len(b.unsent)-maxBacklog, 0)
	b.unsent = append(b.unsent[excess:], batch)
	b.mu.Unlock()
	return b.flush()
}

func (b *backlog) flush() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(b.unsent) > 0 {
		if err := b.log.Append(b.unsent[0]); err != nil {
			b.failure.Store(&err)
			return err
		}
		b.unsent = b.unsent[1:]
	}
	b.failure.Store(nil)
	return nil
}

// keepLogging tries the backlog again without waiting for a query, since a load
// balancer sends none to a server that is not ready.
func (h *Host) keepLogging() {
	for sleep(h.ctx, logRetry) {
		if h.backlog.failure.Load() != nil && h.backlog.flush() == nil {
			h.config.Log.Info("the batch log can be written again")
			h.monitor.clearProblem()
		}
	}
}

// CheckLog returns why a batch could not be logged now, if that is known.
func (h *Host) CheckLog() error {
	if failure := h.backlog.failure.Load(); failure != nil {
		return errNotLogged(*failure)
	}
	if h.config.CheckSpace == nil {
		return nil
	}
	if err := h.config.CheckSpace(); err != nil {
		return errNotLogged(err)
	}
	return nil
}

func errNotLogged(cause error) error {
	return wire.Refuse(wire.Busy, "a batch could not be logged: %v", cause)
}
