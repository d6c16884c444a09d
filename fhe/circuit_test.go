package fhe

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"slices"
	"strings"
	"testing"
)

var small = Data{Columns: []Column{
	{Name: "a", Values: []int64{1, -2, 3}},
	{Name: "b", Values: []int64{10, 20, 40}},
	{Name: "Price (€)", Values: []int64{150, 225, -5}, Decimals: 2},
}}

func outputs(texts ...string) Circuit { return Circuit{Outputs: texts} }

func TestLanguage(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{"y=-a^2+2^3^2", `[511,508,503]`},
		{"y=A*`price (€)`", `[1.5,-4.5,-0.15]`},
		{"y=sum(a+1)*count()", `15`},
		{"y=2^3-1", `7`},
		{"y=count()", `3`},
		{"y=sum(1)+sum(2*3)", `21`},
		{"y=a-a", `[0,0,0]`},
		{"y=a^0+b*2^-2", `[3.5,6,11]`},
		{"y=b^20", `[100000000000000000000,104857600000000000000000000,109951162777600000000000000000000]`},
		{"y=mean(a)", `0.6666666666667,"$bounds":{"y":1e-13}`},
		{"y=sum(b*(a>0))/count(a>0)", `25,"$bounds":{"y":1e-11}`},
		{"y=(b-mean(b))/sqrt(var(b))", `[-0.872871560944,-0.218217890236,1.09108945118],"$bounds":{"y":1e-12}`},
		{"y=if(a<0 or not b<40, 1, b)", `[10,1,1]`},
		{"y=abs(a)+max(a,2)-min(a,0)", `[3,6,6]`},
		{"y=dot(a,b)", `90`},
		{"y=dot(a..b,[2,0.5])+sum([a,b])", `[18,24,69]`},
		{"y=sigmoid(a)>0.5", `[1,0,1]`},
		{"y=max(sum(a),sum(b))", `70`},
		{"y=mean(10-mean(b/7))", `6.666666666667,"$bounds":{"y":1e-12}`},
		{"y=if(1>2, 1/sum(a>5), 3)", `3`},
		{"y=log(b/10)", `[0,0.69314718056,1.38629436112],"$bounds":{"y":1e-12}`},
		{"y=`Price (€)`>=1.5 and sum(a)>1", `[1,1,0]`},
	} {
		result, err := Plain(outputs(c.text), small, nil)
		if err != nil {
			t.Errorf("%s: %v", c.text, err)
			continue
		}
		if got := string(must(result.MarshalJSON())); got != `{"y":`+c.want+"}" {
			t.Errorf("%s gives %s, want %s", c.text, got, c.want)
		}
	}
}

// The values are from bc -l.
func TestFunctionsOfLargeArguments(t *testing.T) {
	data := dataOf(repeated("y", 1, 2015))
	for text, want := range map[string]string{
		"sin(y^5)":           "-0.61477438724353680058",
		"y*sin(2015^5)/2015": "-0.61477438724353680058",
		"cos(y^30)":          "0.06757266514329829430",
		"sin(-mean(y)^5/7)":  "-0.51703608276330221579",
		"sigmoid(y^5)":       "1",
		"tanh(-y^5)":         "-1",
		"tanh(mean(y)^200)":  "1",
	} {
		out := must(Plain(outputs(text), data, nil)).Outputs[0]
		exact, _ := new(big.Rat).SetString(want)
		if err := agree(out, []*big.Rat{exact}); err != nil || out.Bound > 1e-11 {
			t.Errorf("%s is %s ± %g, want %s", text, out.Values, out.Bound, want)
		}
	}
}

