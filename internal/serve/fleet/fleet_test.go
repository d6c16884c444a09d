//go:build linux

package fleet_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/argos/argos/client"
	"github.com/argos/argos/internal/serve/fleet/loopback"
	"github.com/argos/argos/internal/serve/local"
	"github.com/argos/argos/internal/test/testenv"
	"github.com/argos/argos/internal/web/httpwire"
)

const psiQuota = 4100 // one query of the largest size that the tests make, and not two

// TestFleet shares one fleet, which each part leaves whole. The PIR dataset "pairs"
// and the PSI dataset "set" have two shards of two replicas, and "quarters" has four, under scan.
func TestFleet(t *testing.T) {
	if testing.Short() {
		t.Skip("long: run without -short")
	}
	h := startFleet(t, loopback.Options{
		Gateways:   2,
		Workers:    4,
		WorkerArgs: []string{"--psi-quota", fmt.Sprint(psiQuota)},
	})
	h.serve(t, "pir", "pairs", 2)
	h.serve(t, "pir", "quarters", 4, "--scheme", "scan")
	h.serve(t, "psi", "set", 2)
	for _, part := range []struct {
		name string
		test func(*testing.T)
	}{
		{"commands", h.testCommands},
		{"keys go up once", h.testKeys},
		{"quota", h.testQuota},
		{"search", h.testSearch},
		{"model", h.testModel},
		{"rolling updates", h.testUpdates},
		{"bad publishes", h.testBadPublishes},
		{"gateway dies in a publish", h.testInterruptedPublish},
		{"worker dies", h.testWorkerDies},
		{"gateway dies", h.testGatewayDies},
		{"NATS node dies", h.testNATSDies},
		{"all of NATS dies", h.testNATSOutage},
		{"batch log", h.testBatchLog},
		{"shard down", h.testShardDown},
		{"other data", h.testOtherData},
		{"a worker's own port", h.testOwnPort},
	} {
		if !t.Run(part.name, part.test) {
			return
		}
		check(t, h.Await(boundedContext(t), 4))
	}
}

func (h *harness) status(t *testing.T) (status httpwire.Status) {
	check(t, json.Unmarshal([]byte(h.argos(t, "status", "--json").Stdout), &status))
	return status
}

func (h *harness) testCommands(t *testing.T) {
	check(t, os.WriteFile(h.path("mine.txt"), []byte("key-1\nnobody\nkey-300\nkey-17\n"), 0o600))
	check(t, os.WriteFile(h.path("rows.csv"), []byte("a\n3\n4\n"), 0o600))
	sum := []string{"fhe", "run", "--input", h.path("rows.csv"), "--expr", "total=sum(a*a)", "--json"}
	for want, args := range map[string][]string{
		"key-1,1\nkey-300,0":              {"pir", "get", "quarters", "key-1", "key-300"},
		"key-1\t1\nkey-300\t0\nkey-17\t0": {"psi", "match", "set", h.path("mine.txt")},
		`"total":25`:                      sum,
		"quarterspir3of4":                 {"status"},
	} {
		if got := h.argos(t, args...).Must(t); !strings.Contains(strings.ReplaceAll(got, " ", ""), want) {
			t.Errorf("argos %s: got %q, want %q", args, got, want)
		}
	}
	expect(t, h.argos(t, "pir", "get", "nothing", "key-1"), 4, `no dataset or application named "nothing"`)

	// One command enrols the fleet from its EK fingerprints.
	policy := h.path("listed.yaml")
	list := ""
	for line := range strings.Lines(string(must(os.ReadFile(h.Policy))(t))) {
		if ek, ok := strings.CutPrefix(strings.TrimSpace(line), "ek: "); ok {
			list += ek + "\n"
		}
	}
	check(t, os.WriteFile(h.path("fleet.txt"), []byte(list), 0o600))
	h.argos(t, "policy", "init", "--policy", policy).Must(t)
	o := h.argos(t, "enroll", "--policy", policy, "--development", "--ek-list", h.path("fleet.txt"))
	if strings.Count(o.Stderr, "Enrolled machine") != 4 {
		t.Errorf("enrolling four workers: %+v", o)
	}
}

// testKeys meets every worker with one set of keys, which one of them was sent.
func (h *harness) testKeys(t *testing.T) {
	nc := must(nats.Connect(h.NATSURL))(t)
	defer nc.Close()
	var uploads atomic.Int32
	must(nc.Subscribe("argos.v1.store.keys.set.>", func(*nats.Msg) { uploads.Add(1) }))(t)
	check(t, nc.Flush())

	machines := map[string]bool{}
	c := h.client(t, h.URL, client.OnVerified(func(results []*client.Result) {
		for _, r := range results {
			machines[r.Verdict.Machine] = true
		}
	}))
	for tries := 0; len(machines) < 4; tries++ {
		check(t, first(lookUp(t.Context(), c, "pairs", "key-1")))
		if tries == 100 {
			t.Fatalf("queue groups reached only %v", machines)
		}
	}
	testenv.Eventually(t, "the upload is seen", func() bool { return uploads.Load() > 0 })
	check(t, nc.Flush())
	if uploads.Load() != 1 {
		t.Errorf("the keys were uploaded %d times", uploads.Load())
	}
}

