//go:build linux

package pir_test

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/importer"
	"github.com/argos/argos/internal/data/table"
	"github.com/argos/argos/internal/serve/cheat"
	"github.com/argos/argos/internal/test/testenv"
	"github.com/argos/argos/pir"
	"github.com/argos/argos/pir/internal/scan/layout"
)

const (
	listRows    = 1_000_000
	listRowSize = 128
)

// A clustering gives each row of a large list its key.
type clustering struct {
	name, match string
	key         func(row uint64) string
}

var (
	// Each range wins on both sides of the next, so it lies in two pages. That makes the most data.
	concentric = clustering{"concentric ranges", "ip", func(row uint64) string {
		return fmt.Sprint(ipv6(0, listRows-row), "-", ipv6(0, listRows+row))
	}}
	// Neighbours share most of their bytes, and pages few. That makes the fences long.
	deepDomains = clustering{"deep domains", "domain", func(row uint64) string {
		group := scramble(row / 300)
		return fmt.Sprintf("%03d.%040x.%040x.%016x.example", row%300, group, group, group)
	}}

	clusterings = []clustering{
		{"scattered addresses", "ip", func(row uint64) string {
			return netip.AddrFrom4([4]byte(binary.BigEndian.AppendUint32(nil, uint32(row)*2654435761))).String()
		}},
		{"crowded networks", "ip", func(row uint64) string { return ipv6(scramble(row/256), row%256).String() }},
		concentric,
		{"scattered domains", "domain", func(row uint64) string { return fmt.Sprintf("%x.com", scramble(row)) }},
		{"one parent", "domain", func(row uint64) string { return fmt.Sprintf("n%d.cdn.example.com", row) }},
		deepDomains,
	}
)

func scramble(n uint64) uint64 { return rand.NewPCG(n, n).Uint64() }

func ipv6(high, low uint64) netip.Addr {
	return netip.AddrFrom16([16]byte(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, high), low)))
}

// build fills each row to its size.
func (c clustering) build(output io.WriterAt) dataset.Header {
	filler := strings.Repeat("x", listRowSize)
	var row uint64
	next := func() ([]string, error) {
		if row == listRows {
			return nil, io.EOF
		}
		key := c.key(row)
		row++
		return []string{key, filler[len(key):]}, nil
	}
	rows := table.Options{Rows: &table.Rows{Names: []string{"key", "filler"}, Next: next}}
	job := importer.Job{Name: c.name, Output: output}
	return must(job.Keyed(importer.KeyedOptions{Table: rows, Key: "key", Match: c.match})).Header
}

type discard struct{}

func (discard) WriteAt(p []byte, _ int64) (int, error) { return len(p), nil }

func TestAMillionRowsStayCheapHoweverTheyCluster(t *testing.T) {
	testenv.Long(t)
	for _, c := range []clustering{concentric, deepDomains} {
		h := c.build(discard{})
		l := must(layout.Indexed(h.Records, int(h.MaxValue)))
		traffic := base64.StdEncoding.EncodedLen(len(h.Marshal())) + l.LookupSize() + l.ReplySize()
		if traffic > 1_000_000 || l.Memory() > 640<<20 {
			t.Errorf("%s: a lookup moves %d bytes and reads %d", c.name, traffic, l.Memory())
		}
	}
}

// BenchmarkList looks keys up at a real server. Each has a new client, which fetches the header too.
func BenchmarkList(b *testing.B) {
	for _, c := range clusterings {
		b.Run(c.name, func(b *testing.B) {
			file := must(os.Create(filepath.Join(b.TempDir(), "list.argos")))
			defer file.Close()
			h := c.build(file)
			s := testenv.Start(b, testenv.Options{Datasets: map[string]string{"list": file.Name()}})
			timeLookups(b, s, c)
			b.ReportMetric(float64(h.MaxValue), "page-bytes")
			b.ReportMetric(float64(len(h.Details)), "directory-bytes")
		})
	}
}

func timeLookups(b *testing.B, s *testenv.Server, c clustering) {
	var traffic atomic.Int64
	counted := s.Dishonest(func(r cheat.Request, honest func(cheat.Request) cheat.Response) cheat.Response {
		response := honest(r)
		traffic.Add(int64(len(r.Body) + len(response.Body)))
		return response
	})

	start := serverSeconds(s)
	for i := uint64(0); b.Loop(); i++ {
		row := c.key(scramble(i) % listRows)
		key, _, _ := strings.Cut(row, "-")
		answer := must(pir.Get(b.Context(), counted.Client(), "list", key))
		if rows := answer.Entries[0].Rows; len(rows) != 1 || len(rows[0][0]) != listRowSize-len(row) {
			b.Fatalf("%s gave %q", key, rows)
		}
	}
	b.ReportMetric(1000*(serverSeconds(s)-start)/float64(b.N), "server-ms/op")
	b.ReportMetric(float64(traffic.Load())/float64(b.N), "traffic-bytes/op")
}

func serverSeconds(s *testenv.Server) (seconds float64) {
	for _, p := range s.Processes() {
		seconds += must(p.Stat()).CPUTime()
	}
	return seconds
}
