package onnx

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// The models that libraries exported are tested in package modelbuild. These are the forms that they lack.

var weights = matrix("w", 2, 1, 2, 3, 4)

var accepted = map[string]struct {
	file      []byte
	row, want []float64
}{
	"Gemm": {
		file(2, weights, matrix("b", 2, 10, 20),
			op("y = Gemm x w b", intsOf("transB", 1), floatsOf("alpha", 2), floatsOf("beta", 0.5))),
		[]float64{1, 10}, []float64{47, 96},
	},
	"a transposed matrix": {
		file(2, weights, op("t = Transpose w"), op("y = MatMul x t")), []float64{1, 10}, []float64{21, 43},
	},
	"a constant first": {
		file(2, matrix("c", 2, 5, 8), op("a = Sub c x"), op("b = Div a c"), op("y = Neg b")),
		[]float64{10, 2}, []float64{1, -0.75},
	},
	"a shape that is computed": { // x.view(x.size(0), -1)
		file(2, list("zero", 0), list("rest", -1), op("u = Unsqueeze x", intsOf("axes", 1)), op("s = Shape u"),
			op("n = Gather s zero"), op("to = Concat n rest", intsOf("axis", 0)), op("r = Reshape u to"),
			op("d = Dropout r"), weights, op("y = MatMul d w")),
		[]float64{1, 10}, []float64{31, 42},
	},
	"columns": {
		file(3, list("at", -1, 0), op("a = Gather x at", intsOf("axis", 1)),
			op("b = Slice x", intsOf("starts", 1), intsOf("ends", 2), intsOf("axes", 1)),
			op("y = Concat a b", intsOf("axis", 1))),
		[]float64{1, 2, 3}, []float64{3, 1, 2},
	},
	"log-softmax": {
		file(2, op("y = LogSoftmax x", intsOf("axis", 1))), []float64{0, math.Log(3)}, []float64{0.25, 0.75},
	},
	"one class against the rest": {
		file(1, op("n = Neg x"), op("a = Sigmoid x"), op("b = Sigmoid n"), op("p = Concat a b a", intsOf("axis", 1)),
			op("q = Abs p"), op("s = ReduceSum q", intsOf("axes", 1)), op("y = Div p s")),
		[]float64{math.Log(2)}, []float64{0.4, 0.2, 0.4},
	},
	// 0.1 lies below its float32, and is rounded to it before the test.
	"at most": {stump{}.file(), []float64{0.1}, []float64{10}},
	"less than": {
		stump{"modes": textsOf("nodes_modes", "BRANCH_LT", leafMode, leafMode)}.file(), []float64{0.1}, []float64{20},
	},
	"a zero that is left out": {
		file(1, matrix("w", 1, 2), matrix("b", 1, 100), op("y = Gemm x w b",
			message(nodeAttribute, text(attributeName, "beta"), varints(attributeType, 1)))),
		[]float64{3}, []float64{6},
	},
	"missing": {stump{}.file(), []float64{math.NaN()}, []float64{20}},
	"missing passes": {
		stump{"missing": intsOf("nodes_missing_value_tracks_true",
			1, 0, 0)}.file(), []float64{math.NaN()}, []float64{10},
	},
}

