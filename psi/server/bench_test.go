package server

import (
	"bytes"
	"crypto/sha256"
	"flag"
	"fmt"
	"io"
	"slices"
	"testing"

	"github.com/argos/argos/enclave"
	"github.com/argos/argos/internal/lattice/simd"
	"github.com/argos/argos/internal/test/simdtest"
)

var (
	benchItems = flag.Int("items", 1<<20, "items in the benchmarks' server set")
	benchLabel = flag.Int("label", 0, "bytes in their longest label")
)

func BenchmarkLoad(b *testing.B) {
	file := numbered(*benchItems, *benchLabel).encode(b)
	for b.Loop() {
		v, err := Load(bytes.NewReader(file))
		if err != nil {
			b.Fatal(err)
		}
		_ = v.(io.Closer).Close()
	}
}

// BenchmarkServe times what follows a load. A match includes the monitor's hashing of each message.
func BenchmarkServe(b *testing.B) {
	theirs := numbered(*benchItems, *benchLabel)
	file := theirs.encode(b)
	v := load(b, file)
	for _, n := range []int{1, 3000} {
		mine := items(*benchItems-(n+1)/2, *benchItems+n/2)
		checkMatches(b, v, theirs, mine)
		_, inputs, outputs := converse(b, v, mine)
		b.Run(fmt.Sprintf("match-%d", n), func(b *testing.B) {
			simdtest.Each(b, func(b *testing.B) {
				for b.Loop() {
					x := v.Open()
					for _, input := range inputs {
						output, err := x.Call(b.Context(), input)
						if err != nil {
							b.Fatal(err)
						}
						sha256.Sum256(input)
						sha256.Sum256(output)
					}
				}
				b.ReportMetric(float64(len(slices.Concat(inputs...))), "B-up")
				b.ReportMetric(float64(len(slices.Concat(outputs...))), "B-down")
			})
		})
	}
	b.Run("delta-1000/"+simd.Current().String(), func(b *testing.B) {
		for i := range 500 {
			theirs[item(-1-i)] = theirs[item(i)]
			delete(theirs, item(i))
		}
		delta := diff(b, file, theirs.encode(b))
		for b.Loop() {
			next, err := v.(enclave.Updater).Update(bytes.NewReader(delta))
			if err != nil {
				b.Fatal(err)
			}
			_ = next.(io.Closer).Close()
		}
	})
}
