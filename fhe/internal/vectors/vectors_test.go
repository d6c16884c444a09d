package vectors_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/argos/argos/enclave"
	"github.com/argos/argos/fhe/internal/vectors"
	"github.com/argos/argos/fhe/internal/vectors/vectorserver"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/test/simdtest"
	"github.com/argos/argos/internal/test/testenv"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// random returns vectors that 32-bit floats hold exactly.
func random(seed uint64, count, dimension int) [][]float64 {
	source := rand.New(rand.NewPCG(seed, 0))
	all := make([][]float64, count)
	for i := range all {
		all[i] = make([]float64, dimension)
		for j := range all[i] {
			all[i][j] = float64(float32(source.NormFloat64()))
		}
	}
	return all
}

func describe(all [][]float64) vectors.Description {
	return vectors.Description{Count: len(all), Dimension: len(all[0]), Metric: vectors.Dot}
}

func encode(all [][]float64) []byte {
	records := make([]dataset.Record, len(all))
	for i, vector := range all {
		records[i].Value = vectors.AppendRecord(nil, vector)
	}
	return must(dataset.Encode(describe(all).Header(), dataset.Salt{}, records))
}

func split(file []byte, shards int) []dataset.Buffer {
	parts := make([]dataset.Buffer, shards)
	var files []io.WriterAt
	for i := range parts {
		files = append(files, &parts[i])
	}
	must(dataset.Split(bytes.NewReader(file), files))
	return parts
}

func tryLoad(file []byte) (enclave.Version, error) {
	return vectorserver.Load(must(dataset.NewReader(bytes.NewReader(file))))
}

func load(t testing.TB, file []byte) enclave.Version {
	v := must(tryLoad(file))
	t.Cleanup(func() { v.(io.Closer).Close() })
	return v
}

func update(v enclave.Version, old, next []byte) (enclave.Version, error) {
	var delta bytes.Buffer
	err := dataset.Diff(&delta, bytes.NewReader(old), bytes.NewReader(next), int64(len(old)), int64(len(next)))
	if err != nil {
		return nil, err
	}
	return v.(enclave.Updater).Update(&delta)
}

func exchange(t testing.TB, v enclave.Version, s *vectors.Search, shard int) (outputs [][]byte) {
	x := v.Open()
	for call := range s.Calls(shard) {
		output := must(x.Call(t.Context(), call.Input))
		if len(output) != call.ReplySize {
			t.Fatalf("a reply has %d bytes, not %d", len(output), call.ReplySize)
		}
		outputs = append(outputs, output)
	}
	return outputs
}

func exact(metric vectors.Metric, query, vector []float64) float64 {
	dot := floats.Dot(query, vector)
	if metric == vectors.Dot || dot == 0 {
		return dot
	}
	return dot / floats.Norm(query, 2) / floats.Norm(vector, 2)
}

// checkAllScores ranks every vector, and holds each score against its bound.
func checkAllScores(t *testing.T, all, queries [][]float64, metric vectors.Metric, shards int) {
	t.Helper()
	s := must(vectors.NewSearch(describe(all), shards,
		vectors.Question{Queries: queries, Top: len(all), Metric: metric}))
	var outputs [][][]byte
	for shard, file := range split(encode(all), shards) {
		outputs = append(outputs, exchange(t, load(t, file), s, shard))
	}
	for i, hits := range must(s.Decrypt(outputs)) {
		seen := make([]bool, len(all))
		for k, hit := range hits {
			want := exact(metric, queries[i], all[hit.Index])
			if !(math.Abs(hit.Score-want) <= hit.Bound) || seen[hit.Index] || k > 0 && hit.Score > hits[k-1].Score {
				t.Fatalf("query %d, place %d: %+v, and the exact score is %g", i, k, hit, want)
			}
			seen[hit.Index] = true
		}
		if len(hits) != len(all) {
			t.Fatalf("%d hits of %d", len(hits), len(all))
		}
	}
}

func TestScoresAreWithinTheirBounds(t *testing.T) {
	simdtest.Each(t, func(t *testing.T) {
		for _, c := range []struct{ count, dimension, queries, shards int }{
			{1, 1, 1, 1},
			{7, 3, 70, 1}, // several calls
			{1000, 65, 3, 1},
			{40_000, 2, 1, 1}, // several tiles
			{3, vectors.MaxDimension, 1, 1},
			{500, 17, 2, 3},
			{2, 5, 1, 4}, // empty shards
		} {
			all, queries := random(1, c.count, c.dimension), random(2, c.queries, c.dimension)
			checkAllScores(t, all, queries, vectors.Metric(1+c.dimension%2), c.shards)
		}
	})
}

