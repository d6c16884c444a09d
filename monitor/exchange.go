package monitor

import (
	"context"
	"crypto/sha256"
	"sync"

	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/transcript"
)

// largeInput is the size from which an input is hashed while the enclave works on it.
const largeInput = 32 << 10

// An exchange is one client's run of calls to one version in one process.
type exchange struct {
	resident

	mu     sync.Mutex // held for the whole of a call
	digest transcript.Digest
	calls  int
	// over is set when the exchange is finished, and from the start of a call
	// until it is recorded. An input that the enclave may have seen is thus either
	// in the digest, or the exchange is never quoted.
	over bool
}

var errOutOfTurn = wire.Refuse(wire.Conflict, "the exchange has failed, or is in the middle of another call")

// claim gives the caller sole use of the exchange until it unlocks mu.
func (x *exchange) claim() error {
	if !x.mu.TryLock() {
		return errOutOfTurn
	}
	if x.over {
		x.mu.Unlock()
		return errOutOfTurn
	}
	x.over = true
	return nil
}

func (m *monitor) open(handle, parent uint64, nonce []byte) error {
	if len(nonce) != len(transcript.Nonce{}) {
		return wire.Refuse(wire.Invalid, "a nonce has 32 bytes, not %d", len(nonce))
	}
	v, err := m.versions.get(parent)
	if err != nil {
		return err
	}
	x := &exchange{
		resident: m.newResident(v.enclave),
		digest:   transcript.Begin(v.enclave.launch.Digest(), v.statement, transcript.Nonce(nonce)),
	}
	if err := x.control(wire.OpOpen, v.inner); err != nil {
		return err
	}
	return keep(&m.exchanges, handle, x)
}

func (m *monitor) call(ctx context.Context, handle uint64, input []byte) ([]byte, error) {
	x, err := m.exchanges.get(handle)
	if err != nil {
		return nil, err
	}
	if err := x.claim(); err != nil {
		return nil, err
	}
	defer x.mu.Unlock()
	x.calls++
	if x.calls > transcript.MaxCalls {
		return nil, wire.Refuse(wire.Invalid, "an exchange has at most %d calls", transcript.MaxCalls)
	}

	var call transcript.Call
	var hashing sync.WaitGroup
	hashInput := func() { call.Input = sha256.Sum256(input) }
	if len(input) < largeInput {
		hashInput()
	} else {
		hashing.Go(hashInput)
	}
	output, err := x.ask(ctx, wire.OpCall, input)
	if err != nil {
		return nil, err
	}
	call.Output = sha256.Sum256(output)
	hashing.Wait()

	x.digest = x.digest.Extend(call)
	x.over = false
	return output, nil
}

func (m *monitor) finish(ctx context.Context, handle uint64) ([]byte, error) {
	x, err := m.exchanges.get(handle)
	if err != nil {
		return nil, err
	}
	if err := x.claim(); err != nil {
		return nil, err
	}
	defer x.mu.Unlock()

	_, _ = m.exchanges.take(handle) // a drop may have taken it first
	if err := x.release(); err != nil {
		return nil, err // the process died, and the exchange with it
	}

	evidence, err := m.batcher.add(ctx, x.digest)
	if err != nil {
		return nil, err
	}
	evidence.Launch = x.enclave.launch
	return evidence.MarshalBinary()
}