func TestCovarianceOfOneRowIsAnErrorWhereverItStands(t *testing.T) {
	data := dataOf(repeated("x", 1, 3), repeated("y", 1, 4))
	for _, text := range []string{"cov(x,y)+1", "0*cov(x,y)", "cov(x,y)^0", "(x>100)*var(y)", "sum((x-x)*cov(x,y))"} {
		_, err := Plain(outputs(text), data, nil)
		if err == nil || !strings.Contains(err.Error(), "at least two rows") {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestASumStandsInEachRowOfATable(t *testing.T) {
	plain := func(text string) (*Result, error) {
		return Plain(outputs(text), small, bytes.NewReader(tableFile(small.Columns[1])))
	}
	if got := must(plain("mean(1-sum(a*table.b))")).Outputs[0].Values; fmt.Sprint(got) != "[-69 141 -209]" {
		t.Errorf("got %s", got)
	}
	for _, text := range []string{"sum(a)", "sum(exp(a))", "sum(a*sum(table.b))"} {
		if _, err := plain(text); err == nil || !strings.Contains(err.Error(), "does not depend on them") {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestAnOutputNeverHidesAColumn(t *testing.T) {
	got := string(must(must(Plain(outputs("a=sum(a)", "s=sum(a*a)", "t=s+1"), small, nil)).MarshalJSON()))
	if want := `{"a":2,"s":14,"t":15}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestRefusals(t *testing.T) {
	declared := func(in Input) Circuit { return Circuit{Inputs: []Input{in}, Outputs: []string{"a+b+`Price (€)`"}} }
	deep := outputs(strings.Repeat("(", 20) + "a" + strings.Repeat("*a+1)", 20) + "*1")
	for _, c := range []struct {
		want    string
		circuit Circuit
	}{
		{"no outputs", Circuit{}},
		{"a single number", outputs("sum(sum(a))")},
		{"a single number", outputs("dot(mean(a),2)")},
		{"a single number", outputs("count(sum(a)>1)")},
		{`no column "c"`, outputs("a+c")},
		{"defined twice", outputs("y=a", "y=b")},
		{"reserved", outputs("`$bounds`=a")},
		{"no function \"median\"", outputs("median(a)")},
		{"arguments of cov is 2, not 1", outputs("cov(a)")},
		{"division by zero, at position 2", outputs("0/sum(a>5)")},
		{"row 2: the function has no finite value", outputs("b+0*log(a)")},
		{"could be anything", outputs("sin(exp(sum(b)))")},
		{"not a column, at position 2", outputs("a/b")},
		{"division by zero, at position 2", outputs("a/(1-1)")},
		{"division by zero, at position 7", outputs("sum(a)/sum(a>5)")},
		{"constant whole number", outputs("a^0.5")},
		{"at most 1024", outputs("a^5000")},
		{"more than 16384 bits", outputs("a+((9^1000)^1000)^1000")},
		{"too wide", outputs("b^200")},
		{"too deep", deep},
		{"cannot be a list", outputs("a..b")},
		{"2 items and the other has 3", outputs("dot(a..b,[1,2,3])")},
		{"comes before", outputs("sum(b..a)")},
		{"joins comparisons", outputs("a and b")},
		{"row 2: the function has no finite value", outputs("log(a)")},
		{"state a narrower range", outputs("sum(log(a))")},
		{"row 3: the argument is 3, outside its stated", outputs("sum(exp(a,-2,2))")},
		{"none was named", outputs("a*table.w")},
		{"only to within", Circuit{Outputs: []string{"sum(sin(b))"}, Precision: 1e-12}},
		{`row 3: column "b" is 40, outside its declared range 0:39`, declared(Input{Name: "b", Range: "0:39"})},
		{`row 1: column "Price (€)" is 1.5, and is declared an`, declared(Input{Name: "Price (€)", Type: "integer"})},
		{"the lower first", declared(Input{Name: "a", Range: "5:1"})},
		{`no column "z"`, declared(Input{Name: "z", Range: "0:1"})},
	} {
		if _, err := Plain(c.circuit, small, nil); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: got %v, want %q", c.circuit.Outputs, err, c.want)
		}
	}
}

func TestCompilerKeepsCircuitsCheap(t *testing.T) {
	for text, want := range map[string]string{
		"sum(a)":                  "depth 0, 0 products, no keys",
		"a*b*a*b*(a+1)*(b+1)*a*b": "depth 3, 7 products",
		"(a*b)^2+a*b":             "depth 2, 2 products",
		"a*b*(a+1)+(a+1)*b*a*2":   "depth 2, 2 products",
		"a^8+a^4+a^2":             "depth 3, 3 products",
		"(a+b)^2+3*(2*b+2*a)^2":   "depth 1, 1 products",
		"var(a)+sum(a*a)+mean(a)": "depth 1, 1 products",
	} {
		e := must(Explain(outputs(text), small, nil))
		got := fmt.Sprintf("depth %d, %d products", e.Depth, e.Multiplications)
		if e.Keys == 0 {
			got += ", no keys"
		}
		if got != want || len(e.Rotations) > 0 {
			t.Errorf("%s has %s and rotations %v, want %s", text, got, e.Rotations, want)
		}
	}
	table := tableFile(small.Columns[0], small.Columns[1])
	for text, want := range map[string][]int{
		"a*table.b":                {},
		"dot(a..b,table.a..b)":     {1},
		"sum((a..b-table.a..b)^2)": {1},
	} {
		e := must(Explain(outputs(text), small, bytes.NewReader(table)))
		if !slices.Equal(e.Rotations, want) || e.Relinearization {
			t.Errorf("%s needs rotations %v and relinearisation %t, want only %v",
				text, e.Rotations, e.Relinearization, want)
		}
	}
}

func TestDeclaredInputsLeaveNoTraceInTheRequest(t *testing.T) {
	inputs := []Input{{Name: "n", Range: "-100:100", Type: "integer"}, {Name: "x", Range: "0:8", Type: "decimal"}}
	for _, text := range []string{"sum(n*x)/count()+var(x)", "sum(n>3)*sum(x)", "sum(n*sigmoid(x))"} {
		c := Circuit{Inputs: inputs, Outputs: []string{text}, Precision: 1}
		one := dataOf(repeated("n", 2, 0), repeated("x", 2, 1))
		other := dataOf(
			column("n", 900, func(i int) int64 { return int64(i%201 - 100) }),
			column("x", 900, func(i int) int64 { return int64(i) }),
		)
		other.Skipped = []int{4}
		other.Columns[1].Decimals = 7
		if !bytes.Equal(request(must(newTask(c, one, nil))), request(must(newTask(c, other, nil)))) {
			t.Errorf("the request for %s depends on the data", text)
		}
	}
}

func TestInferredRangesAreCoarse(t *testing.T) {
	for want, values := range map[string][]int64{
		"0:15":      {5},
		"-16:15":    {-1, 1},
		"-64:-1":    {-40},
		"0:127":     {100},
		"1920:2047": {2007, 2009},
		"2048:8191": {2700, 6300},
		"-9223372036854775808:9223372036854775807": {math.MinInt64, math.MaxInt64},
	} {
		e := must(Explain(outputs("x"), dataOf(Column{Name: "x", Values: values}), nil))
		if got := e.Ranges["x"]; got != want {
			t.Errorf("%v has the range %s, want %s", values, got, want)
		}
	}
}

func TestSkippedRowsArePadding(t *testing.T) {
	data := Data{Columns: []Column{column("a", 5, func(i int) int64 { return int64(i) })}}
	for row := 5; row < 40000; row++ {
		data.Skipped = append(data.Skipped, row)
	}
	c := Circuit{Inputs: []Input{{Name: "a", Range: "0:9"}}, Outputs: []string{"sum((a+1)^2)", "a"}}
	task := must(newTask(c, data, nil))
	result, _, err := newLocal(nil).run(t, task, 1)
	if err != nil {
		t.Fatal(err)
	}
	total, rows := result.Outputs[0].Values, result.Outputs[1].Values
	if total[0] != "55" || len(rows) != 40000 || rows[4] != "4" || rows[5] != "" {
		t.Errorf("the sum is %s, and there are %d rows", total, len(rows))
	}

	full := must(newTask(c, dataOf(repeated("a", 40000, 9)), nil))
	if !bytes.Equal(request(task), request(full)) {
		t.Error("the request shows that rows were skipped")
	}
}

func TestVarianceOfASmallSpreadAboutALargeMean(t *testing.T) {
	x := column("x", 1000, func(i int) int64 { return 1e15 + int64(i*i%1009) })
	x.Decimals = 6
	want := cov(whole("", x), whole("", x))
	for _, in := range []Input{{Name: "x"}, {Name: "x", Range: "0:2e9"}} {
		c := Circuit{Inputs: []Input{in}, Outputs: []string{"var(x)"}}
		result, _, err := newLocal(nil).run(t, must(newTask(c, dataOf(x), nil)), 1)
		if out := must(result, err).Outputs[0]; agree(out, want.values) != nil || out.Bound > 1e-18 {
			t.Errorf("got %s ± %g, want %s", out.Values, out.Bound, want.values[0].FloatString(24))
		}
	}
}

func TestPrecisionAddsDigits(t *testing.T) {
	out := must(Plain(Circuit{Outputs: []string{"mean(a)"}, Precision: 1e-25}, small, nil)).Outputs[0]
	if err := agree(out, []*big.Rat{big.NewRat(2, 3)}); err != nil || out.Bound > 1e-25 {
		t.Errorf("the bound is %g: %v", out.Bound, err)
	}
}

func TestFloats(t *testing.T) {
	for _, c := range []struct {
		in   []float64
		want Column
	}{
		{[]float64{0.1, -2.25, 300}, Column{Values: []int64{10, -225, 30000}, Decimals: 2}},
		{[]float64{1e15, -0.00012345}, Column{Values: []int64{1e17, 0}, Decimals: 2, Rounded: true}},
	} {
		if got := must(Floats("", c.in)); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%v gives %+v, want %+v", c.in, got, c.want)
		}
	}
	if _, err := Floats("x", []float64{1, math.NaN()}); err == nil || !strings.Contains(err.Error(), "row 2") {
		t.Errorf("NaN gives %v", err)
	}
}

const circuitFile = `
version: 1
precision: "1e-3"
inputs:
  price: {column: Price (€), type: decimal, decimals: 2, range: [-0.05, 1e3]}
  a..b: {range: "-2:40"}
values:
  weights: [2, -0.5]
  unit cost: price * dot(a..b, weights)
outputs:
  total: sum(` + "`unit cost`" + `)
`

func TestCircuitFile(t *testing.T) {
	got := string(must(must(Plain(must(ParseCircuit([]byte(circuitFile))), small, nil)).MarshalJSON()))
	if want := `{"total":-35.3}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	for file, want := range map[string]string{
		"":                                    "empty",
		"- a":                                 "line 1: expected lines",
		"precision: 0,001":                    "line 1: expected a number",
		"version: 2":                          "version 1",
		"\noutput: {y: a}":                    `line 2: "output" is none of`,
		"outputs:\n  y: a\n  y: b":            "line 3: \"y\" appears twice",
		"outputs:\n  y: a +":                  "line 2: expected a number",
		"outputs:\n  y:":                      "line 2: expected a value",
		"outputs:\n  y: `a b`":                "quote an expression",
		"outputs: {y: a}\n---\noutputs: {}":   "more than one document",
		"inputs:\n  a: {range: [1]}":          "line 2: a range is two numbers",
		"inputs:\n  a:\n    rnage: [0, 1]":    "line 3",
		"inputs:\n  a: {type: word}":          "integer or decimal",
		"inputs: {a: &x {range: 0:1}, b: *x}": "aliases",
	} {
		if _, err := ParseCircuit([]byte(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", file, err, want)
		}
	}
}

// FuzzCircuit takes a file all the way through the compiler and the planner.
func FuzzCircuit(f *testing.F) {
	f.Add(circuitFile)
	f.Add("outputs: {y: 'sum(if(a>0, b, 1))/var(a)', z: 'sigmoid(a^2-b/3)'}")
	f.Add("outputs: {y: 'cov(tanh(a/9), cos(b, 0, 50))'}")
	f.Fuzz(func(t *testing.T, file string) {
		if c, err := ParseCircuit([]byte(file)); err == nil {
			if result, err := Plain(c, small, nil); err == nil && !json.Valid(must(result.MarshalJSON())) {
				t.Error("the result is not JSON")
			}
		}
	})
}

func TestQueriesArePadded(t *testing.T) {
	enclave := newLocal(tableFile(small.Columns[1]))
	c := Circuit{Inputs: []Input{{Name: "a", Range: "-2:3"}}, Outputs: []string{"y=a*table.b", "s=sum(y+a)"}}
	data := Data{Columns: []Column{{Name: "a", Values: []int64{1, -2}}}, Skipped: []int{1}}
	three := must(newTask(c, data, enclave.table))
	four := must(newTask(c, dataOf(repeated("a", 4, 0)), enclave.table))
	if !bytes.Equal(request(three), request(four)) {
		t.Error("the request of three queries differs from that of four")
	}

	result, _, err := enclave.run(t, three, 1)
	got := string(must(must(result, err).MarshalJSON()))
	if want := `{"y":[[10,20,40],null,[-20,-40,-80]],"s":[73,null,-146]}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestCircuitFileTakesEveryJSONEscape(t *testing.T) {
	c := must(ParseCircuit([]byte("{\n\t" + `"outputs": {"\ud83d\ude00\"\\": "sum(a)\/4\n"}}`)))
	if out := must(Plain(c, small, nil)).Outputs[0]; out.Name != `😀"\` || out.Values[0] != "0.5" {
		t.Errorf("got %+v", out)
	}
}

func TestALargeRowLeavesTheOthersTheirDigits(t *testing.T) {
	data := Data{Columns: []Column{{Name: "a", Values: []int64{2, 100}}}}
	if got := must(Plain(outputs("exp(a)"), data, nil)).Outputs[0].Values[0]; got != "7.389056" {
		t.Errorf("exp(2) is %s", got)
	}
}