// testQuota also sends bodies that are too big for a message.
func (h *harness) testQuota(t *testing.T) {
	h.serve(t, "psi", "scarce", 1)
	for _, gateway := range h.Gateways {
		testenv.Eventually(t, "each gateway warns that the set is open to all", func() bool {
			log := must(os.ReadFile(gateway.Log))(t)
			return strings.Contains(string(log), `psi-dataset-items-per-day" dataset=scarce`)
		})
	}
	items := "key-1\n"
	for i := range 3000 {
		items += fmt.Sprintf("stranger-%d\n", i)
	}
	check(t, os.WriteFile(h.path("many.txt"), []byte(items), 0o600))
	if got := h.argos(t, "psi", "match", "scarce", h.path("many.txt")).Must(t); !strings.HasSuffix(got, "key-1\t1") {
		t.Errorf("got %q", got)
	}
	// Whichever gateway and replica these meet, the count is the same.
	for url := range strings.SplitSeq(h.URL+","+h.URL, ",") {
		expect(t, h.argos(t, "psi", "match", "scarce", h.path("many.txt"), "--server", url), 4, "100 are left")
	}
	h.argos(t, "dataset", "remove", "scarce", "--token-file", h.Token).Must(t)
	expect(t, h.argos(t, "psi", "match", "scarce", h.path("many.txt")), 4, `named "scarce"`)
}

func (h *harness) testUpdates(t *testing.T) {
	key := h.path("publisher.key")
	public := h.argos(t, "key", "create", "-o", key).Must(t)
	for _, name := range []string{"live", "liveset"} {
		h.argos(t, "policy", "pin", name, "--publisher", public).Must(t)
	}
	update := func(kind, name string, edition, shards int, sent string, flags ...string) {
		build := []string{"--shards", fmt.Sprint(shards)}
		if edition > 1 {
			build = append(build, "--previous", h.path(name+".argos"))
		}
		h.build(t, kind, name, edition, build...)
		expect(t, h.publish(t, name, append(flags, "--sign", key)...), 0, sent)
	}
	update("pir", "live", 1, 2, "the whole file")
	update("psi", "liveset", 1, 2, "the whole file")

	// Clients of both gateways share a home, so one that went backwards would fail a check.
	var queries []func(context.Context) error
	for i, url := range strings.Split(h.URL, ",") {
		c := h.client(t, url, client.WithStateDir(h.path("follower")))
		queries = append(queries, func(ctx context.Context) error {
			_, err := lookUp(ctx, c, "live", changing[4*i:][:4]...)
			return err
		})
	}
	underLoad(t, queries, func() {
		for edition := 2; edition <= 10; edition++ { // enough for a merge
			update("pir", "live", edition, 2, "a delta")
		}
		expect(t, h.publish(t, "live", "--sign", key), 0, "only a signature")
		update("psi", "liveset", 2, 2, "a delta")
	})
	testenv.Eventually(t, "the deltas are merged", func() bool {
		m, err := h.stream(t, "CATALOG").GetLastMsgForSubject(t.Context(), "argos.v1.store.catalog.datasets")
		var catalog map[string]struct{ Parts []any }
		return err == nil && json.Unmarshal(m.Data, &catalog) == nil && len(catalog["live"].Parts) < 3
	})

	// A worker that has lost its disk pulls the merged file and the deltas.
	h.Workers[1].Kill()
	check(t, os.RemoveAll(filepath.Join(h.dir, "fleet", "worker-1", "datasets")))
	update("pir", "live", 11, 2, "a delta")
	check(t, h.Workers[1].Start())
	h.awaitRejoin(t, h.Workers[1], 1, "live", "liveset", "pairs", "quarters", "set")
	check(t, h.Await(boundedContext(t), 4))

	underLoad(t, queries, func() { update("pir", "live", 12, 4, "the whole file") })
	c := h.client(t, h.URL)
	live := must(lookUp(t.Context(), c, "live", changing...))(t)
	liveset := must(match(t.Context(), c, "liveset", changing...))(t)
	if live != 12 || liveset != 2 {
		t.Errorf("the editions are %d and %d", live, liveset)
	}
	expect(t, h.argos(t, "pir", "get", "live", "key-1"), 0, "version 13")

	h.build(t, "pir", "live", 13)
	expect(t, h.publish(t, "live"), 4, "is signed and this version is not")
	for _, name := range []string{"live", "liveset"} {
		h.argos(t, "dataset", "remove", name, "--token-file", h.Token).Must(t)
	}
}

