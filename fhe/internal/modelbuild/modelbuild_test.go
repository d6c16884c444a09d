package modelbuild

import (
	"bytes"
	"cmp"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/argos/argos/fhe/internal/model"
	"github.com/argos/argos/fhe/internal/model/modeltest"
	"github.com/argos/argos/fhe/internal/onnx"
)

func load(name string) (*onnx.Model, *Sample) {
	stem := filepath.Join(exported, name)
	m := must(onnx.Read(open(stem + ".onnx")))
	return m, must(ReadSample(m, open(stem+".input.csv"), name, SampleOptions{}))
}

func TestRangesAreWidenedAndRounded(t *testing.T) {
	t.Parallel()
	for seen, want := range map[model.Range]model.Range{
		{Low: 0, High: 16}:              {Low: 0, High: 20},
		{Low: 0, High: 255}:             {Low: 0, High: 320},
		{Low: 0.0512, High: 0.1634}:     {Low: 0.02, High: 0.2},
		{Low: -7.31, High: -1.07}:       {Low: -9, High: 1},
		{Low: 1e9 + 17, High: 1e9 + 83}: {Low: 1e9, High: 1e9 + 100},
		{Low: 0, High: 0}:               {Low: 0, High: 1},
		{Low: 37, High: 37}:             {Low: 27, High: 47},
	} {
		if got := widen(seen, 0.25); got != want {
			t.Errorf("%v becomes %v, want %v", seen, got, want)
		}
	}
}

// A value on a cut point, or the next double, must go where the graph's float32 test sends it.
func TestTreesAreExactAtTheirCutPoints(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"forest", "boosted", "xgboost"} {
		m, sample := load(name)
		plan := must(Compile(m, sample)).Plan
		var rows [][]float64
		for i, input := range plan.Inputs {
			for _, cut := range input.Cuts {
				above := math.Nextafter(cut.Threshold, math.Inf(1))
				for _, x := range []float64{cut.Threshold, above, math.NaN(), 1e18} {
					for _, row := range sample.Rows {
						rows = append(rows, slices.Replace(slices.Clone(row), i, i+1, x))
					}
				}
			}
		}
		for i, got := range scoresOf(plan, rows) {
			if want := m.Scores(rows[i]); distance(got, want) > 1e-9 {
				t.Fatalf("%s: %v scores %v, want %v", name, rows[i], got, want)
			}
		}
	}
}

func TestTheErrorBoundHoldsAtTheCornersOfTheRanges(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"logistic", "torch", "sigmoid", "tanh2"} {
		m, sample := load(name)
		plan := must(Compile(m, sample)).Plan
		rows := make([][]float64, 1<<len(plan.Inputs))
		for corner := range rows {
			for i, input := range plan.Inputs {
				rows[corner] = append(rows[corner], []float64{input.Range.Low, input.Range.High}[corner>>i&1])
			}
		}
		for i, got := range scoresOf(plan, rows) {
			if gap := distance(got, m.Scores(rows[i])); gap > plan.MaxError {
				t.Errorf("%s: %v is off by %g, and the bound is %g", name, rows[i], gap, plan.MaxError)
			}
		}
	}
}

func TestOneChangedWeightGivesAnotherPlan(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"logistic", "tanh2", "xgboost"} {
		m, sample := load(name)
		plan := must(Compile(m, sample)).Plan
		m.Layers[0].Weights[0][0] *= 1 + 1e-7
		if bytes.Equal(modeltest.File(t, must(Recompile(m, &plan.Spec))), modeltest.File(t, plan)) {
			t.Errorf("%s: the change does not show", name)
		}
	}
}

// Probabilities near 0 and 1 are right at almost any degree.
func TestConfidentRowsDoNotLowerTheDegree(t *testing.T) {
	t.Parallel()
	m, sample := load("torch")
	confidence := func(row []float64) float64 { return slices.Max(m.Predict(row).Probabilities) }
	slices.SortFunc(sample.Rows, func(a, b []float64) int { return cmp.Compare(confidence(b), confidence(a)) })
	sample.Rows = sample.Rows[:2]
	if degree := must(Compile(m, sample)).Plan.Hidden[0].Degree; degree < cheapDegree {
		t.Errorf("got degree %d", degree)
	}
}

func TestAPlanOfAnyOtherDegreeIsNotTheModels(t *testing.T) {
	t.Parallel()
	m, sample := load("torch")
	crude := must(lower(m, sample.Inputs, []int{1}))
	if _, err := Recompile(m, &crude.Spec); err == nil || !strings.Contains(err.Error(), "no build chooses") {
		t.Errorf("got %v", err)
	}
}

func TestAPoorFitIsReported(t *testing.T) {
	t.Parallel()
	m, sample := load("torch")
	sample.Inputs[0].Range = model.Range{Low: -1e5, High: 1e5}
	if a := must(Compile(m, sample)).Agreement; a.Close || a.WorstError < 0.1 {
		t.Errorf("got %+v", a)
	}
}

func TestTooManyLeavesAreRefused(t *testing.T) {
	t.Parallel()
	m, sample := load("boosted")
	m.Trees = slices.Repeat(m.Trees, 1000)
	if _, err := Compile(m, sample); err == nil || !strings.Contains(err.Error(), "20000 leaves") {
		t.Errorf("got %v", err)
	}
}

// Whatever the reader accepts must compile to a plan that can be written, or be refused.
func FuzzLower(f *testing.F) {
	for _, path := range must(filepath.Glob(filepath.Join(exported, "*.onnx"))) {
		f.Add(must(io.ReadAll(open(path))))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := onnx.Read(bytes.NewReader(data))
		if err != nil {
			return
		}
		inputs := modeltest.Linear(len(m.Inputs), 1).Inputs
		if plan, err := lower(m, inputs, []int{3, 3}[:len(m.Layers)-1]); err == nil {
			modeltest.File(t, plan)
		}
	})
}