func TestSeveralParts(t *testing.T) {
	testenv.Long(t)
	values := make([]float64, 2048*2048+5)
	for i := range values {
		values[i] = float64(1 - 2*(i%2))
	}
	best := []int{len(values) - 2, 17}
	values[best[0]], values[best[1]] = 3, 2

	d := vectors.Description{Count: len(values), Dimension: 1, Metric: vectors.Dot}
	var file dataset.Buffer
	w := must(dataset.NewWriter(&file, d.Header(), dataset.Salt{}))
	for value := range slices.Chunk(vectors.AppendRecord(nil, values), 4) {
		if err := w.Add(dataset.Record{Value: value}); err != nil {
			t.Fatal(err)
		}
	}
	must(w.Close())

	s := must(vectors.NewSearch(d, 1, vectors.Question{Queries: [][]float64{{1}, {2}}, Top: 2, Metric: vectors.Dot}))
	outputs := exchange(t, load(t, file), s, 0)
	for _, hits := range must(s.Decrypt([][][]byte{outputs})) {
		if len(outputs) != 4 || hits[0].Index != best[0] || hits[1].Index != best[1] {
			t.Errorf("%d calls gave %+v", len(outputs), hits)
		}
	}
}

// The extremes are equal and opposite vectors at both ends of the range, and zero.
func TestExtremeValues(t *testing.T) {
	for _, dimension := range []int{1, 384} {
		var all [][]float64
		for _, x := range []float64{0x1p100, -0x1p100, 0x1p-100, 0, 1} {
			single := make([]float64, dimension)
			single[dimension-1] = x
			all = append(all, single, slices.Repeat([]float64{x}, dimension))
		}
		checkAllScores(t, all, all, vectors.Dot, 1)
		checkAllScores(t, all, all, vectors.Cosine, 1)
	}
}

func TestNoiseStaysWithinItsBound(t *testing.T) {
	for _, shape := range [][2]int{{20_000, 8}, {4096, 384}, {300, 4096}} {
		all := random(3, shape[0], shape[1])
		q := vectors.Question{Queries: all[:1], Top: 1, Metric: vectors.Dot}
		s := must(vectors.NewSearch(describe(all), 1, q))
		noise, deviation, bound := s.Noise(exchange(t, load(t, encode(all)), s, 0)[0], all)

		measured := floats.Norm(noise, 2) / math.Sqrt(float64(len(noise)))
		largest := floats.Norm(noise, math.Inf(1))
		t.Logf("%v: %.2f of the deviation, and %.2f of the bound", shape, measured/deviation, largest/bound)
		// Too little noise would mean that the query has no errors, and so no secrecy.
		if measured > 1.15*deviation || measured < 0.8*deviation || largest > bound {
			t.Errorf("%v: the deviation is %g for %g, and the largest %g for %g",
				shape, measured, deviation, largest, bound)
		}
	}
}

func TestTheEnclaveChecksEveryValue(t *testing.T) {
	good := encode([][]float64{{1, 2}, {3, 4}})
	v := load(t, good)
	for want, x := range map[string]float64{
		"NaN":           math.NaN(),
		"infinite":      math.Inf(-1),
		"beyond ±1e30":  1e31,
		"is not zero":   1e-31,
		"negative zero": math.Copysign(0, -1),
	} {
		records := []dataset.Record{
			{Value: vectors.AppendRecord(nil, []float64{1, 2})},
			{Value: binary.BigEndian.AppendUint32(make([]byte, 4), math.Float32bits(float32(x)))},
		}
		bad := must(dataset.Encode(describe(random(0, 2, 2)).Header(), dataset.Salt{}, records))
		_, loadErr := tryLoad(bad)
		_, updateErr := update(v, good, bad)
		for _, err := range []error{loadErr, updateErr} {
			if !errors.Is(err, dataset.ErrInvalid) || !strings.Contains(err.Error(), want) {
				t.Errorf("%g: %v", x, err)
			}
		}
	}
}

func TestTheEnclaveChecksTheHeader(t *testing.T) {
	for name, c := range map[string]struct {
		details []byte
		size    int
	}{
		"no details":         {nil, 4},
		"another version":    {[]byte{2, 1}, 4},
		"another metric":     {[]byte{1, 3}, 4},
		"part of a value":    {[]byte{1, 1}, 5},
		"too long a vector":  {[]byte{1, 1}, 4*vectors.MaxDimension + 4},
		"details that go on": {[]byte{1, 1, 0}, 4},
	} {
		h := dataset.Header{Kind: dataset.Vectors, Details: c.details}
		file := must(dataset.Encode(h, dataset.Salt{}, []dataset.Record{{Value: make([]byte, c.size)}}))
		if _, err := tryLoad(file); err == nil {
			t.Errorf("a dataset with %s loads", name)
		}
	}
}

