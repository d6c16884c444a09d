package host

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/argos/argos/internal/trusted/link"
	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/transcript"
)

// loadChunk is small, so that calls on the same socket do not wait behind it.
const loadChunk = 1 << 20

// A process is an enclave. It is stopped when its last user, a version or an
// exchange, releases it.
type process struct {
	host   *Host
	peer   *link.Peer
	handle uint64
	users  atomic.Int64
	ended  chan struct{}
	reason string // set before ended is closed
}

// A version is a dataset, or none, that a process is ready to serve.
type version struct {
	process   *process
	handle    uint64
	statement transcript.Statement
	encoded   []byte
	digest    transcript.Digest
	dropped   sync.Once
}

// launch returns a process that the caller must release.
func (h *Host) launch(program string, args []string) (*process, error) {
	p := &process{
		host:   h,
		peer:   h.monitor.current(),
		handle: h.handles.Add(1),
		ended:  make(chan struct{}),
	}
	command := strings.Join(append([]string{program}, args...), "\x00")
	launch := wire.Request{Op: wire.OpLaunch, Handle: p.handle, Body: []byte(command)}
	if _, err := control(h.ctx, p.peer, launch); err != nil {
		return nil, err
	}
	p.users.Store(1)
	go p.awaitEnd()
	return p, nil
}

func (p *process) awaitEnd() {
	defer close(p.ended)
	reason, err := p.peer.Call(p.host.ctx, wire.Request{Op: wire.OpWait, Handle: p.handle})
	if err != nil {
		p.reason = "its monitor ended"
		return
	}
	p.reason = string(reason)
}

func (p *process) release() {
	if p.users.Add(-1) == 0 {
		p.drop(p.handle)
	}
}

// drop ends a process, version or exchange, and returns once that has stopped using
// the processor. It fails only when the monitor has gone, and everything with it.
func (p *process) drop(handle uint64) {
	_, _ = control(p.host.ctx, p.peer, wire.Request{Op: wire.OpDrop, Handle: handle})
}

// load feeds a dataset, or a delta to base, to the process.
func (p *process) load(ctx context.Context, base *version, r io.Reader) (*version, error) {
	parent := p.handle
	if base != nil {
		parent = base.handle
	}
	v := &version{process: p, handle: p.host.handles.Add(1)}
	if _, err := control(ctx, p.peer, wire.Request{Op: wire.OpLoad, Handle: v.handle, Parent: parent}); err != nil {
		return nil, err
	}
	p.users.Add(1)

	if err := v.fill(ctx, r); err != nil {
		v.drop()
		if errors.Is(err, link.ErrClosed) {
			return nil, wire.Refuse(wire.Busy,
				"the enclave or its monitor stopped while loading; it may have run out of memory")
		}
		return nil, err
	}
	return v, nil
}

func (v *version) fill(ctx context.Context, r io.Reader) error {
	if _, err := io.CopyBuffer(loadWriter{ctx, v}, r, make([]byte, loadChunk)); err != nil {
		return err
	}

	// Not cancelled, since the monitor could keep the version after a drop.
	commit := wire.Request{Op: wire.OpCommit, Handle: v.handle}
	encoded, err := v.process.peer.Call(context.WithoutCancel(ctx), commit)
	if err != nil {
		return err
	}
	if err := v.statement.UnmarshalBinary(encoded); err != nil {
		return err
	}
	v.encoded = encoded
	v.digest = v.statement.Digest()
	return nil
}

type loadWriter struct {
	ctx     context.Context
	version *version
}

func (w loadWriter) Write(chunk []byte) (int, error) {
	write := wire.Request{Op: wire.OpWrite, Handle: w.version.handle, Body: chunk}
	if _, err := w.version.process.peer.Call(w.ctx, write); err != nil {
		return 0, err
	}
	return len(chunk), nil
}

// drop ends the version for new exchanges. Open ones go on.
func (v *version) drop() {
	v.dropped.Do(func() {
		v.process.drop(v.handle)
		v.process.release()
	})
}
