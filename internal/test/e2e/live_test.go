//go:build linux

package e2e

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/argos/argos/internal/test/testenv"
	"github.com/argos/argos/pir"
	"github.com/argos/argos/psi"
)

const (
	liveRecords    = 1 << 20
	liveRecordSize = 128
)

// BenchmarkLive reports what one query costs a running server: the CPU time of its
// HTTP side, monitor and enclaves. The kernel counts that in hundredths of a second,
// so run it with -benchtime 100x.
func BenchmarkLive(b *testing.B) {
	b.Run("pir", func(b *testing.B) {
		records := make([]byte, liveRecords*liveRecordSize)
		_, _ = rand.NewChaCha8([32]byte{}).Read(records)
		s := serveFile(b, "pir", string(records), "--record-size", fmt.Sprint(liveRecordSize))
		c := s.Client()
		reportServerTime(b, s, func() {
			i := rand.N(liveRecords)
			answer, err := pir.GetIndex(b.Context(), c, "d", uint64(i))
			must(b, err)
			if string(answer.Records[0]) != string(records[i*liveRecordSize:][:liveRecordSize]) {
				b.Fatalf("record %d is wrong", i)
			}
		})
	})

	b.Run("psi", func(b *testing.B) {
		items := make([]string, liveRecords)
		for i := range items {
			items[i] = fmt.Sprint("item", i)
		}
		s := serveFile(b, "psi", strings.Join(items, "\n"))
		c := s.Client()
		for _, asked := range []int{1, 3000} {
			b.Run(fmt.Sprint(asked), func(b *testing.B) {
				reportServerTime(b, s, func() {
					result, err := psi.Match(b.Context(), c, "d", items[:asked])
					must(b, err)
					if len(result.Matches) != asked {
						b.Fatalf("%d of %d items match", len(result.Matches), asked)
					}
				})
			})
		}
	})
}

// serveFile builds a dataset from a file's content, and serves it as "d".
func serveFile(b *testing.B, kind, content string, flags ...string) *testenv.Server {
	dir := b.TempDir()
	path := filepath.Join(dir, "d.argos")
	build := []string{"dataset", "build", kind, write(b, dir, "source", content), "-o", path}
	testenv.Run(b, nil, append(build, flags...)...).Must(b)
	return testenv.Start(b, testenv.Options{Datasets: map[string]string{"d": path}})
}

func reportServerTime(b *testing.B, s *testenv.Server, query func()) {
	query() // uploads any keys
	before := serverSeconds(b, s)
	for b.Loop() {
		query()
	}
	b.ReportMetric(1000*(serverSeconds(b, s)-before)/float64(b.N), "server-ms/op")
}

func serverSeconds(b *testing.B, s *testenv.Server) (total float64) {
	for _, p := range s.Processes() {
		stat, err := p.Stat()
		must(b, err)
		total += stat.CPUTime()
	}
	return total
}
