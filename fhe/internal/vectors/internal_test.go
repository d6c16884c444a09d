package vectors

import (
	"bytes"
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/argos/argos/enclave"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/lattice"
	"github.com/argos/argos/transcript"
)

// layouts has the extremes of every dimension and count.
func layouts() (all []Layout) {
	for _, dimension := range []int{1, 2, 3, 100, 256, 384, 1023, 1024, 1025, 2048, 2049, 4096, MaxDimension} {
		for count := 1; count <= maxCount; count *= 2 {
			if d := (Description{Count: count, Dimension: dimension, Metric: Dot}); d.Check() == nil {
				all = append(all, d.Layout(0, 1))
			}
		}
	}
	return all
}

// This takes every error and every rounding at its largest, with the worst sign.
func TestNoDataCanOverflow(t *testing.T) {
	for _, l := range layouts() {
		vector, query := VectorScale+l.rounding()+1, queryScale+l.rounding()+1
		encryption := lattice.MaxError * float64(l.PerBlock()) * math.Sqrt(float64(l.Dimension)) * vector
		const rounding = N*(modulus/(2<<maskBits)+2) + modulus/(2<<bodyBits) + 2
		if vector*query+encryption+rounding >= modulus/2 {
			t.Errorf("%+v can overflow", l)
		}
	}
}

func TestEveryLayoutKeepsTheLimits(t *testing.T) {
	for _, l := range layouts() {
		input, output := callHeaderSize+l.Batch()*l.QuerySize(), l.Batch()*l.ReplySize(l.Part(0))
		if max(input, output) > enclave.MaxMessage {
			t.Errorf("%+v: a call has %d and %d bytes", l, input, output)
		}
		if bound := l.ErrorBound(); bound > 4e-5 {
			t.Errorf("%+v: the error bound is %g", l, bound)
		}
		s := &Search{shards: []Layout{l}}
		s.question.Queries = make([][]float64, s.mostQueries())
		if _, down := l.Traffic(); len(s.steps(l)) > transcript.MaxCalls || down*s.mostQueries() > maxReplies {
			t.Errorf("%+v: %d queries are too many", l, s.mostQueries())
		}
	}
}

func TestRankingSorts(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		scores := make([]float32, 1+random.IntN(70))
		top := 1 + random.IntN(len(scores))
		r := newRanking(top)
		var want []int
		for i := range scores {
			scores[i] = float32(random.IntN(9)-4) * float32(random.IntN(3)-1) // with ties, and both zeros
			r.add(i, scores[i])
			want = append(want, i)
		}
		slices.SortStableFunc(want, func(a, b int) int { return cmp.Compare(scores[b], scores[a]) })
		for k, e := range r.finish()[:top] {
			if e.index() != want[k] || e.score() != scores[want[k]] {
				t.Fatalf("place %d of %v has index %d and score %g", k, scores, e.index(), e.score())
			}
		}
	}
}

func TestNoTwoQueriesShareASecret(t *testing.T) {
	seen := map[uint64]bool{}
	for seed := range byte(2) {
		q := Question{Queries: [][]float64{{1}, {1}}, Top: 1, Metric: Dot, Seed: lattice.Seed{seed}}
		s, err := NewSearch(Description{Count: 2, Dimension: 1}, 2, q)
		if err != nil {
			t.Fatal(err)
		}
		for i := range 4 {
			secret, _ := s.secret(i/2, i%2)
			seen[secret[0]] = true
		}
	}
	if len(seen) != 8 {
		t.Errorf("eight queries have %d secrets", len(seen))
	}
}

func FuzzQuestion(f *testing.F) {
	f.Add(Question{Queries: [][]float64{{1, -2}, {0, 0}}, Top: 3, Metric: Cosine}.Marshal())
	f.Add(Question{Queries: [][]float64{{1, math.NaN()}}, Top: 3, Metric: Dot}.Marshal())
	f.Fuzz(func(t *testing.T, data []byte) {
		q, err := ParseQuestion(data, 2)
		if err != nil {
			return
		}
		if !bytes.Equal(q.Marshal(), data) || CheckRange(slices.Concat(q.Queries...)) != nil {
			t.Errorf("%x gave %+v", data, q)
		}
	})
}

func FuzzDescribe(f *testing.F) {
	h := Description{Count: 5, Dimension: 2, Columns: []string{"x", "y"}, Metric: Cosine}.Header()
	h.Bytes = 40
	f.Add(h.Marshal())
	f.Fuzz(func(t *testing.T, data []byte) {
		h, err := dataset.ParseHeader(data, nil)
		if err != nil {
			return
		}
		d, err := Describe(h)
		if err != nil {
			return
		}
		again := d.Header()
		again.Bytes = h.Bytes
		if !bytes.Equal(again.Marshal(), data) || d.Layout(0, 1).Width < 1 {
			t.Errorf("%x gave %+v", data, d)
		}
	})
}
