//go:build linux

package monitor_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/argos/argos/internal/test/testenv"
	"github.com/argos/argos/internal/trusted/link"
	"github.com/argos/argos/internal/trusted/sandbox"
	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/monitor"
	"github.com/argos/argos/transcript"
)

func TestMain(m *testing.M) {
	sandbox.Init()
	os.Exit(m.Run())
}

type silentTPM struct{}

func (silentTPM) Quote(transcript.Head) (transcript.Quote, error) { return transcript.Quote{}, nil }
func (silentTPM) Identity() ([]byte, error)                       { return nil, nil }
func (silentTPM) Activate([]byte) ([]byte, error)                 { return nil, errors.New("no") }

// An operator drives the monitor's socket as a dishonest HTTP side could.
type operator struct {
	testing.TB
	peer    *link.Peer
	path    string
	program transcript.Digest
}

const anEnclave, aVersion, anExchange = 1, 2, 3

var nonce = strings.Repeat("n", 32)

func start(t testing.TB) *operator {
	program, err := os.ReadFile(testenv.Program(t, "./internal/test/testenv/testenclave"))
	if err != nil {
		t.Fatal(err)
	}
	o := &operator{TB: t, path: filepath.Join(t.TempDir(), "echo"), program: sha256.Sum256(program)}
	if err := os.WriteFile(o.path, program, 0o700); err != nil {
		t.Fatal(err)
	}

	ours, theirs, err := link.Pair()
	if err != nil {
		t.Fatal(err)
	}
	ended := make(chan error)
	go func() {
		ended <- monitor.Serve(theirs, monitor.Config{TPM: silentTPM{}, Programs: map[string]string{"echo": o.path}})
	}()
	o.peer = link.New(ours, func(context.Context, wire.Request) ([]byte, error) { return nil, nil })
	t.Cleanup(func() {
		o.peer.Close()
		<-ended
	})

	o.do(wire.OpLaunch, anEnclave, 0, "echo\x00arg")
	o.load(aVersion, "first")
	o.do(wire.OpOpen, anExchange, aVersion, nonce)
	return o
}

func (o *operator) try(op wire.Op, handle, parent uint64, body string) ([]byte, error) {
	return o.peer.Call(o.Context(), wire.Request{Op: op, Handle: handle, Parent: parent, Body: []byte(body)})
}

func (o *operator) do(op wire.Op, handle, parent uint64, body string) []byte {
	o.Helper()
	reply, err := o.try(op, handle, parent, body)
	if err != nil {
		o.Fatal(err)
	}
	return reply
}

func (o *operator) refused(why string, op wire.Op, handle, parent uint64, body string) {
	o.Helper()
	if _, err := o.try(op, handle, parent, body); err == nil {
		o.Errorf("the monitor allows %s", why)
	}
}

func (o *operator) load(handle uint64, header string) {
	o.do(wire.OpLoad, handle, anEnclave, "")
	o.do(wire.OpWrite, handle, 0, header)
	o.do(wire.OpCommit, handle, 0, "")
}

// finish checks that the exchange is quoted as exactly these inputs and outputs.
func (o *operator) finish(handle uint64, header string, messages ...string) {
	o.Helper()
	r := transcript.Receipt{
		Statement: transcript.Statement{Application: "echo", Scheme: "echo/1", Header: []byte(header), Shards: 1},
		Nonce:     transcript.Nonce([]byte(nonce)),
	}
	for i := 0; i < len(messages); i += 2 {
		r.Calls = append(r.Calls, transcript.Call{
			Input:  sha256.Sum256([]byte(messages[i])),
			Output: sha256.Sum256([]byte(messages[i+1])),
		})
	}
	if err := r.Evidence.UnmarshalBinary(o.do(wire.OpFinish, handle, 0, "")); err != nil {
		o.Error(err)
	}
	if err := r.CheckInclusion(); err != nil {
		o.Error(err)
	}
	if r.Launch.Digest() != (transcript.Launch{Program: o.program, Args: []string{"arg"}}).Digest() {
		o.Errorf("launch %+v", r.Launch)
	}
}

