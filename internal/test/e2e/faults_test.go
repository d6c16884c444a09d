//go:build linux

package e2e

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/argos/argos/client"
	"github.com/argos/argos/internal/attest/batchlog"
	"github.com/argos/argos/internal/test/swtpmtest"
	"github.com/argos/argos/internal/test/testenv"
	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/internal/web/httpwire"
	"github.com/argos/argos/transcript"
)

func headsIn(t testing.TB, path string) (heads []transcript.Digest) {
	f, err := os.Open(path)
	must(t, err)
	defer f.Close()
	log := batchlog.NewReader(f)
	for {
		entry, err := log.Next()
		if errors.Is(err, io.EOF) {
			return heads
		}
		must(t, err)
		heads = append(heads, entry.Batch.Head.Digest())
	}
}

func worker(t testing.TB, s *testenv.Server) httpwire.WorkerStatus {
	status, err := raw(t, s).Status(t.Context())
	must(t, err)
	return status.Workers[0]
}

func reports(t *testing.T, s *testenv.Server, problem string) {
	t.Helper()
	testenv.Eventually(t, "the status says "+problem, func() bool {
		return strings.Contains(worker(t, s).Problem, problem)
	})
}

func TestTPMFaults(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	tpm := swtpmtest.Start(t, swtpmtest.Options{})
	s := testenv.Start(t, testenv.Options{Echo: true, Args: []string{"--tpm", tpm.Spec()}})
	l := echoLoad(t, s)

	tpm.Restart(t)
	l.flows(20)

	tpm.Stop()
	reports(t, s, "the TPM gave no quote")
	tpm.Restart(t)
	l.flows(20)

	must(t, tpm.Process.Signal(syscall.SIGSTOP))
	reports(t, s, "the TPM gave no quote")
	must(t, tpm.Process.Signal(syscall.SIGCONT))
	l.flows(20)

	if problem := worker(t, s).Problem; problem != "" {
		t.Errorf("the status still says %q", problem)
	}
	l.logged(s)
}

func TestTheMonitorIsKilled(t *testing.T) {
	t.Parallel()
	s := testenv.Start(t, testenv.Options{Echo: true})
	l := echoLoad(t, s)
	for range 2 {
		before := s.Processes()
		must(t, syscall.Kill(s.Monitor(), syscall.SIGKILL))
		l.flows(20)
		testenv.Eventually(t, "every enclave is back", s.Ready)
		for _, p := range before[1:] {
			if stat, err := p.Stat(); err == nil && stat.State != "Z" {
				t.Errorf("%s outlived its monitor", stat.Comm)
			}
		}
	}
	l.logged(s)
}

func TestAnEnclaveDiesAlone(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	s := testenv.Start(t, testenv.Options{Echo: true, Config: "limits: {enclave-memory: 256MiB}"})
	l := echoLoad(t, s)
	server := raw(t, s)

	bystander := s.Enclave("fhe")
	restarts := 0
	for _, input := range []string{"exit", "hoard"} {
		if _, err := server.Call(t.Context(), echoCall(t, s, input)); wire.CodeOf(err) != wire.Busy {
			t.Errorf("%s: %v", input, err)
		}
		restarts++
		testenv.Eventually(t, "it is relaunched", func() bool {
			echo := worker(t, s).Services[0]
			return echo.Ready && echo.Restarts == restarts
		})
		l.flows(20)
	}
	if s.Enclave("fhe") != bystander {
		t.Error("another enclave was relaunched")
	}

	before := l.failed.Load()
	must(t, syscall.Kill(bystander, syscall.SIGKILL))
	if _, err := server.Call(t.Context(), echoCall(t, s, "panic")); wire.CodeOf(err) != wire.Failed {
		t.Errorf("a panic: %v", err)
	}
	testenv.Eventually(t, "fhe is relaunched", func() bool {
		fhe := worker(t, s).Services[1]
		return fhe.Ready && fhe.Restarts == 1
	})
	l.flows(20)
	if l.failed.Load() != before || worker(t, s).Services[0].Restarts != restarts {
		t.Errorf("echo was disturbed: %v", l.lastFailure.Load())
	}
}

func echoCall(t testing.TB, s *testenv.Server, input string) httpwire.Call {
	service, err := raw(t, s).Service(t.Context(), "echo")
	must(t, err)
	return callTo(t, service, []byte(input))
}

func callTo(t testing.TB, service httpwire.Service, input []byte) httpwire.Call {
	var statement transcript.Statement
	must(t, statement.UnmarshalBinary(service.Statements[0]))
	return httpwire.Call{Service: service.Name, Statement: statement.Digest(), Input: input}
}