// awaitRejoin returns once a worker that was just started has loaded the datasets.
func (h *harness) awaitRejoin(t *testing.T, worker *local.Process, number int, datasets ...string) {
	t.Helper()
	since := worker.Started.Truncate(time.Second)
	testenv.Eventually(t, "the worker rejoins", func() bool {
		time.Sleep(200 * time.Millisecond)
		return slices.ContainsFunc(h.status(t).Workers, func(w httpwire.WorkerStatus) bool {
			loaded := slices.DeleteFunc(w.Services, func(s httpwire.ServiceStatus) bool {
				return !s.Ready || !slices.Contains(datasets, s.Name)
			})
			return int(*w.Shard) == number && !w.Started.Before(since) && len(loaded) == len(datasets)
		})
	})
}

func (h *harness) testBadPublishes(t *testing.T) {
	stored := func() uint64 { return h.stream(t, "DATASETS").CachedInfo().State.Msgs }
	// Each has shards, their marker, the hashes and theirs. Removed datasets keep a chain of notes.
	const want = (2 + 4 + 2) + 3*3 + 3*2
	path, _ := h.build(t, "pir", "pairs", 2, "--shards", "2")
	expect(t, h.publish(t, "pairs", "--shards", "5"), 4, "no worker would hold shard 4")
	expect(t, h.publish(t, "pairs", "--shards", "5000"), 4, "at most 1024 shards")
	shard := h.path("pairs.0-of-2.argos")
	expect(t, h.argos(t, "dataset", "publish", "pairs", shard, "--token-file", h.Token), 4, "already a shard")
	expect(t, h.argos(t, "dataset", "publish", "fhe", path, "--token-file", h.Token), 4, "the name of an application")
	expect(t, h.argos(t, "dataset", "publish", "pairs", path), 4, "bearer token")

	file := must(os.ReadFile(path))(t)
	file[len(file)/2] ^= 1
	check(t, os.WriteFile(path, file, 0o600))
	expect(t, h.publish(t, "pairs"), 4, "invalid dataset")
	check(t, first(lookUp(t.Context(), h.client(t, h.URL), "pairs", "key-1")))
	goal := fmt.Sprintf("JetStream holds %d messages of datasets, not %d", want, stored())
	testenv.Eventually(t, goal, func() bool { return stored() == want })
}

// testBatchLog audits what all the workers have quoted, through all the faults.
func (h *harness) testBatchLog(t *testing.T) {
	check(t, os.Mkdir(h.path("receipts"), 0o700))
	h.argos(t, "pir", "get", "quarters", "key-1", "--receipt", h.path("receipts/one.json")).Must(t)
	for url := range strings.SplitSeq(h.URL, ",") {
		h.argos(t, "audit", "fetch", "-o", h.path("batches.log"), "--server", url).Must(t)
	}
	report := h.argos(t, "audit", "report",
		"--batches", h.path("batches.log"), "--receipts", h.path("receipts")).Must(t)
	if strings.Count(report, "\nMachine ") != 4 || !strings.Contains(report, "4 receipts placed") {
		t.Errorf("the report is:\n%s", report)
	}
}

func (h *harness) testOwnPort(t *testing.T) {
	w := h.Workers[0]
	if log := must(os.ReadFile(w.Log))(t); strings.Contains(string(log), "listening") {
		t.Fatal("a worker listened on HTTP unasked")
	}
	local.Stop(w)
	w.Command = append(w.Command, "--listen", "127.0.0.1:0", "--config", h.path("fleet/gateway.yaml"))
	check(t, w.Start())
	h.awaitRejoin(t, w, 0, "pairs", "quarters", "set")
	url := string(regexp.MustCompile(`http://\S+`).Find(must(os.ReadFile(w.Log))(t)))
	check(t, compute(t.Context(), h.client(t, url)))
	h.argos(t, "status", "--server", url).Must(t)
	expect(t, h.publish(t, "set", "--server", url), 4, "at one of its gateways")
}

func TestUsage(t *testing.T) {
	if testing.Short() {
		t.Skip("long: run without -short")
	}
	for message, args := range map[string][]string{
		"give their URLs with --nats":     {"gateway"},
		"give its URL with --nats":        {"serve", "--shard", "1"},
		"--shard must be from 0":          {"serve", "--nats", "nats://127.0.0.1:0", "--shard", "-2"},
		"both --nats-cert and --nats-key": {"gateway", "--nats", "nats://127.0.0.1:0", "--nats-cert", "cert.pem"},
		"correct --nats":                  {"serve", "--nats", "nats://127.0.0.1:x"},
	} {
		expect(t, testenv.Run(t, nil, args...), 2, message)
	}

	device := filepath.Join(t.TempDir(), "absent")
	o := testenv.Run(t, nil, "serve", "--listen", "127.0.0.1:0", "--tpm", device, "--tpm-delay", "1s")
	expect(t, o, 2, "only a software TPM can be slowed; leave out --tpm-delay")
}
