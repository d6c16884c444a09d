package cli_test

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

func TestScripts(t *testing.T) {
	t.Parallel()
	testenv.Scripts(t, testscript.Params{})
}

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
	printed := s.Argos(append([]string{"fhe", "run", "--json"}, args...)...).Must(t)
	var members map[string]json.RawMessage
	if err := json.Unmarshal([]byte(printed), &members); err != nil {
		t.Fatal(err)
	}

	outputs = map[string][]float64{}
	for name, raw := range members {
		if name == "$bounds" {
			if err := json.Unmarshal(raw, &bounds); err != nil {
				t.Fatal(err)
			}
			continue
		}
		for text := range strings.SplitSeq(strings.Trim(string(raw), "[]"), ",") {
			outputs[name] = append(outputs[name], must(strconv.ParseFloat(text, 64)))
		}
	}
	return outputs, bounds
}

// heldOut is how many digits are left out of the server's table, so that their neighbours are others.
const heldOut = 10

func digitLines(t *testing.T) (header string, rows []string) {
	text := must(os.ReadFile(testenv.Shared(t, "tables/digits.csv")))
	lines := strings.SplitAfter(string(text), "\n")
	return lines[0], lines[1:]
}

func exampleCircuit(t *testing.T, name string) string {
	return filepath.Join(testenv.Root(t), "examples", "circuits", name)
}

func TestPublicTables(t *testing.T) {
	if testing.Short() {
		t.Skip("long: run without -short")
	}
	t.Parallel()
	header, rows := digitLines(t)
	source := write(t, header+strings.Join(rows[heldOut:], ""))
	table := filepath.Join(t.TempDir(), "digits.argos")
	testenv.Run(t, nil, "dataset", "build", "table", source, "-o", table).Must(t)
	s := testenv.Start(t, testenv.Options{Datasets: map[string]string{"digits": table}})

	t.Run("integer sums", func(t *testing.T) { testIntegerSums(t, s) })
	t.Run("a filtered sum over 256 values", func(t *testing.T) { testFilteredSum(t, s) })
	t.Run("statistics", func(t *testing.T) { testStatistics(t, s) })
	t.Run("logistic scores", func(t *testing.T) { testLogisticScores(t, s) })
	t.Run("nearest neighbours", func(t *testing.T) { testNearestNeighbours(t, s) })
}

