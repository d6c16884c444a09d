package fhe

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/argos/argos/client"
	"github.com/argos/argos/fhe/internal/inference"
	"github.com/argos/argos/fhe/internal/model"
	"github.com/argos/argos/fhe/internal/model/modeltest"
	"github.com/argos/argos/internal/attest/evidence"
	"github.com/argos/argos/internal/serve/cheat"
	"github.com/argos/argos/internal/test/testenv"
	"github.com/argos/argos/verifier"
)

// A modelServer serves each of its plans under its name.
type modelServer struct {
	*testenv.Server
	plans map[string]*model.Plan
}

func startModels(t *testing.T) modelServer {
	plans := map[string]*model.Plan{
		"linear":  modeltest.Linear(30, 3),
		"scarce":  modeltest.Linear(2, 1),
		"changed": modeltest.Linear(30, 3),
		"trees":   modeltest.Forest(2, 2, 1),
		"noisy":   modeltest.Forest(2, 2, 1),
	}
	plans["changed"].Layers[0].Weights[1][7] *= 0.999
	files := map[string]string{}
	for name, plan := range plans {
		plan.Deviation = must(inference.Deviation(plan))
		if name == "noisy" {
			plan.Deviation = 3e-7 // so that a key serves two rows
		}
		files[name] = filepath.Join(t.TempDir(), name)
		if err := os.WriteFile(files[name], modeltest.File(t, plan), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	s := testenv.Start(t, testenv.Options{Datasets: files, Args: []string{"--model-quota", "20000"}})
	s.Pin("changed", testenv.Commitment(t, files["linear"]))
	return modelServer{s, plans}
}

func (s modelServer) rows(name string, count int) Rows {
	rows := Rows{Values: modeltest.Rows(s.plans[name], count)}
	for _, input := range s.plans[name].Inputs {
		rows.Names = append(rows.Names, input.Name)
	}
	return rows
}

// check requires the answers that the plan gives in the clear.
func (s modelServer) check(t *testing.T, name string, rows Rows, result *Predictions, tolerance float64) {
	t.Helper()
	plan := s.plans[name]
	if len(result.Rows) != len(rows.Values) {
		t.Fatalf("%d answers for %d rows", len(result.Rows), len(rows.Values))
	}
	near := func(x, y float64) bool { return math.Abs(x-y) <= tolerance }
	for k, got := range result.Rows {
		features, _ := plan.Features(rows.Values[k])
		want := plan.Predict(plan.Unscale(plan.Run(features)))
		if got.Label.String() != want.Label.Text || !slices.EqualFunc(got.Probabilities, want.Probabilities, near) {
			t.Fatalf("row %d gives %v, want %v", k+1, got, want)
		}
	}
}

// watch returns a client, and a function that gives the calls that it has made since the last time.
func (s modelServer) watch() (*client.Client, func() []string) {
	var mu sync.Mutex
	var calls []string
	c := s.Dishonest(func(r cheat.Request, honest func(cheat.Request) cheat.Response) cheat.Response {
		answer := honest(r)
		mu.Lock()
		defer mu.Unlock()
		if r.URL.Query().Has("upload") {
			calls = append(calls, "upload")
		} else if _, output := answer.Parts(); r.IsCall() && len(output) > 0 {
			calls = append(calls, fmt.Sprint(len(r.Body), " for ", len(output)))
		}
		return answer
	}).Client()
	return c, func() []string {
		mu.Lock()
		defer mu.Unlock()
		made := calls
		calls = nil
		return made
	}
}

func TestPredict(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	s := startModels(t)
	for _, c := range []struct {
		name string
		test func(*testing.T, modelServer)
	}{
		{"many rows take several calls under one receipt", testManyPredictions},
		{"the server does not see a value outside its range", testOutsideRows},
		{"keys go up once, and again when they are worn out", testModelKeys},
		{"the results of a kept key are flooded", testFlooding},
		{"one changed weight fails verification", testChangedWeight},
		{"a changed reply is not decrypted", testChangedPrediction},
		{"rows are rationed", testRowQuota},
		{"mistakes are no failed checks", testPredictionMistakes},
		{"evidence shows only the rows that were sent", testPredictionEvidence},
	} {
		t.Run(c.name, func(t *testing.T) { c.test(t, s) })
	}
}

func testManyPredictions(t *testing.T, s modelServer) {
	rows := s.rows("linear", 10000)
	result := must(Predict(t.Context(), s.Client(), "linear", rows))
	s.check(t, "linear", rows, result, 1e-6)
	if len(result.Receipt.Calls) != 2 || len(result.Labels) != 3 {
		t.Errorf("%d calls, and the labels %v", len(result.Receipt.Calls), result.Labels)
	}
}

func testOutsideRows(t *testing.T, s modelServer) {
	c, calls := s.watch()
	rows := s.rows("linear", 3)
	must(Predict(t.Context(), c, "linear", rows))
	usual := calls()

	for _, value := range []float64{-1e9, math.Inf(1), math.NaN()} {
		rows.Values[1][4] = value
		_, err := Predict(t.Context(), c, "linear", rows)
		if outside, ok := errors.AsType[*RangeError](err); !ok || outside.Row != 1 || outside.Input != "x4" {
			t.Errorf("%v gives %v", value, err)
		}
		if made := calls(); !slices.Equal(made, usual) {
			t.Errorf("%v gives the calls %q, and usually they are %q", value, made, usual)
		}
	}
	if _, err := Predict(t.Context(), c, "linear", rows, Clip()); !errors.As(err, new(*RangeError)) {
		t.Errorf("a missing value was filled in: %v", err)
	}

	rows.Values[1][4] = 7
	result := must(Predict(t.Context(), c, "linear", rows, Clip()))
	rows.Values[1][4] = 1
	s.check(t, "linear", rows, result, 1e-6)
	if want := []RangeError{{Row: 1, Input: "x4", Value: 7, Low: -1, High: 1}}; !slices.Equal(result.Clipped, want) {
		t.Errorf("clipped %v", result.Clipped)
	}
}

func testModelKeys(t *testing.T, s modelServer) {
	for name, want := range map[string][]bool{"trees": {true, false, false}, "noisy": {true, false, true}} {
		c, calls := s.watch()
		rows := s.rows(name, 1)
		rows.Values[0][0] = math.NaN()
		for i := range want {
			s.check(t, name, rows, must(Predict(t.Context(), c, name, rows)), 1e-4)
			if uploaded := slices.Contains(calls(), "upload"); uploaded != want[i] {
				t.Errorf("%s, query %d: whether keys went up is %v", name, i+1, uploaded)
			}
		}
	}
}

// The flood is far above the noise of encryption, and so moves some scores across a step of their rounding.
func testFlooding(t *testing.T, s modelServer) {
	rows := s.rows("trees", 1000)
	ask := func(options ...client.Option) []Prediction {
		return must(Predict(t.Context(), s.Client(options...), "trees", rows)).Rows
	}
	unflooded := ask(client.WithFreshKeys())
	moved := func(answers []Prediction) (count int) {
		for i, answer := range answers {
			if answer.Probabilities[0] != unflooded[i].Probabilities[0] {
				count++
			}
		}
		return count
	}
	if kept, fresh := moved(ask()), moved(ask(client.WithFreshKeys())); kept < 20 || fresh > 5 {
		t.Errorf("%d answers moved under a kept key, and %d under a fresh one", kept, fresh)
	}
}

func testChangedWeight(t *testing.T, s modelServer) {
	_, err := Predict(t.Context(), s.Client(), "changed", s.rows("changed", 1))
	if !errors.Is(err, verifier.ErrFailed) {
		t.Errorf("got %v", err)
	}
}

// A row outside the range must not take the place of the failure.
func testChangedPrediction(t *testing.T, s modelServer) {
	rows := s.rows("linear", 1)
	rows.Values[0][0] = 5
	result, err := Predict(t.Context(), s.Dishonest(cheat.FlipOutput).Client(), "linear", rows)
	if result != nil || !errors.Is(err, verifier.ErrFailed) {
		t.Errorf("got %v, %v", result, err)
	}
}

func testRowQuota(t *testing.T, s modelServer) {
	must(Predict(t.Context(), s.Client(), "scarce", s.rows("scarce", 17000)))
	_, err := Predict(t.Context(), s.Client(), "scarce", s.rows("scarce", 1500))
	const want = "counts as 2048 rows, and 1568 are left"
	if !errors.Is(err, client.ErrUnavailable) || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func testPredictionMistakes(t *testing.T, s modelServer) {
	for want, rows := range map[string]Rows{
		`no column "x1"`:             {Names: []string{"x0", "X1"}},
		`two columns are named "x1"`: {Names: []string{"x1", "x0", "x1"}},
		"there are no rows":          {Names: []string{"x1", "x0"}},
		"row 2 has 1 values":         {Names: []string{"x1", "x0"}, Values: [][]float64{{0, 0}, {0}}},
	} {
		_, err := Predict(t.Context(), s.Client(), "trees", rows)
		if err == nil || !strings.Contains(err.Error(), want) || errors.Is(err, verifier.ErrFailed) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	circuit := Circuit{Outputs: []string{"sum(a*table.w)"}, Table: "trees"}
	_, err := Run(t.Context(), s.Client(), circuit, dataOf(repeated("a", 1, 1)))
	if err == nil || !strings.Contains(err.Error(), "of kind model, not table") || errors.Is(err, verifier.ErrFailed) {
		t.Errorf("a circuit on a model: %v", err)
	}
}

func testPredictionEvidence(t *testing.T, s modelServer) {
	r := newRecorder(s.Server)
	rows := Rows{Names: []string{"x1", "x0"}, Values: [][]float64{{0.25, -0.5}, {0.75, 0}, {0.3, 0.3}}}
	result := must(Predict(t.Context(), r.client, "trees", rows))
	saved := evidence.Exchange{
		Statement: r.last.Receipt.Statement, Inputs: r.last.Inputs, Outputs: r.last.Outputs, Secret: r.last.Secret,
	}
	account := must(evidence.Open([]evidence.Exchange{saved}))
	if !strings.HasPrefix(account.Asked, `row 1: "x0" = -0.5, "x1" = 0.25`) ||
		account.Answered != string(must(json.Marshal(result.Rows))) {
		t.Errorf("the account is %+v", account)
	}

	secret := saved.Secret
	lastValue, lastRow := len(secret)-8, len(secret)-16
	for name, forged := range map[string][]byte{
		"a value on the same side of each cut": binary.BigEndian.AppendUint64(
			slices.Clone(secret[:lastValue]), math.Float64bits(0.31)),
		"a row of the padding": slices.Concat(secret, secret[lastRow:]),
		"another key":          slices.Concat(secret[:1], []byte{secret[1] + 1}, secret[2:]),
		"another version":      slices.Concat([]byte{2}, secret[1:]),
		"half a row":           secret[:lastValue],
		"no rows":              secret[:predictionHeader],
		"nothing":              nil,
	} {
		saved.Secret = forged
		if _, err := evidence.Open([]evidence.Exchange{saved}); err == nil {
			t.Errorf("%s was accepted", name)
		}
	}
}

func TestPredictionsInJSON(t *testing.T) {
	text, number := &Label{model.Label{Type: model.Text, Text: "1"}}, &Label{model.IntegerLabel(1)}
	got := must(json.Marshal([]Prediction{
		{Label: number, Probabilities: []float64{0, 1}},
		{Label: text, Values: []float64{-2, 2}},
		{Values: []float64{0}},
		{Values: []float64{1, 2.5}},
	}))
	const want = `[{"label":1,"probabilities":[0,1]},{"label":"1","scores":[-2,2]},{"value":0},{"values":[1,2.5]}]`
	if string(got) != want {
		t.Errorf("got %s", got)
	}
}
