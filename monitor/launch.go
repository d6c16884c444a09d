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

// patience is how long an enclave may take to open or drop something, which
// includes winding up a cancelled call, before it counts as hung.
const patience = 2 * time.Minute

// An enclave is one measured process.
type enclave struct {
	launch transcript.Launch
	peer   *link.Peer
	ended  chan struct{}
	reason error // set before ended is closed
}

func (m *monitor) launch(handle uint64, command string) ([]byte, error) {
	words := strings.Split(command, "\x00")
	program := m.programs[words[0]]
	if program == nil {
		return nil, wire.Refuse(wire.NotFound, "the monitor was not started with a program named %.80q", words[0])
	}
	e := &enclave{launch: transcript.Launch{Program: program.Digest(), Args: words[1:]}, ended: make(chan struct{})}
	encoded, err := e.launch.MarshalBinary()
	if err != nil {
		return nil, wire.AsRefusal(err, wire.Invalid)
	}

	ours, theirs, err := link.Pair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	process, err := sandbox.Start(program, sandbox.Config{Args: e.launch.Args, Socket: theirs, Memory: m.config.EnclaveMemory, Strict: m.config.Strict})
	if err != nil {
		ours.Close()
		return nil, err
	}
	e.peer = link.New(ours, nil)
	go func() {
		<-e.peer.Done()
		process.Kill()
	}()
	go func() {
		e.reason = process.Wait()
		e.peer.Close()
		close(e.ended)
	}()
	if err := m.enclaves.put(handle, e); err != nil {
		e.stop()
		return nil, err
	}
	return encoded, nil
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
	inner   uint64
}

func (r resident) ask(ctx context.Context, op wire.Op, body []byte) ([]byte, error) {
	return r.enclave.peer.Call(ctx, wire.Request{Op: op, Handle: r.inner, Body: body})
}

// control cannot be cancelled, so that a drop never overtakes the operation
// that made its handle. It stops an enclave that does not answer.
func (r resident) control(op wire.Op, parent uint64) error {
	defer time.AfterFunc(patience, r.enclave.peer.Close).Stop()
	_, err := r.enclave.peer.Call(context.Background(), wire.Request{Op: op, Handle: r.inner, Parent: parent})
	return err
}

func (r resident) release() error { return r.control(wire.OpDrop, 0) }

// keep stores item under handle, or else releases it in its enclave.
func keep[T interface{ release() error }](t *table[T], handle uint64, item T) error {
	err := t.put(handle, item)
	if err != nil {
		_ = item.release()
	}
	return err
}
