//go:build linux

package fleet_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/argos/argos/client"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/serve/fleet/loopback"
	"github.com/argos/argos/internal/serve/local"
	"github.com/argos/argos/internal/test/testenv"
	"github.com/argos/argos/pir"
)

// Run these with -benchtime 1x. They look up records of 128 bytes among 2^20, and
// check every answer.
const records, recordSize = 1 << 20, 128

type table struct {
	path string
	data []byte
}

func newTable(b *testing.B) table {
	t := table{filepath.Join(b.TempDir(), "records.argos"), make([]byte, records*recordSize)}
	must(rand.NewChaCha8([32]byte{}).Read(t.data))(b)
	var all []dataset.Record
	for value := range slices.Chunk(t.data, recordSize) {
		all = append(all, dataset.Record{Value: value})
	}
	file := must(dataset.Encode(dataset.Header{Kind: dataset.Indexed}, dataset.Salt{}, all))(b)
	check(b, os.WriteFile(t.path, file, 0o600))
	return t
}

func (t table) publish(b *testing.B, h *harness, shards int) *client.Client {
	h.argos(b, "policy", "pin", "records", testenv.Commitment(b, t.path).String()).Must(b)
	h.argos(b, "dataset", "publish", "records", t.path,
		"--token-file", h.Token, "--shards", strconv.Itoa(shards)).Must(b)
	c := h.client(b, h.URL)
	t.query(b, c, 1, 10)
	return c
}

// query makes count lookups, so many at a time.
func (t table) query(b *testing.B, c *client.Client, atOnce, count int) {
	var left atomic.Int64
	var all errgroup.Group
	left.Store(int64(count))
	for range atOnce {
		all.Go(func() error {
			for left.Add(-1) >= 0 {
				i := rand.Uint64N(records)
				answer, err := pir.GetIndex(b.Context(), c, "records", i)
				if err != nil {
					return err
				}
				if !bytes.Equal(answer.Records[0], t.data[i*recordSize:][:recordSize]) {
					return fmt.Errorf("record %d is wrong", i)
				}
			}
			return nil
		})
	}
	check(b, all.Wait())
}

// usage returns the CPU time in ms and the resident MiB of processes and their descendants.
func usage(roots ...int) (cpu, memory float64) {
	stats := map[int][]float64{} // the fields of /proc/PID/stat, from the third
	paths, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, path := range paths {
		text, _ := os.ReadFile(path)
		pid, _ := strconv.Atoi(strings.Split(path, "/")[2])
		for field := range strings.FieldsSeq(string(text[bytes.LastIndexByte(text, ')')+1:])) {
			n, _ := strconv.ParseFloat(field, 64)
			stats[pid] = append(stats[pid], n)
		}
	}
	const parent, user, system, resident = 1, 11, 12, 21
	for i := 0; i < len(roots); i++ {
		s := stats[roots[i]]
		cpu += 10 * (s[user] + s[system]) // in ticks of 10 ms
		memory += s[resident] * float64(os.Getpagesize()) / (1 << 20)
		for pid, s := range stats {
			if int(s[parent]) == roots[i] {
				roots = append(roots, pid)
			}
		}
	}
	return cpu, memory
}

func pids(processes ...*local.Process) (all []int) {
	for _, p := range processes {
		all = append(all, p.OS().Pid)
	}
	return all
}

// BenchmarkOverhead compares the CPU time of all the servers' processes, and a
// worker's memory above idle. Set-ups take turns, so that noise falls on all alike.
func BenchmarkOverhead(b *testing.B) {
	t := newTable(b)
	single := testenv.Start(b, testenv.Options{Datasets: map[string]string{"records": t.path}})
	type setup struct {
		name                  string
		client                *client.Client
		pids, carriers        []int           // carriers are NATS and the gateway
		idle                  map[int]float64 // each worker's memory
		cpu, carrying, memory float64
	}
	all := []*setup{{name: "single", client: single.Client(), pids: []int{single.Pid()}}}
	t.query(b, all[0].client, 1, 10)
	for _, shards := range []int{1, 4} {
		h := startFleet(b, loopback.Options{Gateways: 1, Workers: shards})
		s := &setup{
			name:     fmt.Sprint(shards, "-shards"),
			pids:     pids(h.Processes()...),
			carriers: pids(slices.Concat(h.NATS, h.Gateways)...),
			idle:     map[int]float64{},
		}
		for _, pid := range pids(h.Workers...) {
			_, s.idle[pid] = usage(pid)
		}
		s.client = t.publish(b, h, shards)
		all = append(all, s)
	}
	const rounds, queries = 3, 30
	for range rounds {
		for _, s := range all {
			before, _ := usage(s.pids...)
			carried, _ := usage(s.carriers...)
			t.query(b, s.client, 1, queries)
			now, _ := usage(s.carriers...)
			s.carrying += (now - carried) / (rounds * queries)
			after, _ := usage(s.pids...)
			s.cpu += (after - before) / (rounds * queries)
		}
	}
	b.ReportMetric(all[0].cpu, "single-ms")
	for _, s := range all[1:] {
		for pid, idle := range s.idle {
			_, memory := usage(pid)
			s.memory = max(s.memory, memory-idle)
		}
		b.ReportMetric(s.cpu/all[0].cpu, s.name+"/single")
		b.ReportMetric(s.carrying, s.name+"-carrying-ms")
		b.ReportMetric(s.memory, s.name+"-MiB")
	}
	b.ReportMetric(all[2].memory/all[1].memory, "memory-ratio")
}

// BenchmarkReplicas compares one worker with two, each held to a core of its own.
// NATS, the gateway and the clients run on the same cores.
func BenchmarkReplicas(b *testing.B) {
	t := newTable(b)
	h := startFleet(b, loopback.Options{Gateways: 1, Workers: 2})
	local.Stop(h.Workers...)
	for i, w := range h.Workers {
		w.Command = append([]string{"taskset", "-c", strconv.Itoa(i)}, w.Command...)
		check(b, w.Start())
	}
	check(b, h.Await(boundedContext(b), 2))
	c := t.publish(b, h, 1)
	rate := func() float64 {
		const atOnce, count = 16, 240
		t.query(b, c, atOnce, 2*atOnce)
		began := time.Now()
		t.query(b, c, atOnce, count)
		return count / time.Since(began).Seconds()
	}
	two := rate()
	local.Stop(h.Workers[1])
	one := rate()
	b.ReportMetric(one, "one-queries/s")
	b.ReportMetric(two, "two-queries/s")
	b.ReportMetric(two/one, "two/one")
}
