package lattice

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/argos/argos/internal/test/simdtest"
)

// against compares ours with lattigo's at each level.
func against(b *testing.B, name string, ours, theirs func()) {
	b.Run(name, func(b *testing.B) {
		simdtest.Each(b, func(b *testing.B) { alternate(b, ours, theirs) })
	})
}

// alternate runs both in turn, and reports our time and how many times faster it is.
func alternate(b *testing.B, ours, theirs func()) {
	const burst = 16
	best := [2]time.Duration{math.MaxInt64, math.MaxInt64}
	for b.Loop() {
		for i, f := range []func(){ours, theirs} {
			start := time.Now()
			for range burst {
				f()
			}
			best[i] = min(best[i], time.Since(start))
		}
	}
	b.ReportMetric(float64(best[0])/burst, "ns/op")
	b.ReportMetric(float64(best[1])/float64(best[0]), "×lattigo")
}

func BenchmarkNTT(b *testing.B) {
	for _, n := range []int{2048, 4096, 8192} {
		for _, width := range []int{50, 60} {
			ours, theirs := bothRings(b, n, primeBelow(width, n))
			v := vectors(1, 0, 1, n, ours.q)[0]
			size := fmt.Sprintf("/N=%d/bits=%d", n, width)
			against(b, "forward"+size, func() { ours.NTT(v, v) }, func() { theirs.NTT(v, v) })
			against(b, "inverse"+size, func() { ours.INTT(v, v) }, func() { theirs.INTT(v, v) })
		}
	}
}

func BenchmarkVector(b *testing.B) {
	const n = 4096
	for _, width := range []int{50, 60} {
		ours, theirs := bothRings(b, n, primeBelow(width, n))
		v := vectors(1, 0, 3, n, ours.q)
		against(b, fmt.Sprint("Add/bits=", width),
			func() { ours.Add(v[0], v[1], v[2]) },
			func() { theirs.Add(v[1], v[2], v[0]) })
		against(b, fmt.Sprint("MulAdd/bits=", width),
			func() { ours.MulAdd(v[0], v[1], v[2]) },
			func() { theirs.MulCoeffsMontgomeryThenAdd(v[1], v[2], v[0]) })
	}
}

func BenchmarkCodec(b *testing.B) {
	r, _ := bothRings(b, 4096, primeBelow(50, 4096))
	poly := vectors(1, 0, 1, r.n, r.q)[0]
	encoded := r.Append(nil, poly)
	simdtest.Each(b, func(b *testing.B) {
		b.SetBytes(int64(len(encoded)))
		for b.Loop() {
			if _, err := r.Decode(poly, r.Append(encoded[:0], poly)); err != nil {
				b.Fatal(err)
			}
		}
	})
}
