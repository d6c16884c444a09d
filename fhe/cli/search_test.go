package cli_test

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/argos/argos/internal/serve/cheat"
	"github.com/argos/argos/internal/test/testenv"
)

// writeArray saves doubles as a .npy file of the given shape.
func writeArray(t *testing.T, shape string, rows ...[]float64) string {
	header := "{'descr': '<f8', 'fortran_order': False, 'shape': (" + shape + "), }\n"
	file := append(binary.LittleEndian.AppendUint16([]byte("\x93NUMPY\x01\x00"), uint16(len(header))), header...)
	return write(t, string(must(binary.Append(file, binary.LittleEndian, slices.Concat(rows...)))))
}

func buildDataset(t *testing.T, kind, source string, flags ...string) string {
	args := append([]string{"dataset", "build", kind, source, "-o", source + ".argos"}, flags...)
	testenv.Run(t, nil, args...).Must(t)
	return source + ".argos"
}

func unitVectors(count, dimension int) [][]float64 {
	random := rand.New(rand.NewPCG(1, 1))
	all := make([][]float64, count)
	for i := range all {
		for range dimension {
			all[i] = append(all[i], random.NormFloat64())
		}
		floats.Scale(1/floats.Norm(all[i], 2), all[i])
	}
	return all
}

type printedHit struct {
	Index int
	Score float64
}

// checkTopTen compares what a search printed with a plain ranking.
func checkTopTen(t *testing.T, printed string, all, queries [][]float64) {
	var lists [][]printedHit
	if err := json.Unmarshal([]byte(printed), &lists); err != nil || len(lists) != len(queries) {
		t.Fatalf("%v: %s", err, printed)
	}
	for i, hits := range lists {
		var scores []float64
		for _, vector := range all {
			scores = append(scores, floats.Dot(queries[i], vector))
		}
		sorted := slices.Sorted(slices.Values(scores))
		slices.Reverse(sorted)
		matches := func(hit printedHit, want float64) bool {
			return math.Abs(hit.Score-want) < 1e-5 && math.Abs(scores[hit.Index]-want) < 2e-5
		}
		if !slices.EqualFunc(hits, sorted[:10], matches) {
			t.Errorf("query %d: got %v, want the scores %v", i, hits, sorted[:10])
		}
	}
}

func TestSearchOfArrays(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	all := unitVectors(1003, 384)
	queries, all := all[:3], all[3:]
	s := testenv.Start(t, testenv.Options{Datasets: map[string]string{
		"papers": buildDataset(t, "vectors", writeArray(t, "1000, 384", all...)),
		"texts":  buildDataset(t, "pir", write(t, strings.Repeat("text", 1000)), "--record-size", "4"),
	}})
	search := func(s *testenv.Server, input string, flags ...string) testenv.Outcome {
		return s.Argos(append([]string{"fhe", "search", "papers", "--input", input, "--json"}, flags...)...)
	}
	checkTopTen(t, search(s, writeArray(t, "3, 384", queries...)).Must(t), all, queries)
	single := writeArray(t, "384,", queries[0])
	checkTopTen(t, search(s, single).Must(t), all, queries[:1])

	// A perfect match, a poor one and none look alike.
	seen := map[string]bool{}
	for _, query := range [][]float64{all[999], queries[0], make([]float64, 384)} {
		watched, sizes := watchCalls(s)
		search(watched, writeArray(t, "384,", query), "--top", "4", "--documents", "texts", "--fresh-keys").Must(t)
		seen[sizes()] = true
	}
	if len(seen) != 1 {
		t.Errorf("the server saw %v", seen)
	}

	// No lookup follows a failed check.
	watched, sizes := watchCalls(s.Dishonest(cheat.FlipOutput))
	if o := search(watched, single, "--documents", "texts"); o.Status != 3 || o.Stdout != "" {
		t.Errorf("with a changed reply: %+v", o)
	}
	if strings.Count(sizes(), ";") != 1 {
		t.Errorf("with a changed reply, the server saw %s", sizes())
	}
}

// watchCalls returns the same server, and a function that lists the sizes of its calls so far.
func watchCalls(s *testenv.Server) (*testenv.Server, func() string) {
	var mu sync.Mutex
	var sizes string
	watched := s.Dishonest(func(r cheat.Request, honest func(cheat.Request) cheat.Response) cheat.Response {
		response := honest(r)
		mu.Lock()
		defer mu.Unlock()
		if r.IsCall() {
			_, output := response.Parts()
			sizes += fmt.Sprint(len(r.Body), len(output), ";")
		}
		return response
	})
	return watched, func() string {
		mu.Lock()
		defer mu.Unlock()
		return sizes
	}
}

func TestArraysThatAreRefused(t *testing.T) {
	t.Parallel()
	for want, source := range map[string]string{
		"the row at index 1 has a value that is not a number": writeArray(t, "2, 1", []float64{1, math.NaN()}),
		"the row at index 0 has an infinite value":            writeArray(t, "2,", []float64{1, math.Inf(1)}),
		"beyond ±1e30":       writeArray(t, "1,", []float64{1e300}),
		"the limit is 16384": writeArray(t, "1, 1000000000000"),
		"cut short":          writeArray(t, "3, 2", []float64{1, 2}),
		"Python objects":     testenv.Root(t) + "/internal/data/npy/testdata/objects.npy",
	} {
		for _, args := range [][]string{
			{"dataset", "build", "vectors", source, "-o", t.TempDir() + "/out.argos"},
			{"fhe", "search", "papers", "--input", source},
		} {
			if o := testenv.Run(t, nil, args...); o.Status != 2 || !strings.Contains(o.Stderr, want) {
				t.Errorf("argos %s: %+v, want %s", args, o, want)
			}
		}
	}
}
