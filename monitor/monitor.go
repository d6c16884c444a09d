// Package monitor is the security monitor, which [Serve] runs. It launches and
// measures enclaves, records everything that goes in and out of them, and has
// the TPM quote each batch of finished exchanges.
//
// The monitor trusts nothing that arrives on its socket. Names, scheduling,
// relaunching and storage are left to the untrusted side, since getting them
// wrong can stop the service but cannot forge a receipt.
package monitor

import (
	"context"
	"fmt"
	"io"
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

// The most of each that the monitor holds at once.
const (
	maxEnclaves  = 1024
	maxLoads     = 1024
	maxVersions  = 1 << 14
	maxExchanges = 1 << 16
)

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
	programs, err := sealPrograms(config.Programs)
	if err != nil {
		return err
	}
	m := &monitor{
		config:    config,
		programs:  programs,
		batcher:   newBatcher(config.TPM.Quote),
		enclaves:  table[*enclave]{limit: maxEnclaves},
		loads:     table[*load]{limit: maxLoads},
		versions:  table[*version]{limit: maxVersions},
		exchanges: table[*exchange]{limit: maxExchanges},
	}
	peer := link.New(conn, m.handle)
	go m.batcher.run(peer)

	err = peer.Wait()
	for _, e := range m.enclaves.takeAll(func(*enclave) bool { return true }) {
		e.stop()
	}
	return err
}

func sealPrograms(paths map[string]string) (map[string]*sandbox.Program, error) {
	programs := map[string]*sandbox.Program{}
	for name, path := range paths {
		program, err := sandbox.Seal(path)
		if err != nil {
			return nil, fmt.Errorf("enclave program %s: %w", name, err)
		}
		programs[name] = program
	}
	return programs, nil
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
		return m.activate(req.Body)
	}
	return nil, wire.Refuse(wire.Invalid, "the monitor does not know operation %d", req.Op)
}

func (m *monitor) activate(challenge []byte) ([]byte, error) {
	secret, err := m.config.TPM.Activate(challenge)
	if err != nil {
		return nil, wire.AsRefusal(err, wire.Invalid)
	}
	return secret, nil
}

// drop ends whatever has the handle. It ignores a release that fails, which
// happens only if the enclave has gone, and all that it held with it.
func (m *monitor) drop(handle uint64) {
	if x, err := m.exchanges.take(handle); err == nil {
		_ = x.release()
		return
	}
	if v, err := m.versions.take(handle); err == nil {
		_ = v.release()
		return
	}
	if l, err := m.loads.take(handle); err == nil {
		_ = l.release()
		return
	}
	if e, err := m.enclaves.take(handle); err == nil {
		e.stop()
		m.loads.takeAll(func(l *load) bool { return l.enclave == e })
		m.versions.takeAll(func(v *version) bool { return v.enclave == e })
		m.exchanges.takeAll(func(x *exchange) bool { return x.enclave == e })
	}
}