// fillDisk stops the server from growing any file, as a full disk does.
func fillDisk(t *testing.T, s *testenv.Server) (free func()) {
	var old unix.Rlimit
	must(t, unix.Prlimit(s.Pid(), unix.RLIMIT_FSIZE, nil, &old))
	must(t, unix.Prlimit(s.Pid(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 1, Max: old.Max}, nil))
	return func() { must(t, unix.Prlimit(s.Pid(), unix.RLIMIT_FSIZE, &old, nil)) }
}

func TestAFullDiskStopsReceiptsUntilItIsFreed(t *testing.T) {
	t.Parallel()
	s := testenv.Start(t, testenv.Options{Echo: true})
	l := echoLoad(t, s)
	free := fillDisk(t, s)
	reports(t, s, "could not be logged")
	free()
	l.flows(20)
	l.logged(s)
}

func TestShutdownUnderLoad(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	s := testenv.Start(t, testenv.Options{Echo: true})
	l := echoLoad(t, s)
	processes := s.Processes()
	ended := make(chan int, 1)

	// An exchange that is open at the signal may finish, and no new one may start.
	must(t, s.Client().Run(t.Context(), "echo", "", func(shards []*client.Target) error {
		x := shards[0].Open()
		fresh := echoCall(t, s, "a")
		if _, err := x.Call(t.Context(), []byte("a")); err != nil {
			return err
		}
		go func() { ended <- s.Signal(syscall.SIGTERM) }()
		testenv.Eventually(t, "the server is draining", func() bool { return !s.Ready() })
		if _, err := raw(t, s).Call(t.Context(), fresh); wire.CodeOf(err) != wire.Busy {
			t.Errorf("a new exchange: %v", err)
		}
		_, err := x.Finish(t.Context(), []byte("b"))
		return err
	}))
	if status := <-ended; status != 0 {
		t.Errorf("exit status %d", status)
	}
	for _, p := range processes {
		if stat, err := p.Stat(); err == nil && stat.State != "Z" {
			t.Errorf("%s is still running", stat.Comm)
		}
	}
	s.Restart()
	l.flows(20)
	s.Signal(syscall.SIGKILL)
	s.Restart()
	l.flows(20)
	l.logged(s)
}

func TestVanishedClientsHoldNothing(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	s := testenv.Start(t, testenv.Options{Echo: true, Config: "limits: {idle: 3s, open-exchanges-per-client: 2}"})
	server := raw(t, s)
	open := echoCall(t, s, "a")
	open.More = true

	var reply httpwire.Reply
	testenv.Eventually(t, "the client meets its limit of open exchanges", func() bool {
		r, err := server.Call(t.Context(), open)
		if err == nil {
			reply = r
		}
		return wire.CodeOf(err) == wire.RateLimited
	})
	testenv.Eventually(t, "they expire", func() bool { return worker(t, s).Open == 0 })
	if _, err := server.Call(t.Context(), httpwire.Call{Exchange: reply.Exchange}); wire.CodeOf(err) != wire.Gone {
		t.Errorf("an expired exchange: %v", err)
	}

	// Calls that never end take every core, until their clients hang up.
	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	block := echoCall(t, s, "block")
	testenv.Eventually(t, "calls are waiting", func() bool {
		go func() { _, _ = server.Call(ctx, block) }()
		return worker(t, s).Waiting > 0
	})
	hangUp()
	_, err := testenv.Echo(t.Context(), s.Client(), "a")
	must(t, err)
}

func TestACallPastItsTimeIsCutOff(t *testing.T) {
	t.Parallel()
	s := testenv.Start(t, testenv.Options{Echo: true, Config: "limits: {call: 200ms}"})
	_, err := testenv.Echo(t.Context(), s.Client(), "block")
	if !errors.Is(err, client.ErrUnavailable) || !strings.Contains(err.Error(), "limit of 200ms") {
		t.Errorf("got %v", err)
	}
}

func TestAnEnclaveThatDiesInItsFirstLoadIsTriedAgain(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	program := testenv.Program(t, "./internal/test/testenv/testenclave")
	config := write(t, t.TempDir(), "argos.yaml", "enclaves: {echo: {args: [exit], program: "+program+"}}")
	out := testenv.Run(t, nil, "serve", "--listen", "127.0.0.1:0", "--config", config)
	if out.Status != 2 || strings.Count(out.Stderr, "cannot load") != 3 {
		t.Errorf("%+v", out)
	}
}
