package foldserver

import (
	"context"
	"encoding/binary"
	"fmt"
	"sync"
	"testing"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/test/simdtest"
	"github.com/argos/argos/pir/internal/pirtest"
)

// Run these with GOMAXPROCS=1 for one thread. Every answer is checked, outside the timing.

const benchSize = 128

func benchModel(keyed bool, count int) (m *pirtest.Model, question func(int) string) {
	if keyed {
		return pirtest.Keyed(count, func(int) int { return benchSize - 1 }), pirtest.Key
	}
	return pirtest.Indexed(count, benchSize, pirtest.Bytes(1, count*benchSize)), pirtest.Index
}

func eachKind(b *testing.B, f func(b *testing.B, m *pirtest.Model, file []byte, question func(int) string)) {
	for _, kind := range []string{"index", "keyword"} {
		b.Run(kind, func(b *testing.B) {
			m, question := benchModel(kind == "keyword", 1<<20)
			f(b, m, m.Encode(b), question)
		})
	}
}

// benchQueries times rounds in which some clients each make one lookup at the same moment.
func benchQueries(b *testing.B, s shards, m *pirtest.Model, question func(int) string, clients int) {
	inputs, outputs := make([][]byte, clients), make([][]byte, clients)
	checks := make([]func(), clients)
	for i := range inputs {
		r, keys := pirtest.Prepare(b, s, byte(i), question((i+1)*7919%len(m.Values)))
		inputs[i] = r.Input(keys, 0, 0)
		checks[i] = func() { m.Compare(b, r, [][][]byte{{outputs[i]}}) }
	}
	round := func() {
		var wg sync.WaitGroup
		for i, input := range inputs {
			wg.Go(func() { outputs[i], _ = s[0].Open().Call(context.Background(), input) })
		}
		wg.Wait()
	}
	round()
	for b.Loop() {
		round()
	}
	for _, check := range checks {
		check()
	}
	b.ReportMetric(b.Elapsed().Seconds()*1000/float64(b.N*clients), "ms/query")
	b.ReportMetric(float64(len(inputs[0])+len(outputs[0])), "bytes/query")
}

func BenchmarkQuery(b *testing.B) {
	eachKind(b, func(b *testing.B, m *pirtest.Model, file []byte, question func(int) string) {
		s := load(b, file, 1)
		defer s.close()
		for _, clients := range []int{1, 8} {
			b.Run(fmt.Sprint("waiting=", clients), func(b *testing.B) {
				simdtest.Each(b, func(b *testing.B) { benchQueries(b, s, m, question, clients) })
			})
		}
	})
}

func BenchmarkGrowth(b *testing.B) {
	for _, count := range []int{1 << 16, 104858, 1 << 20, 1 << 23} {
		b.Run(fmt.Sprint("records=", count), func(b *testing.B) {
			// A model of every record would take more memory than the server: keep only the last.
			m := &pirtest.Model{
				Header: dataset.Header{Kind: dataset.Indexed, Records: uint64(count), MaxValue: benchSize},
				Values: map[string][]byte{},
			}
			file := make(dataset.Buffer, 0, count*benchSize+1<<20)
			record := make([]byte, benchSize)
			w, err := dataset.NewWriter(&file, m.Header, dataset.Salt{})
			pirtest.Must(b, err)
			for i := range count {
				binary.BigEndian.PutUint64(record, uint64(i))
				if err := w.Add(dataset.Record{Value: record}); err != nil {
					b.Fatal(err)
				}
			}
			_, err = w.Close()
			pirtest.Must(b, err)
			m.Values[pirtest.Index(count-1)] = record
			s := load(b, file, 1)
			defer s.close()
			benchQueries(b, s, m, func(int) string { return pirtest.Index(count - 1) }, 1)
			memory, err := Memory(pirtest.Open(b, file))
			pirtest.Must(b, err)
			b.ReportMetric(float64(memory>>20), "estimated-MiB")
		})
	}
}

func BenchmarkLoad(b *testing.B) {
	eachKind(b, func(b *testing.B, _ *pirtest.Model, file []byte, _ func(int) string) {
		load(b, file, 1).close()
		for b.Loop() {
			load(b, file, 1).close()
		}
	})
}

// BenchmarkDelta changes 1,000 rows, and separately removes enough to need a new layout.
func BenchmarkDelta(b *testing.B) {
	eachKind(b, func(b *testing.B, m *pirtest.Model, file []byte, question func(int) string) {
		s := load(b, file, 1)
		defer s.close()
		count := len(m.Values)
		for name, edit := range map[string]func(next *pirtest.Model){
			"patch": func(next *pirtest.Model) {
				for i := range 1000 {
					next.Values[question(i*1009)] = m.Values[question(i)]
				}
			},
			"rebuild": func(next *pirtest.Model) {
				for i := range 40000 {
					delete(next.Values, question(count-1-i))
				}
			},
		} {
			b.Run(name, func(b *testing.B) {
				next := m.Under(dataset.Fold)
				edit(next)
				delta := pirtest.Diff(b, file, next.Encode(b))
				for b.Loop() {
					v := update(b, s[0], delta)
					b.StopTimer()
					pirtest.Check(b, shards{v}, next, 0, question(1009))
					_ = v.Close()
					b.StartTimer()
				}
			})
		}
	})
}
