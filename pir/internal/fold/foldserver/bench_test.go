package foldserver

import (
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"sync"
	"testing"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/test/simdtest"
)

// Run these with GOMAXPROCS=1 for one thread. Every answer is checked, outside the timing.

const benchSize = 128

func benchModel(keyed bool, count int) (m *model, question func(int) string) {
	if keyed {
		return keyedModel(count, func(int) int { return benchSize - 1 }), key
	}
	return indexedModel(count, benchSize, randomBytes(1, count*benchSize)), index
}

func eachKind(b *testing.B, f func(b *testing.B, m *model, file []byte, question func(int) string)) {
	for _, kind := range []string{"index", "keyword"} {
		b.Run(kind, func(b *testing.B) {
			m, question := benchModel(kind == "keyword", 1<<20)
			f(b, m, m.encode(b), question)
		})
	}
}

// benchQueries times rounds in which some clients each make one lookup at the same moment.
func benchQueries(b *testing.B, s shards, m *model, question func(int) string, clients int) {
	inputs, outputs := make([][]byte, clients), make([][]byte, clients)
	checks := make([]func(), clients)
	for i := range inputs {
		r, keys := s.prepare(b, byte(i), question((i+1)*7919%len(m.values)))
		inputs[i] = r.Input(keys, 0, 0)
		checks[i] = func() { m.compare(b, r, [][][]byte{{outputs[i]}}) }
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
	eachKind(b, func(b *testing.B, m *model, file []byte, question func(int) string) {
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
			m := &model{
				header: dataset.Header{Kind: dataset.Indexed, Records: uint64(count), MaxValue: benchSize},
				values: map[string][]byte{},
			}
			file := make(dataset.Buffer, 0, count*benchSize+1<<20)
			record := make([]byte, benchSize)
			w, err := dataset.NewWriter(&file, m.header, dataset.Salt{})
			must(b, err)
			for i := range count {
				binary.BigEndian.PutUint64(record, uint64(i))
				if err := w.Add(dataset.Record{Value: record}); err != nil {
					b.Fatal(err)
				}
			}
			_, err = w.Close()
			must(b, err)
			m.values[index(count-1)] = record
			s := load(b, file, 1)
			defer s.close()
			benchQueries(b, s, m, func(int) string { return index(count - 1) }, 1)
			memory, err := Memory(open(b, file))
			must(b, err)
			b.ReportMetric(float64(memory>>20), "estimated-MiB")
		})
	}
}

func BenchmarkLoad(b *testing.B) {
	eachKind(b, func(b *testing.B, _ *model, file []byte, _ func(int) string) {
		load(b, file, 1).close()
		for b.Loop() {
			load(b, file, 1).close()
		}
	})
}

// BenchmarkDelta changes 1,000 rows, and separately removes enough to need a new layout.
func BenchmarkDelta(b *testing.B) {
	eachKind(b, func(b *testing.B, m *model, file []byte, question func(int) string) {
		s := load(b, file, 1)
		defer s.close()
		count := len(m.values)
		for name, edit := range map[string]func(next *model){
			"patch": func(next *model) {
				for i := range 1000 {
					next.values[question(i*1009)] = m.values[question(i)]
				}
			},
			"rebuild": func(next *model) {
				for i := range 40000 {
					delete(next.values, question(count-1-i))
				}
			},
		} {
			b.Run(name, func(b *testing.B) {
				next := &model{m.header, maps.Clone(m.values)}
				edit(next)
				delta := diff(b, file, next.encode(b))
				for b.Loop() {
					v := update(b, s[0], delta)
					b.StopTimer()
					shards{v}.check(b, next, 0, question(1009))
					_ = v.Close()
					b.StartTimer()
				}
			})
		}
	})
}
