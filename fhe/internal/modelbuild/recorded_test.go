package modelbuild

import (
	"bytes"
	"encoding/csv"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/argos/argos/fhe/internal/inference"
	"github.com/argos/argos/fhe/internal/model"
	"github.com/argos/argos/fhe/internal/model/modeltest"
	"github.com/argos/argos/fhe/internal/onnx"
	"github.com/argos/argos/internal/test/testenv"
)

const exported = "../../testdata/models"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func open(path string) *bytes.Reader { return bytes.NewReader(must(os.ReadFile(path))) }

// recorded is a training library's own answers.
type recorded struct {
	labels  []string
	numbers [][]float64
}

func readRecorded(path string) recorded {
	var r recorded
	records := must(csv.NewReader(open(path)).ReadAll())
	for _, cells := range records[1:] {
		if records[0][0] == "label" {
			r.labels = append(r.labels, cells[0])
			cells = cells[1:]
		}
		var numbers []float64
		for _, cell := range cells {
			numbers = append(numbers, must(strconv.ParseFloat(cell, 64)))
		}
		r.numbers = append(r.numbers, numbers)
	}
	return r
}

// compare returns the share of labels that agree, and the worst error as a part of the answers' spread.
func (r recorded) compare(predictions []model.Prediction) (labels, worst float64) {
	var differing float64
	for i, p := range predictions {
		if r.labels != nil && p.Label.Text != r.labels[i] {
			differing++
		}
		worst = max(worst, distance(slices.Concat(p.Probabilities, p.Values), r.numbers[i]))
	}
	if predictions[0].Probabilities == nil {
		all := slices.Concat(r.numbers...)
		worst /= slices.Max(all) - slices.Min(all)
	}
	return 1 - differing/float64(len(predictions)), worst
}

func predict(plan *model.Plan, rows [][]float64) (predictions []model.Prediction) {
	for _, scores := range scoresOf(plan, rows) {
		predictions = append(predictions, plan.Predict(scores))
	}
	return predictions
}

// checkRecorded holds the exact model and its plan to the recorded answers.
func checkRecorded(t *testing.T, stem, rows string) {
	t.Helper()
	m := must(onnx.Read(open(stem + ".onnx")))
	sample := must(ReadSample(m, open(rows), rows, SampleOptions{}))
	want := readRecorded(stem + ".expected.csv")

	var exact []model.Prediction
	for _, row := range sample.Rows {
		exact = append(exact, m.Predict(row))
	}
	if labels, worst := want.compare(exact); labels < 1 || worst > 5e-6 {
		t.Errorf("the exact model keeps %.3f of the labels, and is off by %.2g", labels, worst)
	}

	result := must(Compile(m, sample))
	plan := result.Plan
	tolerance := 5e-6
	if plan.Family == model.Network {
		tolerance = 0.05
	}
	if labels, worst := want.compare(predict(plan, sample.Rows)); labels < 0.99 || worst > tolerance {
		t.Errorf("the plan keeps %.3f of the labels, and is off by %.2g", labels, worst)
	}
	if err := plan.Check(must(inference.Noise(plan))); err != nil || !result.Agreement.Close {
		t.Errorf("the plan's check gives %v, and its agreement is %+v", err, result.Agreement)
	}

	again := must(Recompile(m, must(model.ParseSpec(plan.Header()))))
	if !bytes.Equal(modeltest.File(t, again), modeltest.File(t, plan)) {
		t.Error("compiling it again from its spec gives another plan")
	}
}

func TestExportedModelsGiveTheirLibrarysAnswers(t *testing.T) {
	t.Parallel()
	paths := must(filepath.Glob(filepath.Join(exported, "*.onnx")))
	if len(paths) == 0 {
		t.Fatal("no models")
	}
	for _, path := range paths {
		stem := strings.TrimSuffix(path, ".onnx")
		t.Run(filepath.Base(stem), func(t *testing.T) { checkRecorded(t, stem, stem+".input.csv") })
	}
}

func TestPublicModelsGiveTheirRecordedAnswers(t *testing.T) {
	t.Parallel()
	folder := testenv.Shared(t, "models")
	for _, name := range []string{"cancer_logistic", "cancer_xgboost", "cancer_forest", "digits_mlp"} {
		table, _, _ := strings.Cut(name, "_")
		t.Run(name, func(t *testing.T) {
			checkRecorded(t, filepath.Join(folder, name), filepath.Join(folder, table+".input.csv"))
		})
	}
}
