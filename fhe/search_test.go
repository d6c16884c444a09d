package fhe

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/argos/argos/fhe/internal/vectors"
	"github.com/argos/argos/internal/attest/evidence"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/serve/cheat"
	"github.com/argos/argos/internal/test/testenv"
	"github.com/argos/argos/verifier"
)

// serveVectors serves them as "points".
func serveVectors(t testing.TB, all [][]float64, columns ...string) *testenv.Server {
	d := vectors.Description{Count: len(all), Dimension: len(all[0]), Columns: columns, Metric: vectors.Dot}
	records := make([]dataset.Record, len(all))
	for i, vector := range all {
		records[i].Value = vectors.AppendRecord(nil, vector)
	}
	path := filepath.Join(t.TempDir(), "points.argos")
	if err := os.WriteFile(path, must(dataset.Encode(d.Header(), dataset.Salt{}, records)), 0o600); err != nil {
		t.Fatal(err)
	}
	return testenv.Start(t, testenv.Options{Datasets: map[string]string{"points": path}})
}

func eastward() SearchRequest { return SearchRequest{Queries: [][]float64{{2, 0}}, Top: 2} }

func TestSearch(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	s := serveVectors(t, [][]float64{{1, 0}, {3, 4}, {-1, 0}}, "X", "y")
	for name, test := range map[string]func(*testing.T, *testenv.Server){
		"hits":                                  testSearchHits,
		"a bad request reaches no server":       testSearchRefusals,
		"no two exchanges send the same bytes":  testSearchIsFresh,
		"a changed reply is not decrypted":      testSearchChangedReply,
		"a padded reply stops the run at once":  testSearchPaddedReply,
		"evidence shows only what was searched": testSearchEvidence,
	} {
		t.Run(name, func(t *testing.T) { test(t, s) })
	}
}