func TestTheMonitorRecordsWhatCrossed(t *testing.T) {
	o := start(t)
	big := strings.Repeat("x", 1<<20)
	o.do(wire.OpCall, anExchange, 0, big)
	o.do(wire.OpCall, anExchange, 0, "count")
	o.finish(anExchange, "first", big, big, "count", "2")
	o.refused("a second finish", wire.OpFinish, anExchange, 0, "")
	o.refused("a call after the finish", wire.OpCall, anExchange, 0, "x")
}

func TestAnUnrecordedInputEndsTheExchange(t *testing.T) {
	for _, input := range []string{"refuse it", "panic"} {
		o := start(t)
		o.refused("the input", wire.OpCall, anExchange, 0, input)
		o.refused("a call after a failed one", wire.OpCall, anExchange, 0, "count")
		o.refused("a quote after a failed call", wire.OpFinish, anExchange, 0, "")
	}
}

func TestOneCallAtATime(t *testing.T) {
	o := start(t)
	ctx, cancel := context.WithCancel(t.Context())
	results := make(chan error)
	for range 2 {
		go func() {
			_, err := o.peer.Call(ctx, wire.Request{Op: wire.OpCall, Handle: anExchange, Body: []byte("block")})
			results <- err
		}()
	}
	if err := <-results; wire.CodeOf(err) != wire.Conflict {
		t.Errorf("a second call at once gives %v", err)
	}
	o.refused("a quote in the middle of a call", wire.OpFinish, anExchange, 0, "")
	cancel()
	<-results
	o.refused("a quote after a cancelled call", wire.OpFinish, anExchange, 0, "")
}

func TestAnExchangeDiesWithItsProcess(t *testing.T) {
	o := start(t)
	o.do(wire.OpCall, anExchange, 0, "count")
	o.do(wire.OpOpen, 4, aVersion, nonce)
	o.refused("an answer from a dead enclave", wire.OpCall, 4, 0, "exit")
	if reason := o.do(wire.OpWait, anEnclave, 0, ""); len(reason) == 0 {
		t.Error("no reason is given")
	}
	o.refused("a quote", wire.OpFinish, anExchange, 0, "")
}

func TestAReusedHandleCannotChangeTheStatement(t *testing.T) {
	o := start(t)
	o.do(wire.OpLoad, aVersion, anEnclave, "")
	o.refused("a second version under one handle", wire.OpCommit, aVersion, 0, "")
	o.do(wire.OpOpen, 5, aVersion, nonce) // the enclave still has the first
	o.finish(5, "first")

	o.do(wire.OpDrop, aVersion, 0, "")
	o.load(aVersion, "second")
	o.do(wire.OpOpen, 4, aVersion, nonce)
	o.refused("a handle in use", wire.OpOpen, 4, aVersion, nonce)
	o.finish(anExchange, "first")
	o.finish(4, "second")
}

func TestOnlyTheProgramsReadAtTheStartRun(t *testing.T) {
	o := start(t)
	o.refused("a path", wire.OpLaunch, 9, 0, o.path)
	o.refused("a short nonce", wire.OpOpen, 9, aVersion, "n")
	o.refused("its own operation", wire.OpRecord, 0, 0, "")
	if err := os.WriteFile(o.path, []byte("#!/bin/false\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	o.do(wire.OpDrop, anEnclave, 0, "")
	o.do(wire.OpLaunch, anEnclave, 0, "echo\x00arg")
	o.load(aVersion, "again")
	o.do(wire.OpOpen, anExchange, aVersion, nonce)
	o.finish(anExchange, "again")
}

func TestAnEnclaveCannotReadAFile(t *testing.T) {
	start(t).refused("a read", wire.OpCall, anExchange, 0, "read /etc/passwd")
}