func testIntegerSums(t *testing.T, s *testenv.Server) {
	got := s.Argos("fhe", "run", "--input", testenv.Shared(t, "tables/penguins.csv"), "--skip-missing", "--json",
		"--expr", "a=sum(body_mass_g)", "--expr", "b=sum(body_mass_g*flipper_length_mm)").Must(t)
	if want := `{"a":1437000,"b":292065275}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}

	got = s.Argos("fhe", "run", "--input", testenv.Shared(t, "tables/penguins_raw.csv"), "--skip-missing",
		"--expr", "a=sum(`Body Mass (g)`)").Must(t)
	if got != "a = 1437000" {
		t.Errorf("the raw file gives %s", got)
	}
}

func testFilteredSum(t *testing.T, s *testenv.Server) {
	penguins := testenv.Shared(t, "tables/penguins.csv")
	var want float64
	for _, row := range numbers(penguins) {
		if row[4] >= 200 {
			want += row[5]
		}
	}
	got, _ := run(t, s, "--input", penguins, "--skip-missing", "--range", "flipper_length_mm=0:255",
		"--expr", "y=sum(body_mass_g*(flipper_length_mm>=200))")
	if got["y"][0] != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func testStatistics(t *testing.T, s *testenv.Server) {
	penguins := testenv.Shared(t, "tables/penguins.csv")
	length := column(numbers(penguins), 2)
	depth := column(numbers(penguins), 3)

	got, bounds := run(t, s, "--input", penguins, "--skip-missing", "--circuit", exampleCircuit(t, "bills.yaml"))
	for name, want := range map[string]float64{
		"mean_length": stat.Mean(length, nil),
		"mean_depth":  stat.Mean(depth, nil),
		"var_length":  stat.Variance(length, nil),
		"var_depth":   stat.Variance(depth, nil),
		"covariance":  stat.Covariance(length, depth, nil),
		"correlation": stat.Correlation(length, depth, nil),
	} {
		if math.Abs(got[name][0]-want) > bounds[name] || bounds[name] > 1e-6*math.Abs(want) {
			t.Errorf("%s is %v ± %g, want %v", name, got[name], bounds[name], want)
		}
	}
}

func testLogisticScores(t *testing.T, s *testenv.Server) {
	path := testenv.Shared(t, "tables/breast_cancer.csv")
	rows := numbers(path)
	weights, bias := fitLogistic(rows)
	list := strings.ReplaceAll(fmt.Sprint(weights), " ", ", ")

	// The second form has the server evaluate the sigmoid too.
	for _, statedRange := range []string{"", ", -60, 30"} {
		expr := fmt.Sprintf("p=sigmoid(dot(c1..c30, %s) + %v%s)", list, bias, statedRange)
		got, bounds := run(t, s, "--input", path, "--skip-lines", "1", "--no-header", "--expr", expr)
		bound := bounds["p"]

		right := 0
		for i, row := range rows {
			p := got["p"][i]
			want := score(weights, bias, row)
			positive := p > 0.5
			clearCut := math.Abs(want-0.5) > bound
			if math.Abs(p-want) > bound || clearCut && positive != (want > 0.5) {
				t.Fatalf("row %d scores %v ± %g, want %v", i, p, bound, want)
			}
			if positive == (row[features] == 1) {
				right++
			}
		}

		t.Logf("bound %g; %d of %d rows are classed right", bound, right, len(rows))
		if bound > 1e-4 || right < 550 {
			t.Error("the scores are too poor to test anything")
		}
	}
}

func testNearestNeighbours(t *testing.T, s *testenv.Server) {
	const pixels = 64 // the label follows them
	header, lines := digitLines(t)
	queries := write(t, header+strings.Join(lines[:heldOut], ""))
	got, bounds := run(t, s, "--input", queries, "--table", "digits", "--circuit", exampleCircuit(t, "nearest.yaml"))

	rows := numbers(testenv.Shared(t, "tables/digits.csv"))
	table := rows[heldOut:]
	for i, query := range rows[:heldOut] {
		var distances []float64
		for _, row := range table {
			distance := floats.Distance(query[:pixels], row[:pixels], 2)
			distances = append(distances, math.Round(distance*distance))
		}
		best := floats.MinIdx(distances)

		want := [3]float64{float64(best + 1), table[best][pixels], distances[best]}
		found := [3]float64{got["nearest"][i], got["label"][i], got["distance"][i]}
		if found != want || bounds != nil {
			t.Errorf("digit %d has the row, label and distance %v, want exactly %v", i, found, want)
		}
	}
}

// features is the number of columns of the breast cancer table before its class.
const features = 30

func score(weights []float64, bias float64, row []float64) float64 {
	return 1 / (1 + math.Exp(-floats.Dot(weights, row[:features])-bias))
}

// fitLogistic runs gradient descent on standardised features, and returns the model for the raw ones.
func fitLogistic(rows [][]float64) (weights []float64, bias float64) {
	var means, deviations [features]float64
	for k := range features {
		means[k], deviations[k] = stat.MeanStdDev(column(rows, k), nil)
	}

	weights = make([]float64, features)
	for range 30 {
		for _, row := range rows {
			step := 0.005 * (row[features] - score(weights, bias, row))
			bias += step
			for k := range weights {
				change := step * (row[k] - means[k]) / deviations[k] / deviations[k]
				weights[k] += change
				bias -= change * means[k]
			}
		}
	}
	return weights, bias
}
