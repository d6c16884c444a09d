package monitor

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/argos/argos/internal/trusted/link"
	"github.com/argos/argos/internal/trusted/sandbox"
	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/transcript"
)

// controlTimeout is how long an enclave may take to open or drop something,
// which includes winding up a cancelled call, before it counts as hung.
const controlTimeout = 2 * time.Minute

// An enclave is one measured process.
type enclave struct {
	launch transcript.Launch
	peer   *link.Peer
	ended  chan struct{}
	reason error // set before ended is closed
}

func (m *monitor) launch(handle uint64, command string) ([]byte, error) {
	words := strings.Split(command, "\x00")
	name, args := words[0], words[1:]
	program := m.programs[name]
	if program == nil {
		return nil, wire.Refuse(wire.NotFound, "the monitor was not started with a program named %.80q", name)
	}
	launch := transcript.Launch{Program: program.Digest(), Args: args}
	encoded, err := launch.MarshalBinary()
	if err != nil {
		return nil, wire.AsRefusal(err, wire.Invalid)
	}

	e, err := m.startEnclave(program, launch)
	if err != nil {
		return nil, err
	}
	if err := m.enclaves.put(handle, e); err != nil {
		e.stop()
		return nil, err
	}
	return encoded, nil
}

// startEnclave runs a program in the sandbox. Its process and its link end
// together, whichever goes first.
func (m *monitor) startEnclave(program *sandbox.Program, launch transcript.Launch) (*enclave, error) {
	ours, theirs, err := link.Pair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	process, err := sandbox.Start(program, sandbox.Config{
		Args:   launch.Args,
		Socket: theirs,
		Memory: m.config.EnclaveMemory,
		Strict: m.config.Strict,
	})
	if err != nil {
		ours.Close()
		return nil, err
	}

	e := &enclave{launch: launch, peer: link.New(ours, nil), ended: make(chan struct{})}
	go func() {
		<-e.peer.Done()
		process.Kill()
	}()
	go func() {
		e.reason = process.Wait()
		e.peer.Close()
		close(e.ended)
	}()
	return e, nil
}

func (e *enclave) stop() {
	e.peer.Close()
	<-e.ended
}

func (m *monitor) wait(ctx context.Context, handle uint64) ([]byte, error) {
	e, err := m.enclaves.get(handle)
	if err != nil {
		return nil, err
	}
	select {
	case <-e.ended:
		if e.reason == nil {
			return []byte("it exited"), nil
		}
		return fmt.Append(nil, e.reason), nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// A resident is a load, version or exchange inside an enclave.
type resident struct {
	enclave *enclave
	inner   uint64 // its handle on the enclave's socket
}

func (m *monitor) newResident(e *enclave) resident {
	return resident{enclave: e, inner: m.inner.Add(1)}
}

func (r resident) ask(ctx context.Context, op wire.Op, body []byte) ([]byte, error) {
	return r.enclave.peer.Call(ctx, wire.Request{Op: op, Handle: r.inner, Body: body})
}

// control cannot be cancelled, so that a drop never overtakes the operation
// that made its handle. It stops an enclave that does not answer.
func (r resident) control(op wire.Op, parent uint64) error {
	watchdog := time.AfterFunc(controlTimeout, r.enclave.peer.Close)
	defer watchdog.Stop()
	_, err := r.enclave.peer.Call(context.Background(), wire.Request{Op: op, Handle: r.inner, Parent: parent})
	return err
}

func (r resident) release() error { return r.control(wire.OpDrop, 0) }

// keep stores item under handle, or else releases it in its enclave.
func keep[T interface{ release() error }](t *table[T], handle uint64, item T) error {
	if err := t.put(handle, item); err != nil {
		_ = item.release()
		return err
	}
	return nil
}
