package rig

import (
	"context"
	"crypto/rand"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"time"

	"github.com/argos/argos/internal/trusted/link"
	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/transcript"
)

// A child is a monitor or an unconfined enclave, with our link as its descriptor 3.
type child struct {
	cmd     *exec.Cmd
	peer    *link.Peer
	handles atomic.Uint64
}

func startChild(path string, args ...string) (*child, error) {
	ours, theirs, err := link.Pair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	cmd := exec.Command(path, args...)
	// An enclave's environment is empty, so GOMAXPROCS and the like must not reach its twin.
	cmd.Env = []string{}
	cmd.ExtraFiles = []*os.File{theirs}
	cmd.Stderr = os.Stderr
	if err := cmd.Start(); err != nil {
		ours.Close()
		return nil, err
	}
	discardBatch := func(context.Context, wire.Request) ([]byte, error) { return nil, nil }
	return &child{cmd: cmd, peer: link.New(ours, discardBatch)}, nil
}

// Stop returns once the process has ended.
func (c *child) Stop() {
	c.peer.Close()
	_ = c.cmd.Wait() // it explains itself on standard error
}

// create makes an enclave, a load or an exchange, and returns its handle.
func (c *child) create(ctx context.Context, op wire.Op, parent uint64, body []byte) (uint64, error) {
	handle := c.handles.Add(1)
	_, err := c.peer.Call(ctx, wire.Request{Op: op, Handle: handle, Parent: parent, Body: body})
	return handle, err
}

func (c *child) ask(ctx context.Context, op wire.Op, handle uint64, body []byte) ([]byte, error) {
	return c.peer.Call(ctx, wire.Request{Op: op, Handle: handle, Body: body})
}

// load makes a version of the workload, and returns its handle.
func (c *child) load(ctx context.Context, enclave uint64, w Workload) (version uint64, err error) {
	if version, err = c.create(ctx, wire.OpLoad, enclave, nil); err != nil {
		return 0, err
	}
	if w.Dataset != "" {
		if err := c.write(ctx, version, w.Dataset); err != nil {
			return 0, err
		}
	}
	_, err = c.ask(ctx, wire.OpCommit, version, nil)
	return version, err
}

// write feeds a dataset in the chunks that a server uses.
func (c *child) write(ctx context.Context, version uint64, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	chunk := make([]byte, 1<<20)
	for {
		n, err := file.Read(chunk)
		if err == io.EOF {
			return nil
		}
		if err != nil {
			return err
		}
		if _, err := c.ask(ctx, wire.OpWrite, version, chunk[:n]); err != nil {
			return err
		}
	}
}

// A Life is the fixed costs of one enclave.
type Life struct{ Setup, Attest, Stop time.Duration }

// LiveBare starts and stops a workload with no monitor.
func (r Rig) LiveBare(ctx context.Context, w Workload) (Life, error) {
	began := time.Now()
	c, err := startChild(r.BenchEnclave, w.Args...)
	if err != nil {
		return Life{}, err
	}
	_, err = c.load(ctx, 0, w)
	ready := time.Now()
	c.Stop()
	return Life{Setup: ready.Sub(began), Stop: time.Since(ready)}, err
}

// A Monitor is argos-monitor with no HTTP side.
type Monitor struct{ *child }

const benchProgram = "bench"

// StartMonitor returns once the monitor answers.
func (r Rig) StartMonitor(ctx context.Context) (Monitor, error) {
	c, err := startChild(r.Monitor, "--tpm="+r.TPM, "--program="+benchProgram+"="+r.BenchEnclave)
	if err != nil {
		return Monitor{}, err
	}
	if _, err := c.ask(ctx, wire.OpDrop, 0, nil); err != nil {
		c.Stop()
		return Monitor{}, err
	}
	return Monitor{c}, nil
}

// Live launches a workload, has an exchange of no calls quoted, and stops it.
func (m Monitor) Live(ctx context.Context, w Workload) (Life, error) {
	began := time.Now()
	enclave, err := m.create(ctx, wire.OpLaunch, 0, []byte(benchProgram+"\x00"+strings.Join(w.Args, "\x00")))
	if err != nil {
		return Life{}, err
	}
	version, err := m.load(ctx, enclave, w)
	if err != nil {
		return Life{}, err
	}
	ready := time.Now()
	var nonce transcript.Nonce
	rand.Read(nonce[:])
	exchange, err := m.create(ctx, wire.OpOpen, version, nonce[:])
	if err != nil {
		return Life{}, err
	}
	if _, err := m.ask(ctx, wire.OpFinish, exchange, nil); err != nil {
		return Life{}, err
	}
	attested := time.Now()
	_, err = m.ask(ctx, wire.OpDrop, enclave, nil)
	return Life{Setup: ready.Sub(began), Attest: attested.Sub(ready), Stop: time.Since(attested)}, err
}
