//go:build linux

package fleet_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/argos/argos/client"
	"github.com/argos/argos/fhe"
	"github.com/argos/argos/internal/serve/fleet/loopback"
	"github.com/argos/argos/internal/test/testenv"
	"github.com/argos/argos/pir"
	"github.com/argos/argos/psi"
	"github.com/argos/argos/verifier"
)

// A harness is the fleet of `make fleet`, and a user's folder.
type harness struct {
	*loopback.Fleet
	dir string
}

func startFleet(t testing.TB, o loopback.Options) *harness {
	t.Helper()
	h := &harness{dir: t.TempDir()}
	o.Bin = testenv.Bin(t)
	o.Dir = filepath.Join(h.dir, "fleet")
	t.Cleanup(func() {
		if h.Fleet != nil {
			h.Stop()
		}
		if t.Failed() {
			logs, _ := filepath.Glob(filepath.Join(o.Dir, "[gw]*.log"))
			for _, path := range logs {
				t.Logf("%s:\n%s", filepath.Base(path), must(os.ReadFile(path))(t))
			}
		}
	})
	h.Fleet = must(loopback.Start(boundedContext(t), o))(t)
	return h
}

func boundedContext(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func must[T any](v T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		check(t, err)
		return v
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (h *harness) path(name string) string { return filepath.Join(h.dir, name) }

func (h *harness) env() []string {
	return []string{"ARGOS_SERVER=" + h.URL, "ARGOS_POLICY=" + h.Policy, "ARGOS_HOME=" + h.path("home")}
}

func (h *harness) argos(t testing.TB, args ...string) testenv.Outcome {
	t.Helper()
	return testenv.Run(t, h.env(), args...)
}

// expect requires an exit status, and a message on standard error.
func expect(t testing.TB, o testenv.Outcome, status int, message string) {
	t.Helper()
	if o.Status != status || !strings.Contains(o.Stderr, message) || status > 1 && o.Stdout != "" {
		t.Fatalf("got %+v, want status %d and %q", o, status, message)
	}
}

const rows = 400

// build writes NAME.argos, in which row i is "key-i". The first rows, which lie in
// every shard, have the given edition as their value, and the rest have 0.
func (h *harness) build(t testing.TB, kind, name string, edition int, flags ...string) (path, commitment string) {
	t.Helper()
	text := "key,edition\n"
	for i := range rows {
		value := 0
		if i < len(changing) {
			value = edition
		}
		text += fmt.Sprintf("key-%d,%d\n", i, value)
	}
	check(t, os.WriteFile(h.path(name+".csv"), []byte(text), 0o600))
	path = h.path(name + ".argos")
	if kind == "psi" {
		flags = append(flags, "--label", "edition")
	}
	args := []string{"dataset", "build", kind, h.path(name + ".csv"), "--key", "key", "-o", path}
	return path, h.argos(t, append(args, flags...)...).Must(t)
}

var changing = []string{"key-0", "key-1", "key-2", "key-3", "key-4", "key-5", "key-6", "key-7"}

func (h *harness) publish(t testing.TB, name string, flags ...string) testenv.Outcome {
	t.Helper()
	args := []string{"dataset", "publish", name, h.path(name + ".argos"), "--token-file", h.Token}
	return h.argos(t, append(args, flags...)...)
}

// serve builds, pins and publishes edition 1 of a dataset.
func (h *harness) serve(t testing.TB, kind, name string, shards int, flags ...string) {
	t.Helper()
	_, commitment := h.build(t, kind, name, 1, append(flags, "--shards", strconv.Itoa(shards))...)
	h.argos(t, "policy", "pin", name, commitment).Must(t)
	message := ""
	if shards > 1 {
		message = fmt.Sprintf("in %d shards", shards)
	}
	expect(t, h.publish(t, name), 0, message)
}

func (h *harness) client(t testing.TB, url string, options ...client.Option) *client.Client {
	t.Helper()
	policy := must(verifier.ParsePolicy(must(os.ReadFile(h.Policy))(t)))(t)
	return must(client.New(url, policy, options...))(t)
}

func (h *harness) stream(t testing.TB, name string) jetstream.Stream {
	t.Helper()
	nc := must(nats.Connect(h.NATSURL))(t)
	t.Cleanup(nc.Close)
	js := must(jetstream.New(nc))(t)
	var s jetstream.Stream
	testenv.Eventually(t, "JetStream answers", func() bool {
		s, _ = js.Stream(t.Context(), "ARGOS_V1_"+name)
		return s != nil && s.CachedInfo().Cluster.Leader != ""
	})
	return s
}

func oneEdition(editions []string, want int) (int, error) {
	if len(editions) != want || len(slices.Compact(slices.Clone(editions))) != 1 {
		return 0, fmt.Errorf("WRONG ANSWER: the editions %q, want %d that are equal", editions, want)
	}
	return strconv.Atoi(editions[0])
}

// lookUp returns the edition of a PIR dataset, in which all the keys must agree.
func lookUp(ctx context.Context, c *client.Client, name string, keys ...string) (int, error) {
	answer, err := pir.Get(ctx, c, name, append(slices.Clip(keys), "absent")...)
	if err != nil {
		return 0, err
	}
	var editions []string
	for _, e := range answer.Entries {
		for _, row := range e.Rows {
			editions = append(editions, row[0])
		}
	}
	return oneEdition(editions, len(keys))
}

// match is lookUp for a PSI dataset.
func match(ctx context.Context, c *client.Client, name string, items ...string) (int, error) {
	result, err := psi.Match(ctx, c, name, items)
	if err != nil {
		return 0, err
	}
	var editions []string
	for _, m := range result.Matches {
		editions = append(editions, m.Labels[0][0])
	}
	return oneEdition(editions, len(items))
}

// first requires that a query saw edition 1.
func first(edition int, err error) error {
	if err == nil && edition != 1 {
		return fmt.Errorf("WRONG ANSWER: edition %d", edition)
	}
	return err
}

// compute needs evaluation keys, for its product and its sum.
func compute(ctx context.Context, c *client.Client) error {
	circuit := fhe.Circuit{Outputs: []string{"total=sum(a*a)"}}
	data := fhe.Data{Columns: []fhe.Column{{Name: "a", Values: []int64{3, 4, 12}}}}
	result, err := fhe.Run(ctx, c, circuit, data)
	if err == nil && result.Outputs[0].Values[0] != "169" {
		return fmt.Errorf("WRONG ANSWER: %v", result.Outputs)
	}
	return err
}

// underLoad repeats each query while do runs, and until each has been made twice
// more. Every one must succeed.
func underLoad(t *testing.T, queries []func(context.Context) error, do func()) {
	t.Helper()
	var done atomic.Bool
	var all sync.WaitGroup
	ctx := boundedContext(t)
	failures := make([]error, len(queries))
	for i, query := range queries {
		all.Go(func() {
			for after := 0; after < 2 && failures[i] == nil; time.Sleep(100 * time.Millisecond) {
				if done.Load() {
					after++
				}
				failures[i] = query(ctx)
			}
		})
	}
	defer func() {
		done.Store(true)
		all.Wait()
		if err := errors.Join(failures...); err != nil {
			t.Error(err)
		}
	}()
	do()
}