func TestOperators(t *testing.T) {
	t.Parallel()
	for name, c := range accepted {
		m, err := Read(bytes.NewReader(c.file))
		if err != nil {
			t.Errorf("%s: %v", name, err)
			continue
		}
		p := m.Predict(c.row)
		if got := slices.Concat(p.Probabilities, p.Values); !cmp.Equal(got, c.want, cmpopts.EquateApprox(0, 1e-12)) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

var (
	timesWeights = op("y = MatMul x w")
	twoTests     = textsOf("nodes_modes", "BRANCH_LEQ", "BRANCH_LEQ", leafMode)
)

// refused has a file for each message.
var refused = map[string][]byte{
	"not an ONNX model":                       []byte("a,b\n1,2\n"),
	"or it is damaged":                        file(2, weights, timesWeights)[:40],
	"^it is not an ONNX":                      nil,
	`operator "Conv" is not supported`:        file(2, op("y = Conv x w")),
	`operators "Gelu", "Erf" are not`:         file(2, op("a = Gelu x"), op("y = Erf a")),
	`operator "com.example.Relu"`:             file(2, op("y = Relu x", text(nodeDomain, "com.example"))),
	`"Exp" is not supported, except`:          file(2, op("y = Exp x")),
	`Relu node: its attribute "alpha" is not`: file(2, op("y = Relu x", floatsOf("alpha", 1))),
	"transA = 1 is not":                       file(2, weights, op("y = Gemm x w", intsOf("transA", 1))),
	"too deep: it has 3 hidden layers":        file(2, op("a = Relu x"), op("b = Tanh a"), op("y = Relu b")),
	"joins two branches":                      file(2, op("a = Relu x"), op("y = Add a x")),
	"divides by a value":                      file(2, op("y = Div x x")),
	"divides by zero":                         file(2, matrix("c", 2, 1, 0), op("y = Div x c")),
	"not the last step":                       file(2, op("a = Softmax x"), op("y = Relu a")),
	"along axis 0":                            file(2, op("y = Softmax x", intsOf("axis", 0))),
	"training mode":                           file(2, op("y = BatchNormalization x", intsOf("training_mode", 1))),
	"cyclic, or out of order":                 file(2, op("a = Relu y"), op("y = Relu a")),
	`defines "x" again`:                       file(2, op("x = Relu x")),
	"does not suit the shape":                 file(3, weights, timesWeights),
	"longer than the limit of 4096":           file(1<<40, op("y = Relu x")),
	"leaves the length of a row open":         file(0, op("y = Relu x")),
	`"w" has a value that is not finite`:      file(2, matrix("w", 1, 1, math.NaN()), timesWeights),
	`"scale" has a value that is not finite`:  file(1, op("y = Scaler x", floatsOf("scale", math.Inf(1)))),
	`"w" keeps its values in another file`:    file(2, initializer("w", 1, []int64{2}, varints(tensorLocation, 1))),
	`"w" has the type float16`:                file(2, initializer("w", 10, nil, nil)),
	`the shape \[16777216 16777216\], but 0`:  file(2, initializer("w", 1, []int64{1 << 24, 1 << 24}, nil)),
	"tree 0 is cyclic, or two":                stump{"modes": twoTests}.file(),
	"tree 0 is cyclic, or has nodes":          stump{"passes": intsOf("nodes_truenodeids", 0, 0, 0)}.file(),
	"leads to one that does not exist":        stump{"fails": intsOf("nodes_falsenodeids", 7, 0, 0)}.file(),
	"lists node 1 twice":                      stump{"nodes": intsOf("nodes_nodeids", 0, 1, 1)}.file(),
	"it tests input 5 of 1":                   stump{"features": intsOf("nodes_featureids", 5, 0, 0)}.file(),
	"differ in length":                        stump{"trees": intsOf("nodes_treeids", 0)}.file(),
	"belongs to no leaf or to no score":       stump{"targets": intsOf("target_ids", 0, 1)}.file(),

	"a threshold is not finite":    stump{"thresholds": floatsOf("nodes_values", math.NaN(), 0, 0)}.file(),
	`"target_weights" has a value`: stump{"weights": floatsOf("target_weights", 1, math.Inf(1))}.file(),
	`"BRANCH_EQ" is not supported`: stump{"modes": textsOf("nodes_modes", "BRANCH_EQ", "LEAF", "LEAF")}.file(),

	"a mixture of inputs": file(2, weights, op("a = MatMul x w"), stump{}.node("y = TreeEnsembleRegressor a")),
}

func TestRefusals(t *testing.T) {
	t.Parallel()
	for want, data := range refused {
		if _, err := Read(bytes.NewReader(data)); err == nil || !regexp.MustCompile(want).MatchString(err.Error()) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// A few bytes can ask for many products with one large matrix.
func TestWorkIsBounded(t *testing.T) {
	t.Parallel()
	const width = 256
	parts := [][]byte{matrix("w", width, slices.Repeat([]float64{1.0 / width}, width*width)...), op("0 = Identity x")}
	for i := range 1000 {
		parts = append(parts, op(fmt.Sprintf("%d = MatMul %d w", i+1, i)))
	}
	_, err := Read(bytes.NewReader(file(width, parts...)))
	if err == nil || !strings.Contains(err.Error(), "too large") {
		t.Errorf("got %v", err)
	}
}

func FuzzRead(f *testing.F) {
	paths, _ := filepath.Glob("../../testdata/models/*.onnx")
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(data)
	}
	for _, c := range accepted {
		f.Add(c.file)
	}
	for _, data := range refused {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := Read(bytes.NewReader(data))
		if err != nil {
			return
		}
		p := m.Predict(make([]float64, len(m.Inputs)))
		if answers := len(p.Probabilities) + len(p.Values); answers == 0 || p.Label != nil && answers != len(m.Labels) {
			t.Errorf("%d labels, and the answer %+v", len(m.Labels), p)
		}
	})
}