func testSearchHits(t *testing.T, s *testenv.Server) {
	one := func(values ...float64) [][]float64 { return [][]float64{values} }
	for want, request := range map[string]SearchRequest{
		"dot 1:6.000 0:2.000":             eastward(),
		"cosine 0:1.000 1:0.600 2:-1.000": {Queries: one(2, 0), Top: 9, Metric: Cosine},
		"dot 1:11.000":                    {Queries: one(2, 50, 1), Top: 1, Columns: []string{"Y", "other", "x"}},
		"dot 1:10.000":                    {Queries: one(2, 1), Top: 1, Columns: []string{"a", "b"}},

		`the queries have several columns named "x"`: {Queries: one(1, 2, 3), Top: 1, Columns: []string{"x", "X", "y"}},
		"a query has 3 values":                       {Queries: one(1, 2, 3), Top: 1},
	} {
		result, err := Search(t.Context(), s.Client(), "points", request)
		got := fmt.Sprint(err)
		if err == nil {
			got = string(result.Metric)
			for _, hit := range result.Hits[0] {
				got += fmt.Sprintf(" %d:%.3f", hit.Index, hit.Score)
			}
		}
		if !strings.HasPrefix(got, want) || errors.Is(err, verifier.ErrFailed) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func testSearchRefusals(t *testing.T, s *testenv.Server) {
	c := s.Dishonest(func(r cheat.Request, honest func(cheat.Request) cheat.Response) cheat.Response {
		t.Error("the server was asked for", r.URL.Path)
		return honest(r)
	}).Client()
	for want, request := range map[string]SearchRequest{
		"there are 0 queries":    {Top: 1},
		"there are 4097 queries": {Queries: make([][]float64, 4097), Top: 1},
		"at least 1":             {Queries: [][]float64{{1, 2}}},
		"index 1 has 1 values":   {Queries: [][]float64{{1, 2}, {1}}, Top: 1},
		"has 2 values, not 3":    {Queries: [][]float64{{1, 2}}, Top: 1, Columns: []string{"a", "x", "y"}},
		"NaN":                    {Queries: [][]float64{{1, math.NaN()}}, Top: 1},
		"dot or cosine":          {Queries: [][]float64{{1, 2}}, Top: 1, Metric: "euclid"},
	} {
		if _, err := Search(t.Context(), c, "points", request); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func testSearchIsFresh(t *testing.T, s *testenv.Server) {
	r := newRecorder(s)
	must(Search(t.Context(), r.client, "points", eastward()))
	first := r.last
	must(Search(t.Context(), r.client, "points", eastward()))
	if len(first.Inputs) != 1 || slices.Equal(first.Inputs[0], r.last.Inputs[0]) {
		t.Errorf("want one call, with new bytes each time, and got %d", len(first.Inputs))
	}
}

func testSearchChangedReply(t *testing.T, s *testenv.Server) {
	result, err := Search(t.Context(), s.Dishonest(cheat.FlipOutput).Client(), "points", eastward())
	if result != nil || !errors.Is(err, verifier.ErrFailed) {
		t.Errorf("got %v, %v", result, err)
	}
}

func testSearchPaddedReply(t *testing.T, s *testenv.Server) {
	calls := 0
	c := s.Dishonest(func(r cheat.Request, honest func(cheat.Request) cheat.Response) cheat.Response {
		response := honest(r)
		if !r.IsCall() {
			return response
		}
		calls++
		proof, output := response.Parts()
		return response.With(proof, append(slices.Clone(output), 0))
	}).Client()
	_, err := Search(t.Context(), c, "points", SearchRequest{Queries: slices.Repeat(eastward().Queries, 65), Top: 1})
	if !errors.Is(err, verifier.ErrFailed) || calls != 1 {
		t.Errorf("after %d calls: %v", calls, err)
	}
}

func testSearchEvidence(t *testing.T, s *testenv.Server) {
	r := newRecorder(s)
	must(Search(t.Context(), r.client, "points", eastward()))
	x := evidence.Exchange{
		Statement: r.last.Receipt.Statement,
		Inputs:    r.last.Inputs,
		Outputs:   r.last.Outputs,
		Secret:    r.last.Secret,
	}
	account := must(evidence.Open([]evidence.Exchange{x}))
	if !strings.HasPrefix(account.Answered, "query 0: index 1,") {
		t.Errorf("got %+v", account)
	}

	// The first three change nothing that is encrypted.
	for name, change := range map[string]func(*vectors.Question, *evidence.Exchange){
		"length":    func(q *vectors.Question, _ *evidence.Exchange) { q.Queries[0][0] *= 2 },
		"metric":    func(q *vectors.Question, _ *evidence.Exchange) { q.Metric = vectors.Cosine },
		"top":       func(q *vectors.Question, _ *evidence.Exchange) { q.Top = 1 },
		"direction": func(q *vectors.Question, _ *evidence.Exchange) { q.Queries[0][1] = 1 },
		"shard":     func(_ *vectors.Question, x *evidence.Exchange) { x.Statement.Shards = 2 },
		"call":      func(_ *vectors.Question, x *evidence.Exchange) { x.Inputs = slices.Repeat(x.Inputs, 2) },
	} {
		question, changed := must(vectors.ParseQuestion(x.Secret, 2)), x
		change(&question, &changed)
		changed.Secret = question.Marshal()
		if account, err := evidence.Open([]evidence.Exchange{changed}); err == nil {
			t.Errorf("with another %s: %+v", name, account)
		}
	}
}

// BenchmarkSearch is the whole of a verified top 10 of 100,000 vectors of 384 values.
func BenchmarkSearch(b *testing.B) {
	all := make([][]float64, 100_000)
	for i := range all {
		for range 384 {
			all[i] = append(all[i], rand.NormFloat64())
		}
	}
	s := serveVectors(b, all)
	c, request := s.Client(), SearchRequest{Queries: slices.Clone(all[:1]), Top: 10}
	usage := func() (seconds float64, peak uint64) {
		for _, p := range s.Processes() {
			seconds += must(p.Stat()).CPUTime()
			peak += must(p.NewStatus()).VmHWM
		}
		return seconds, peak
	}

	before, _ := usage()
	for b.Loop() {
		if hit := must(Search(b.Context(), c, "points", request)).Hits[0][0]; hit.Index != 0 {
			b.Fatalf("the best hit is %+v", hit)
		}
	}
	after, peak := usage()
	b.ReportMetric((after-before)*1e3/float64(b.N), "server-CPU-ms")
	b.ReportMetric(float64(peak)/(1<<20), "server-peak-MiB")
}
