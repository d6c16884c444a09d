package fhecmd_test

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/argos/argos/internal/test/testenv"
)

func TestScripts(t *testing.T) { testenv.Scripts(t, testscript.Params{}) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// numbers reads a public table without its first line. What is no number becomes NaN.
func numbers(path string) (rows [][]float64) {
	_, body, _ := strings.Cut(string(must(os.ReadFile(path))), "\n")
	for _, record := range must(csv.NewReader(strings.NewReader(body)).ReadAll()) {
		row := slices.Repeat([]float64{math.NaN()}, len(record))
		for i, cell := range record {
			if x, err := strconv.ParseFloat(cell, 64); err == nil {
				row[i] = x
			}
		}
		rows = append(rows, row)
	}
	return rows
}

func column(rows [][]float64, i int) (values []float64) {
	for _, row := range rows {
		if !math.IsNaN(row[i]) {
			values = append(values, row[i])
		}
	}
	return values
}

func write(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// run returns each output as a list, and the bounds.
func run(t *testing.T, s *testenv.Server, args ...string) (outputs map[string][]float64, bounds map[string]float64) {
	t.Helper()
	var members map[string]json.RawMessage
	err := json.Unmarshal([]byte(s.Argos(append([]string{"fhe", "run", "--json"}, args...)...).Must(t)), &members)
	outputs = map[string][]float64{}
	for name, raw := range members {
		if name == "$bounds" {
			err = json.Unmarshal(raw, &bounds)
			continue
		}
		for text := range strings.SplitSeq(strings.Trim(string(raw), "[]"), ",") {
			outputs[name] = append(outputs[name], must(strconv.ParseFloat(text, 64)))
		}
	}
	return must(outputs, err), bounds
}

func TestPublicTables(t *testing.T) {
	penguins, digits := testenv.Shared(t, "tables/penguins.csv"), testenv.Shared(t, "tables/digits.csv")
	examples, table := filepath.Join(testenv.Root(t), "examples", "circuits"), filepath.Join(t.TempDir(), "digits.argos")

	// The first ten digits are held out, so that their neighbours are others.
	lines := strings.SplitAfter(string(must(os.ReadFile(digits))), "\n")
	queries := write(t, strings.Join(lines[:11], ""))
	testenv.Run(t, nil, "dataset", "build", "table", write(t, lines[0]+strings.Join(lines[11:], "")), "-o", table).Must(t)
	s := testenv.Start(t, testenv.Options{Datasets: map[string]string{"digits": table}})

	t.Run("integer sums", func(t *testing.T) {
		got := s.Argos("fhe", "run", "--input", penguins, "--skip-missing", "--json",
			"--expr", "a=sum(body_mass_g)", "--expr", "b=sum(body_mass_g*flipper_length_mm)").Must(t)
		if want := `{"a":1437000,"b":292065275}`; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		got = s.Argos("fhe", "run", "--input", testenv.Shared(t, "tables/penguins_raw.csv"), "--skip-missing", "--expr", "a=sum(`Body Mass (g)`)").Must(t)
		if got != "a = 1437000" {
			t.Errorf("the raw file gives %s", got)
		}
	})

	t.Run("a filtered sum over 256 values", func(t *testing.T) {
		var want float64
		for _, row := range numbers(penguins) {
			if row[4] >= 200 {
				want += row[5]
			}
		}
		got, _ := run(t, s, "--input", penguins, "--skip-missing", "--range", "flipper_length_mm=0:255", "--expr", "y=sum(body_mass_g*(flipper_length_mm>=200))")
		if got["y"][0] != want {
			t.Errorf("got %v, want %v", got, want)
		}
	})

	t.Run("statistics", func(t *testing.T) {
		length, depth := column(numbers(penguins), 2), column(numbers(penguins), 3)
		got, bounds := run(t, s, "--input", penguins, "--skip-missing", "--circuit", filepath.Join(examples, "bills.yaml"))
		for name, want := range map[string]float64{
			"mean_length": stat.Mean(length, nil), "mean_depth": stat.Mean(depth, nil),
			"var_length": stat.Variance(length, nil), "var_depth": stat.Variance(depth, nil),
			"covariance": stat.Covariance(length, depth, nil), "correlation": stat.Correlation(length, depth, nil),
		} {
			if math.Abs(got[name][0]-want) > bounds[name] || bounds[name] > 1e-6*math.Abs(want) {
				t.Errorf("%s is %v ± %g, want %v", name, got[name], bounds[name], want)
			}
		}
	})

	t.Run("logistic scores", func(t *testing.T) {
		path := testenv.Shared(t, "tables/breast_cancer.csv")
		rows := numbers(path)
		weights, bias := fitLogistic(rows)
		list := strings.ReplaceAll(fmt.Sprint(weights), " ", ", ")
		// The second form has the server evaluate the sigmoid too.
		for _, stated := range []string{"", ", -60, 30"} {
			got, bounds := run(t, s, "--input", path, "--skip-lines", "1", "--no-header", "--expr", fmt.Sprintf("p=sigmoid(dot(c1..c30, %s) + %v%s)", list, bias, stated))
			right := 0
			for i, row := range rows {
				p, want := got["p"][i], 1/(1+math.Exp(-floats.Dot(weights, row[:30])-bias))
				if math.Abs(p-want) > bounds["p"] || math.Abs(want-0.5) > bounds["p"] && p > 0.5 != (want > 0.5) {
					t.Fatalf("row %d scores %v ± %g, want %v", i, p, bounds["p"], want)
				}
				if p > 0.5 == (row[30] == 1) {
					right++
				}
			}
			if t.Logf("bound %g; %d of %d rows are classed right", bounds["p"], right, len(rows)); bounds["p"] > 1e-4 || right < 550 {
				t.Error("the scores are too poor to test anything")
			}
		}
	})

	t.Run("nearest neighbours", func(t *testing.T) {
		rows := numbers(digits)
		got, bounds := run(t, s, "--input", queries, "--table", "digits", "--circuit", filepath.Join(examples, "nearest.yaml"))
		for i, query := range rows[:10] {
			var distances []float64
			for _, row := range rows[10:] {
				distances = append(distances, math.Round(math.Pow(floats.Distance(query[:64], row[:64], 2), 2)))
			}
			best := floats.MinIdx(distances)
			want := [3]float64{float64(best + 1), rows[10+best][64], distances[best]}
			if found := [3]float64{got["nearest"][i], got["label"][i], got["distance"][i]}; found != want || bounds != nil {
				t.Errorf("digit %d has the row, label and distance %v, want exactly %v", i, found, want)
			}
		}
	})
}

// fitLogistic runs gradient descent on standardised features, and returns the model for the raw ones.
func fitLogistic(rows [][]float64) (weights []float64, bias float64) {
	var means, deviations [30]float64
	for k := range means {
		means[k], deviations[k] = stat.MeanStdDev(column(rows, k), nil)
	}
	weights = make([]float64, len(means))
	for range 30 {
		for _, row := range rows {
			step := 0.005 * (row[30] - 1/(1+math.Exp(-floats.Dot(weights, row[:30])-bias)))
			bias += step
			for k := range weights {
				change := step * (row[k] - means[k]) / deviations[k] / deviations[k]
				weights[k], bias = weights[k]+change, bias-change*means[k]
			}
		}
	}
	return weights, bias
}
