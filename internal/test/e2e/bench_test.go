//go:build linux

package e2e

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/argos/argos/client"
	"github.com/argos/argos/internal/test/testenv"
)

// Each of these measures for a fixed time: run them with -benchtime 1x.

var chip = []string{"--tpm-delay", "196ms"}

// BenchmarkClients has clients of the echo enclave, each on its own connection
// and verifying each answer, on the same cores as the server.
func BenchmarkClients(b *testing.B) {
	for _, clients := range []int{1, 2000} {
		b.Run(fmt.Sprint(clients), func(b *testing.B) {
			s := testenv.Start(b, testenv.Options{Echo: true, Args: chip})
			c := s.Client()
			l := startLoad(b, clients, func(ctx context.Context, _ int) error {
				_, err := testenv.Echo(ctx, c, "a")
				return err
			})
			l.flows(2 * int64(clients))
			before := l.answered.Load()
			began := time.Now()
			time.Sleep(5 * time.Second)
			b.ReportMetric(float64(l.answered.Load()-before)/time.Since(began).Seconds(), "exchanges/s")
			b.ReportMetric(float64(l.failed.Load()), "failures")
			for _, p := range s.Processes() {
				stat, err := p.Stat()
				must(b, err)
				b.Logf("%s: %.0f µs of processor time an exchange",
					stat.Comm, 1e6*stat.CPUTime()/float64(l.answered.Load()))
			}
		})
	}
}

// usage sums resident memory, in MiB, and open files over a server's processes.
func usage(b *testing.B, s *testenv.Server) (resident, files float64) {
	for _, p := range s.Processes() {
		stat, err := p.Stat()
		n, filesErr := p.FileDescriptorsLen()
		must(b, err, filesErr)
		resident += float64(stat.ResidentMemory()) / (1 << 20)
		files += float64(n)
	}
	return resident, files
}

func BenchmarkIdleMemory(b *testing.B) {
	resident, _ := usage(b, testenv.Start(b, testenv.Options{}))
	b.ReportMetric(resident, "MiB")
}

func tokenClient(b *testing.B, s *testenv.Server) *client.Client {
	return s.Client(client.WithToken(s.Argos("token", "create", "--state", s.State).Must(b)))
}

// BenchmarkFairness has four clients flood with 60 ms calls, keeping 8, 16, 32
// and 64 in flight, while a light client makes one such call at a time.
func BenchmarkFairness(b *testing.B) {
	s := testenv.Start(b, testenv.Options{Echo: true, Args: chip})
	light := tokenClient(b, s)
	slowest := func(calls int) time.Duration {
		var took []time.Duration
		for range calls {
			began := time.Now()
			_, err := testenv.Echo(b.Context(), light, "work 60ms")
			must(b, err)
			took = append(took, time.Since(began))
		}
		slices.Sort(took)
		return took[(len(took)-1)*99/100]
	}
	idle := slowest(20)

	var floods []*load
	for _, inFlight := range []int{8, 16, 32, 64} {
		c := tokenClient(b, s)
		floods = append(floods, startLoad(b, inFlight, func(ctx context.Context, _ int) error {
			_, err := testenv.Echo(ctx, c, "work 60ms")
			return err
		}))
	}
	floods[3].flows(8)
	shares := make([]int64, len(floods))
	for i, l := range floods {
		shares[i] = -l.answered.Load()
	}
	b.ReportMetric(float64(slowest(100))/float64(idle), "p99/idle")
	for i, l := range floods {
		shares[i] += l.answered.Load()
	}
	b.ReportMetric(float64(slices.Max(shares))/float64(slices.Min(shares)), "most/least")
}

// BenchmarkDelta is `argos dataset publish` of 1,000 changed, added and removed
// rows among 2^20, to a running server.
func BenchmarkDelta(b *testing.B) {
	for _, kind := range []string{"pir", "psi"} {
		b.Run(kind, func(b *testing.B) {
			s := newSite(b, kind, testenv.Options{})
			build := func(edition int) string {
				var csv strings.Builder
				csv.WriteString("k,v\n")
				for i := range 1 << 20 {
					switch {
					case i < 500 && kind == "pir":
						fmt.Fprintf(&csv, "key%d,%0120d\n", i, edition)
					case i < 750 && kind == "pir", i < 500:
						fmt.Fprintf(&csv, "key%d-%d,%0120d\n", i, edition, i)
					default:
						fmt.Fprintf(&csv, "key%d,%0120d\n", i, i)
					}
				}
				source := write(b, s.dir, "source.csv", csv.String())
				args := []string{"dataset", "build", kind, source, "--key", "k", "-o", s.file(edition)}
				if edition > 0 {
					args = append(args, "--previous", s.file(0))
				}
				s.Argos(args...).Must(b)
				return s.file(edition)
			}
			took := func(file, how string) float64 {
				began := time.Now()
				if out := s.Argos(s.publishArgs(file)...); !strings.Contains(out.Stderr, how) {
					b.Fatalf("%+v", out)
				}
				return time.Since(began).Seconds()
			}
			b.ReportMetric(took(build(0), "the whole file"), "s/full")
			b.ReportMetric(took(build(1), "a delta"), "s/delta")
		})
	}
}

// BenchmarkSoak mixes FHE, PIR and PSI queries, abandoned exchanges and updates
// for ten minutes, and compares the last minute's mean use with the second's.
func BenchmarkSoak(b *testing.B) {
	if os.Getenv("ARGOS_SOAK") == "" {
		b.Skip("it takes ten minutes: set ARGOS_SOAK=1")
	}
	pirSite := newSite(b, "pir", testenv.Options{Echo: true, Args: chip, Config: "limits: {idle: 10s}"})
	psiSite := *pirSite
	psiSite.kind = "psi"
	psiSite.name = "e"
	psiSite.dir = b.TempDir()
	publisher := psiSite.Argos("key", "show", psiSite.key).Must(b)
	psiSite.Argos("policy", "pin", "e", "--publisher", publisher).Must(b)
	sites := []*site{pirSite, &psiSite}
	for _, s := range sites {
		s.publish(0).Must(b)
	}
	c := pirSite.Client()
	input := column(b, 0, 1000)
	server := raw(b, pirSite.Server)
	abandoned := echoCall(b, pirSite.Server, "a")
	abandoned.More = true
	var asked atomic.Int64
	l := startLoad(b, 4, func(ctx context.Context, _ int) (err error) {
		switch n := asked.Add(1); n % 20 {
		case 0:
			if out := compute(pirSite.Server, input, "sum(x^2)"); !strings.Contains(out.Stdout, "3283500") {
				err = fmt.Errorf("%+v", out)
			}
		case 1:
			_, err = server.Call(ctx, abandoned)
		default:
			_, err = sites[n%2].ask(ctx, c)
		}
		return err
	})

	var resident, files [10]float64
	edition := 1
	for minute := range 10 {
		for range 6 {
			next := time.After(10 * time.Second)
			for _, s := range sites {
				s.publish(edition, fmt.Sprint("--full=", edition%6 == 0)).Must(b)
			}
			edition++
			<-next
			r, f := usage(b, pirSite.Server)
			resident[minute] += r / 6
			files[minute] += f / 6
		}
	}
	b.Logf("MiB by minute: %.0f\nfiles by minute: %.0f", resident, files)
	b.ReportMetric(resident[9]/resident[1], "memory-10/2")
	b.ReportMetric(files[9]/files[1], "files-10/2")
	b.ReportMetric(float64(l.answered.Load()), "answers")
	b.ReportMetric(float64(l.failed.Load()), "failures")
}
