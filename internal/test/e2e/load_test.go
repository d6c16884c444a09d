//go:build linux

package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/argos/argos/client"
	"github.com/argos/argos/internal/test/testenv"
	"github.com/argos/argos/internal/web/transport"
	"github.com/argos/argos/transcript"
)

func must(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func write(t testing.TB, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// fails requires a command's exit status, and a cause on its standard error.
func fails(t testing.TB, out testenv.Outcome, status int, cause string) {
	t.Helper()
	if out.Status != status || !strings.Contains(out.Stderr, cause) {
		t.Errorf("want status %d and %q; got %+v", status, cause, out)
	}
}

func raw(t testing.TB, s *testenv.Server) *transport.Client {
	c, err := transport.New(s.URL)
	must(t, err)
	return c
}

// A load is clients that ask again and again. Any error but unavailability, and
// so any wrong answer, fails the test.
type load struct {
	t                testing.TB
	answered, failed atomic.Int64
	lastFailure      atomic.Value
	heads            sync.Map // the digest of every batch head in a receipt
	stop             func()
}

func startLoad(t testing.TB, clients int, ask func(ctx context.Context, n int) error) *load {
	l := &load{t: t}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	for i := range clients {
		running.Go(func() {
			for n := i; ctx.Err() == nil; n += clients {
				switch err := ask(ctx, n); {
				case err == nil:
					l.answered.Add(1)
				case ctx.Err() != nil:
				case errors.Is(err, client.ErrUnavailable):
					l.failed.Add(1)
					l.lastFailure.Store(err.Error())
				default:
					t.Error(err)
					return
				}
			}
		})
	}
	l.stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(l.stop)
	return l
}

// flows waits until n more questions have been answered.
func (l *load) flows(n int64) {
	l.t.Helper()
	goal := l.answered.Load() + n
	testenv.Eventually(l.t, "queries are answered", func() bool { return l.answered.Load() >= goal || l.t.Failed() })
}

// echoLoad keeps exchanges of two calls going.
func echoLoad(t testing.TB, s *testenv.Server) (l *load) {
	c := s.Client()
	started := make(chan struct{})
	l = startLoad(t, 4, func(ctx context.Context, n int) error {
		<-started
		word := fmt.Sprint("word", n)
		r, err := testenv.Echo(ctx, c, word, "count")
		if err != nil {
			return err
		}
		if string(r.Outputs[0]) != word || string(r.Outputs[1]) != "2" {
			return fmt.Errorf("wrong answer %q", r.Outputs)
		}
		l.heads.Store(r.Receipt.Batch.Head.Digest(), true)
		return nil
	})
	close(started)
	l.flows(8)
	return l
}

// logged checks that the server's log holds the batch of every receipt given out.
func (l *load) logged(s *testenv.Server) {
	l.t.Helper()
	l.stop()
	path := filepath.Join(l.t.TempDir(), "batches.log")
	s.Argos("audit", "fetch", "-o", path).Must(l.t)
	for _, head := range headsIn(l.t, path) {
		l.heads.Delete(head)
	}
	l.heads.Range(func(head, _ any) bool {
		l.t.Errorf("the acknowledged batch %s is not in the log", head.(transcript.Digest))
		return false
	})
}
