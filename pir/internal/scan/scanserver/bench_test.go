//go:build unix

package scanserver

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"sync"
	"testing"

	"github.com/argos/argos/enclave"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/test/simdtest"
	"github.com/argos/argos/pir/internal/fold/foldserver"
	"github.com/argos/argos/pir/internal/pirtest"
	"github.com/argos/argos/pir/internal/scan/readtest"
)

// Each benchmark reports its CPU time in plain reads of the data. Every answer is checked, outside the
// timing.

const benchSize = 128

// A bench is a dataset of 128-byte values, of which the model keeps the first few.
type bench struct {
	*pirtest.Model
	count     int
	yardstick readtest.Yardstick
}

func eachBench(b *testing.B, counts []int, f func(*testing.B, bench)) {
	for _, count := range counts {
		for _, m := range []*pirtest.Model{pirtest.Indexed(0, benchSize, nil), pirtest.Keyed(0, nil)} {
			b.Run(fmt.Sprintf("%v/MiB=%d", m.Header.Kind, count*benchSize>>20), func(b *testing.B) {
				f(b, bench{Model: m, count: count, yardstick: readtest.New(b, count*benchSize)})
			})
		}
	}
}

// encode gives the first records the values of an edition.
func (c bench) encode(b *testing.B, scheme dataset.Scheme, edition byte) []byte {
	const edited = 1000
	blank := dataset.AppendCell(nil, make([]byte, benchSize-1))
	records := make([]dataset.Record, c.count)
	for i := range records {
		records[i] = dataset.Record{Key: []byte(pirtest.Key(i)), Value: blank}
		if i < edited {
			records[i].Value = append(slices.Clone(blank[:benchSize-9]), edition)
			records[i].Value = binary.BigEndian.AppendUint64(records[i].Value, uint64(i))
			c.Values[c.Question(i)] = records[i].Value
		}
	}
	h := c.Header
	h.Scheme = scheme
	file, err := dataset.Encode(h, dataset.Salt{}, records)
	pirtest.Must(b, err)
	return file
}

// queries times rounds in which some clients each make one lookup at the same moment.
func (c bench) queries(b *testing.B, v *version, clients int) {
	inputs, outputs := make([][]byte, clients), make([][]byte, clients)
	checks := make([]func(), clients)
	for i := range inputs {
		r, keys := pirtest.Prepare(b, []*version{v}, byte(i), c.Question(i))
		inputs[i] = r.Input(keys, 0, 0)
		checks[i] = func() { c.Compare(b, r, [][][]byte{{outputs[i]}}) }
	}
	c.yardstick.Loop(b, func() {
		var wg sync.WaitGroup
		for i, input := range inputs {
			wg.Go(func() { outputs[i], _ = v.Open().Call(b.Context(), input) })
		}
		wg.Wait()
	})
	for _, check := range checks {
		check()
	}
	b.ReportMetric(float64(len(inputs[0])+len(outputs[0])), "bytes/query")
	b.ReportMetric(float64(v.layout.Memory())/float64(c.count*benchSize), "tables/data")
}

func BenchmarkQuery(b *testing.B) {
	eachBench(b, []int{1 << 20, 1 << 23}, func(b *testing.B, c bench) {
		v := load(b, c.encode(b, dataset.Scan, 0))
		for _, clients := range []int{1, 4} {
			b.Run(fmt.Sprint("waiting=", clients), func(b *testing.B) {
				simdtest.Each(b, func(b *testing.B) { c.queries(b, v, clients) })
			})
		}
	})
}

// BenchmarkLoad includes the commitment, and has the other scheme beside it.
func BenchmarkLoad(b *testing.B) {
	loaders := []func(*dataset.Reader) (enclave.Version, error){dataset.Fold: foldserver.Load, dataset.Scan: Load}
	eachBench(b, []int{1 << 20}, func(b *testing.B, c bench) {
		for scheme, load := range loaders {
			b.Run(dataset.Scheme(scheme).String(), func(b *testing.B) {
				file := c.encode(b, dataset.Scheme(scheme), 0)
				simdtest.Each(b, func(b *testing.B) {
					c.yardstick.Loop(b, func() {
						v, err := load(pirtest.Open(b, file))
						pirtest.Must(b, err)
						pirtest.Must(b, v.(io.Closer).Close())
					})
				})
			})
		}
	})
}

// BenchmarkDelta changes the first 1,000 records.
func BenchmarkDelta(b *testing.B) {
	eachBench(b, []int{1 << 20}, func(b *testing.B, c bench) {
		file := c.encode(b, dataset.Scan, 0)
		v := load(b, file)
		delta := pirtest.Diff(b, file, c.encode(b, dataset.Scan, 1))
		c.yardstick.Loop(b, func() {
			next, err := v.Update(bytes.NewReader(delta))
			pirtest.Must(b, err)
			pirtest.Must(b, next.(io.Closer).Close())
		})
		check(b, update(b, v, delta), c.Model, c.Question(0))
	})
}

// BenchmarkClient makes one lookup and decrypts its reply.
func BenchmarkClient(b *testing.B) {
	eachBench(b, []int{1 << 20}, func(b *testing.B, c bench) {
		v := load(b, c.encode(b, dataset.Scan, 0))
		r, keys := pirtest.Prepare(b, []*version{v}, 0, c.Question(0))
		output, err := v.Open().Call(b.Context(), r.Input(keys, 0, 0))
		pirtest.Must(b, err)
		c.yardstick.Loop(b, func() {
			r.Input(keys, 0, 0)
			c.Compare(b, r, [][][]byte{{output}})
		})
	})
}
