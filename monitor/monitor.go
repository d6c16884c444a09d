// Package monitor is the security monitor. It launches and measures enclaves,
// records everything that goes in and out of them, and has the TPM quote each
// batch of finished exchanges.
//
// The monitor trusts nothing that arrives on its socket. Names, scheduling,
// relaunching and storage are left to the untrusted side, since getting them
// wrong can stop the service but cannot forge a receipt.
package monitor

import (
	"context"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/argos/argos/internal/trusted/link"
	"github.com/argos/argos/internal/trusted/sandbox"
	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/transcript"
)

// A TPM holds the attestation key. Package tpm implements it. Its methods are
// called concurrently.
type TPM interface {
	Quote(head transcript.Head) (transcript.Quote, error)
	Identity() ([]byte, error)
	Activate(challenge []byte) ([]byte, error)
}

// Config is what a monitor is started with.
type Config struct {
	TPM TPM
	// Programs maps a name to the path of each program that may be launched. They
	// are read once, at the start.
	Programs map[string]string
	// EnclaveMemory limits each enclave's memory, in bytes, unless it is 0.
	EnclaveMemory uint64
	// Strict refuses to launch an enclave with less than the full sandbox.
	Strict bool
}

type monitor struct {
	config   Config
	programs map[string]*sandbox.Program
	batcher  *batcher

	// inner numbers the handles on enclaves' sockets. The monitor picks them
	// itself, so a caller that reuses a handle cannot confuse two versions.
	inner     atomic.Uint64
	enclaves  table[*enclave]
	loads     table[*load]
	versions  table[*version]
	exchanges table[*exchange]
}

// Serve answers the HTTP side on conn until that closes, and then stops every
// enclave. Only cmd/argos-monitor can call it: the sandbox runs that program
// again as each enclave's first step.
func Serve(conn io.ReadWriteCloser, config Config) error {
	m := &monitor{config: config, programs: map[string]*sandbox.Program{}}
	m.enclaves.limit, m.loads.limit, m.versions.limit, m.exchanges.limit = 1024, 1024, 1<<14, 1<<16
	for name, path := range config.Programs {
		program, err := sandbox.Seal(path)
		if err != nil {
			return fmt.Errorf("enclave program %s: %w", name, err)
		}
		m.programs[name] = program
	}
	m.batcher = newBatcher(config.TPM.Quote)
	peer := link.New(conn, m.handle)
	go m.batcher.run(peer)

	err := peer.Wait()
	for _, e := range m.enclaves.takeAll(func(*enclave) bool { return true }) {
		e.stop()
	}
	return err
}

func (m *monitor) handle(ctx context.Context, req wire.Request) ([]byte, error) {
	switch req.Op {
	case wire.OpLaunch:
		return m.launch(req.Handle, string(req.Body))
	case wire.OpWait:
		return m.wait(ctx, req.Handle)
	case wire.OpLoad:
		return nil, m.startLoad(req.Handle, req.Parent)
	case wire.OpWrite:
		return nil, m.write(ctx, req.Handle, req.Body)
	case wire.OpCommit:
		return m.commit(ctx, req.Handle)
	case wire.OpOpen:
		return nil, m.open(req.Handle, req.Parent, req.Body)
	case wire.OpCall:
		return m.call(ctx, req.Handle, req.Body)
	case wire.OpFinish:
		return m.finish(ctx, req.Handle)
	case wire.OpDrop:
		m.drop(req.Handle)
		return nil, nil
	case wire.OpIdentity:
		return m.config.TPM.Identity()
	case wire.OpActivate:
		secret, err := m.config.TPM.Activate(req.Body)
		if err != nil {
			return nil, wire.AsRefusal(err, wire.Invalid)
		}
		return secret, nil
	}
	return nil, wire.Refuse(wire.Invalid, "the monitor does not know operation %d", req.Op)
}

func (m *monitor) drop(handle uint64) {
	if x, err := m.exchanges.take(handle); err == nil {
		_ = x.release() // it fails only if the enclave has gone, and all with it
	} else if v, err := m.versions.take(handle); err == nil {
		_ = v.release()
	} else if l, err := m.loads.take(handle); err == nil {
		_ = l.release()
	} else if e, err := m.enclaves.take(handle); err == nil {
		e.stop()
		m.loads.takeAll(func(l *load) bool { return l.enclave == e })
		m.versions.takeAll(func(v *version) bool { return v.enclave == e })
		m.exchanges.takeAll(func(x *exchange) bool { return x.enclave == e })
	}
}

// A table maps the caller's handles to a bounded number of things.
type table[T any] struct {
	limit int
	mu    sync.Mutex
	items map[uint64]T
}

var errGone = wire.Refuse(wire.Gone, "the monitor no longer holds this enclave, version or exchange")

func (t *table[T]) put(handle uint64, item T) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, used := t.items[handle]; used {
		return wire.Refuse(wire.Invalid, "handle %d is in use", handle)
	}
	if len(t.items) >= t.limit {
		return wire.Refuse(wire.Busy, "the monitor is full")
	}
	if t.items == nil {
		t.items = map[uint64]T{}
	}
	t.items[handle] = item
	return nil
}

func (t *table[T]) get(handle uint64) (T, error)  { return t.find(handle, false) }
func (t *table[T]) take(handle uint64) (T, error) { return t.find(handle, true) }

func (t *table[T]) find(handle uint64, remove bool) (T, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	item, ok := t.items[handle]
	if !ok {
		return item, errGone
	}
	if remove {
		delete(t.items, handle)
	}
	return item, nil
}

func (t *table[T]) takeAll(match func(T) bool) (taken []T) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for handle, item := range t.items {
		if match(item) {
			taken = append(taken, item)
			delete(t.items, handle)
		}
	}
	return taken
}