// A version that a delta gives must answer with the very bytes of one that is loaded whole.
func TestUpdates(t *testing.T) {
	all := random(4, 40_000, 3)
	changed := slices.Clone(all)
	changed[5], changed[39_990] = all[6], all[7]
	for _, c := range []struct {
		name      string
		old, next [][]float64
		shards    int
	}{
		{"changed", all, changed, 1},
		{"changed in the second shard", all, changed, 2},
		{"longer", all[:33_000], all, 1},
		{"shorter", all, all[:32_768], 1},
		{"another width", all[:3], all[:9000], 1},
	} {
		shard := c.shards - 1
		old, next := split(encode(c.old), c.shards)[shard], split(encode(c.next), c.shards)[shard]
		before := must(tryLoad(old))
		updated := must(update(before, old, next))
		before.(io.Closer).Close() // what the two share must outlive it

		s := must(vectors.NewSearch(describe(c.next), c.shards, vectors.Question{Queries: all[:1], Top: 1}))
		whole := load(t, next)
		same := slices.EqualFunc(exchange(t, updated, s, shard), exchange(t, whole, s, shard), bytes.Equal)
		if !same || updated.Statement().Digest() != whole.Statement().Digest() {
			t.Errorf("%s: the delta gives another version", c.name)
		}
		updated.(io.Closer).Close()
	}
}

func firstInput(all [][]float64) []byte {
	for call := range must(vectors.NewSearch(describe(all), 1, vectors.Question{Queries: all[:1], Top: 1})).Calls(0) {
		return call.Input
	}
	return nil
}

func TestMalformedCalls(t *testing.T) {
	all := random(5, 10, 4)
	v, good := load(t, encode(all)), firstInput(all)
	header, query := good[:3], good[3:]
	for name, input := range map[string][]byte{
		"nothing":         nil,
		"no query":        header,
		"a byte less":     good[:len(good)-1],
		"a byte more":     slices.Concat(good, []byte{0}),
		"another version": slices.Concat([]byte{2, 0, 0}, query),
		"another part":    slices.Concat([]byte{1, 0, 1}, query),
		"too many":        slices.Concat(header, bytes.Repeat(query, 65)),
		"not reduced":     slices.Concat(good[:len(good)-7], bytes.Repeat([]byte{0xff}, 7)),
	} {
		if _, err := v.Open().Call(t.Context(), input); err == nil {
			t.Errorf("%s was answered", name)
		}
	}
}

func TestRepliesOfAnotherSize(t *testing.T) {
	all := random(5, 10, 4)
	s := must(vectors.NewSearch(describe(all), 1, vectors.Question{Queries: all[:1], Top: 1}))
	good := exchange(t, load(t, encode(all)), s, 0)[0]
	for _, outputs := range [][][]byte{{}, {good[1:]}, {slices.Concat(good, []byte{0})}, {good, good}} {
		if _, err := s.Decrypt([][][]byte{outputs}); err == nil {
			t.Errorf("%d replies of a wrong size were decrypted", len(outputs))
		}
	}
}

func TestTheServerSeesOnlyAPaddedCount(t *testing.T) {
	all := random(6, 16, 4)
	size := func(q vectors.Question) (total int) {
		for call := range must(vectors.NewSearch(describe(all), 1, q)).Calls(0) {
			total += len(call.Input) + call.ReplySize
		}
		return total
	}
	for queries, like := range map[int]int{3: 4, 5: 8, 9: 16} {
		got := size(vectors.Question{Queries: all[:queries], Top: 1, Metric: vectors.Dot})
		if want := size(vectors.Question{Queries: all[:like], Top: 16, Metric: vectors.Cosine}); got != want {
			t.Errorf("%d queries take %d bytes, and %d take %d", queries, got, like, want)
		}
	}
}

func FuzzCall(f *testing.F) {
	all := random(5, 10, 4)
	v, l := load(f, encode(all)), describe(all).Layout(0, 1)
	f.Add(firstInput(all))
	f.Fuzz(func(t *testing.T, input []byte) {
		output, err := v.Open().Call(t.Context(), input)
		if want := len(input) / l.QuerySize() * l.ReplySize(0, 1); err == nil && len(output) != want {
			t.Errorf("%d bytes gave %d", len(input), len(output))
		}
	})
}
