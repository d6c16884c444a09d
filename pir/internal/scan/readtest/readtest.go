//go:build unix

// Package readtest measures a benchmark against one plain read of memory. Call [New].
package readtest

import (
	"bytes"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/argos/argos/internal/lattice/offheap"
)

// A Yardstick is memory to read, in the kind of pages that tables have.
type Yardstick []byte

// New returns a yardstick that lasts as long as the benchmark.
func New(b *testing.B, size int) Yardstick {
	memory, err := offheap.Alloc(size)
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { offheap.Free(memory) })
	clear(memory) // until it is written, every page is the system's one page of zeros
	return memory
}

// Loop is the benchmark's loop, with a read on one core before each round of work. It reports the
// medians of the work's CPU time on all cores, of the read's, and of their ratio.
func (y Yardstick) Loop(b *testing.B, work func()) {
	var works, reads, ratios []float64
	for b.Loop() {
		b.StopTimer()
		read := cpuMilliseconds(b, func() {
			if bytes.IndexByte(y, 1) >= 0 {
				b.Fatal("the yardstick was not read to its end")
			}
		})
		b.StartTimer()
		spent := cpuMilliseconds(b, work)
		works = append(works, spent)
		reads = append(reads, read)
		ratios = append(ratios, spent/read)
	}
	b.ReportMetric(median(works), "cpu-ms")
	b.ReportMetric(median(reads), "read-ms")
	b.ReportMetric(median(ratios), "reads")
}

func cpuMilliseconds(b *testing.B, f func()) float64 {
	start := cpuTime(b)
	f()
	return (cpuTime(b) - start).Seconds() * 1000
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func median(values []float64) float64 {
	slices.Sort(values)
	return values[len(values)/2]
}
