//go:build linux

package fleet_test

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/argos/argos/internal/serve/local"
	"github.com/argos/argos/internal/test/testenv"
)

// testInterruptedPublish stalls one worker, so that the others hold both versions
// when the gateway dies.
func (h *harness) testInterruptedPublish(t *testing.T) {
	path, _ := h.build(t, "pir", "quarters", 2, "--shards", "4", "--scheme", "scan")
	nc := must(nats.Connect(h.NATSURL))(t)
	defer nc.Close()
	var staged atomic.Int64 // when a worker last offered two versions
	must(nc.Subscribe("argos.v1.presence", func(m *nats.Msg) {
		if strings.Count(string(m.Data), `{"name":"quarters","statements"`) == 2 {
			staged.Store(time.Now().UnixNano())
		}
	}))(t)
	urls := strings.Split(h.URL, ",")
	c := h.client(t, urls[1])
	check(t, first(lookUp(t.Context(), c, "quarters", changing...)))

	publish := testenv.Command(t, h.env(),
		"dataset", "publish", "quarters", path, "--token-file", h.Token, "--server", urls[0])
	check(t, h.Workers[3].OS().Signal(syscall.SIGSTOP))
	check(t, publish.Start())
	testenv.Eventually(t, "a worker holds both versions", func() bool { return staged.Load() > 0 })
	h.Gateways[0].Kill()
	check(t, h.Workers[3].OS().Signal(syscall.SIGCONT))
	if publish.Wait() == nil {
		t.Error("the publish succeeded")
	}
	check(t, first(lookUp(t.Context(), h.client(t, urls[1]), "quarters", changing...)))
	testenv.Eventually(t, "the workers drop the new version", func() bool {
		return time.Since(time.Unix(0, staged.Load())) > 2*time.Second
	})
	check(t, first(lookUp(t.Context(), h.client(t, urls[1]), "quarters", changing...)))
	check(t, h.Gateways[0].Start())
}

// killMidQuery stops a process until queries of every application are caught in
// it or behind it, and then kills it.
func (h *harness) killMidQuery(t *testing.T, p *local.Process) {
	c := h.client(t, h.URL)
	queries := []func(context.Context) error{
		func(ctx context.Context) error { return compute(ctx, c) },
		func(ctx context.Context) error { return first(lookUp(ctx, c, "pairs", "key-1", "key-2")) },
		func(ctx context.Context) error { return first(match(ctx, c, "set", "key-3")) },
	}
	began := make([]atomic.Int64, len(queries))
	for i, query := range slices.Clone(queries) {
		check(t, query(t.Context()))
		queries[i] = func(ctx context.Context) error {
			began[i].Store(time.Now().UnixNano())
			defer began[i].Store(0)
			return query(ctx)
		}
	}
	underLoad(t, queries, func() {
		check(t, p.OS().Signal(syscall.SIGSTOP))
		defer p.Kill()
		for i := range began {
			testenv.Eventually(t, "a query is held up", func() bool {
				at := began[i].Load()
				return at > 0 && time.Since(time.Unix(0, at)) > 500*time.Millisecond
			})
		}
	})
	check(t, p.Start())
}

func (h *harness) testWorkerDies(t *testing.T) {
	h.killMidQuery(t, h.Workers[0])
	h.awaitRejoin(t, h.Workers[0], 0, "pairs", "quarters", "set")
}

func (h *harness) testGatewayDies(t *testing.T) { h.killMidQuery(t, h.Gateways[0]) }

// testNATSDies picks the leader of the batch log, without which no receipt is given.
func (h *harness) testNATSDies(t *testing.T) {
	leader := h.stream(t, "BATCHES").CachedInfo().Cluster.Leader
	h.killMidQuery(t, h.NATS[slices.IndexFunc(h.NATS, func(p *local.Process) bool { return p.Name == leader })])
}

func (h *harness) testNATSOutage(t *testing.T) {
	for _, p := range h.NATS {
		p.Kill()
	}
	o := h.argos(t, "status")
	namesCause := strings.Contains(o.Stdout, "NATS") || strings.Contains(o.Stdout, "JetStream")
	if o.Status != 4 || !namesCause {
		t.Errorf("argos status: %+v", o)
	}
	for _, p := range h.NATS {
		check(t, p.Start())
	}
	check(t, h.Await(boundedContext(t), 4))
	check(t, first(match(t.Context(), h.client(t, h.URL), "set", changing...)))
}

func (h *harness) testShardDown(t *testing.T) {
	h.Workers[2].Kill()
	expect(t, h.argos(t, "pir", "get", "quarters", "key-1"), 4, "shard 2 of quarters")
	h.argos(t, "pir", "get", "pairs", "key-1").Must(t)
	o := h.argos(t, "status")
	namesShard := strings.Contains(o.Stdout, "no worker serves shard 2 of quarters")
	namesWorker := strings.Contains(o.Stdout, "(--shard 2) has been silent")
	if o.Status != 4 || !namesShard || !namesWorker {
		t.Errorf("argos status: %+v", o)
	}

	// A new worker with no number fills the gap, but the policy does not know its TPM.
	stranger := must(h.AddWorker())(t)
	h.awaitRejoin(t, stranger, 2, "quarters")
	expect(t, h.argos(t, "pir", "get", "quarters", "key-1"), 3, "not enrolled")
	local.Stop(stranger)
	check(t, h.Workers[2].Start())
	h.awaitRejoin(t, h.Workers[2], 2, "quarters")
	h.argos(t, "pir", "get", "quarters", "key-1").Must(t)
}

// testOtherData restarts the workers with files of their own, one of them stale.
func (h *harness) testOtherData(t *testing.T) {
	_, commitment := h.build(t, "pir", "own", 1, "--shards", "2")
	h.build(t, "pir", "stale", 0, "--shards", "2")
	h.argos(t, "policy", "pin", "own", commitment).Must(t)
	restart := func(i int, file string) {
		w := h.Workers[i]
		local.Stop(w)
		defer func(command []string) { w.Command = command }(w.Command)
		w.Command = append(slices.Clip(w.Command), "--dataset", "own="+h.path(file))
		check(t, w.Start())
		h.awaitRejoin(t, h.Workers[i], i, "own", "quarters")
	}
	restart(2, "own.0-of-2.argos")
	restart(3, "stale.1-of-2.argos")
	expect(t, h.argos(t, "pir", "get", "own", "key-1"), 3, "commitment")
	restart(1, "own.1-of-2.argos")
	check(t, first(lookUp(t.Context(), h.client(t, h.URL), "own", changing...)))
}
