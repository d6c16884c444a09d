package fhe

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

var staff = Data{Columns: []Column{
	{Name: "team", Texts: []string{"compilers", " compilers", "the\u0301orie"}},
	{Name: "lead", Texts: []string{"compilers", "", "théorie"}},
	{Name: "pay", Values: []int64{5200, 6100, 4900}},
	{Name: "rate", Values: []int64{25, 254, 150}, Decimals: 2},
	{Name: "hired", Dates: []time.Time{
		time.Date(2014, 12, 31, 0, 0, 0, 0, time.UTC),
		time.Date(2015, 1, 1, 10, 0, 0, 0, time.UTC),
		time.Date(2019, 3, 2, 0, 0, 0, 0, time.UTC),
	}},
}}

func TestFiltersUnderEncryption(t *testing.T) {
	t.Parallel()
	enclave := newLocal(nil)
	for text, want := range map[string]string{
		"count(pay>5000)":                       "[2]",
		`sum(pay*(team=="compilers"))`:          "[11300]",
		`team!='théorie' and not pay==6100`:     "[1 0 0]",
		`(team==lead)+2*(team<"d")`:             "[3 2 1]",
		`sum(team==["théorie", "compilers"])`:   "[1 1 1]",
		"hired==2015-01-01":                     "[0 1 0]",
		"hired<=2015/1/1":                       "[1 1 0]",
		`hired>"1 Jan 2015"`:                    "[0 0 1]",
		"hired>=2015-01-01T11:00+01:00":         "[0 1 1]",
		"count(pay>mean(pay))":                  "[1]",
		"max(pay,5000)+abs(pay-5300)":           "[5300 6900 5400]",
		"sum([pay,2*pay]>=[6100,10400])":        "[1 2 0]",
		"rate>sqrt(2)":                          "[0 1 1]",
		"count(sigmoid(rate)>0.7)":              "[2]",
		"((((rate>1)*rate>1)*rate>1)*rate>2)*7": "[0 7 0]",
	} {
		task := must(newTask(outputs(text), staff, nil))
		result, _, err := enclave.run(t, task, 1)
		if got := fmt.Sprint(must(result, err).Outputs[0].Values); got != want || len(task.Conditions) == 0 {
			t.Errorf("%s gives %s with %d conditions, want %s", text, got, len(task.Conditions), want)
		}
	}
}

func TestWideComparisonsMatchIntegers(t *testing.T) {
	t.Parallel()
	rng := rand.New(rand.NewPCG(2, 2))
	a := column("a", 200, func(int) int64 { return rng.Int64N(1<<62) - 1<<61 })
	b := column("b", 200, func(i int) int64 { return a.Values[i] + rng.Int64N(3) - 1 })
	differences := map[string][]int64{"<": {-1}, "<=": {-1, 0}, "==": {0}, "!=": {-1, 1}, ">=": {0, 1}, ">": {1}}
	for op, holds := range differences {
		for i, got := range must(Plain(outputs("a"+op+"b"), dataOf(a, b), nil)).Outputs[0].Values {
			if want := slices.Contains(holds, a.Values[i]-b.Values[i]); (got == "1") != want {
				t.Fatalf("%d %s %d gives %s", a.Values[i], op, b.Values[i], got)
			}
		}
	}
}

func TestAConditionSeesTheValuesBeforeRounding(t *testing.T) {
	c := Circuit{Inputs: []Input{{Name: "rate", Range: "0:1000", Decimals: 1}}, Outputs: []string{"rate>2.5"}}
	if got := must(Plain(c, staff, nil)).Outputs[0].Values; fmt.Sprint(got) != "[0 1 0]" {
		t.Errorf("got %s", got)
	}
}

func TestConditionsBesideATable(t *testing.T) {
	enclave := newLocal(tableFile(small.Columns[1]))
	task := must(newTask(outputs(`sum(table.b*(pay>5000 and team!="x"))`), staff, enclave.table))
	result, _, err := enclave.run(t, task, 1)
	if got := must(result, err).Outputs[0].Values; fmt.Sprint(got) != "[70 70 0]" {
		t.Errorf("got %s", got)
	}
	for _, text := range []string{"pay>table.b", "pay>mean(table.b)"} {
		_, err := newTask(outputs(text), staff, enclave.table)
		if err == nil || !strings.Contains(err.Error(), "table") {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestFilterRefusals(t *testing.T) {
	for text, want := range map[string]string{
		"count(pay>=2015-01-01)": "a number cannot be compared with the date 2015-01-01",
		`pay=="5200"`:            "cannot be compared with the text",
		"hired>2015":             `the dates in column "hired" cannot be compared with a number`,
		"team==2015-01-01":       "cannot be compared",
		`team>"900"`:             "looks like a number",
		"pay+team":               `the text in column "team" can only be compared`,
		"hired>2015-01-01+30":    "can only be compared",
		"sum([pay,team])":        "can only be compared",
		"team":                   "can only be compared",
		"team==compilers":        "put it in quotes",
	} {
		if _, err := Plain(outputs(text), staff, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

// The bits are all 0 for one, and mixed for the other. Two conditions agree in one and not in the
// other, and only one's values are rounded.
func TestConditionsLeaveNoTraceInTheRequest(t *testing.T) {
	one := dataOf(repeated("x", 2, 1), Column{Name: "s", Texts: []string{"", ""}})
	other := dataOf(
		Column{Name: "x", Values: []int64{1, 555555, 7777777}, Decimals: 3},
		Column{Name: "s", Texts: []string{"a", "a long text", "b"}},
	)
	for _, text := range []string{
		`count(x>50)+count(x>5000)`, `sum(x*(s=="a" or s>"a"))`, "sum(abs(x-9))", "sum((x>mean(x))*sin(x/9000))",
	} {
		c := Circuit{Inputs: []Input{{Name: "x", Range: "0:9000", Decimals: 1}}, Outputs: []string{text}}
		if !bytes.Equal(request(must(newTask(c, one, nil))), request(must(newTask(c, other, nil)))) {
			t.Errorf("the request for %s depends on the data", text)
		}
	}
}

// Were the client to take over a comparison because it met a rounded value, the server would see it.
func TestRoundingDoesNotMoveAComparison(t *testing.T) {
	c := Circuit{Inputs: []Input{{Name: "rate", Range: "0:3", Decimals: 1}}, Outputs: []string{"rate>1"}}
	if task := must(newTask(c, dataOf(repeated("rate", 3, 1)), nil)); len(task.Conditions) > 0 {
		t.Error("the client evaluates a narrow comparison")
	}
	if _, err := newTask(c, staff, nil); err == nil || !strings.Contains(err.Error(), "rounded") {
		t.Errorf("with rounded values: %v", err)
	}
}

func TestAConditionIsEncryptedOnce(t *testing.T) {
	c := Circuit{
		Values:  []string{"high=pay>5000", "pay=pay-1000"},
		Outputs: []string{`y=sum(pay*(team=="compilers"))/count(team=="compilers")`, "z=high+(pay>5000)"},
	}
	want := []string{`team == "compilers"`, "pay > 5000", "pay > 5000"}
	if got := must(Explain(c, staff, nil)).ClientComparisons; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	if got := must(Plain(c, staff, nil)).Outputs[1].Values; fmt.Sprint(got) != "[1 2 0]" {
		t.Errorf("got %s", got)
	}
}

func TestRequiredRanges(t *testing.T) {
	for _, c := range []struct {
		inputs   []Input
		inferred []string
		refusal  string
	}{
		{nil, []string{"pay", "rate"}, `"pay" has no declared range`},
		{[]Input{{Columns: []string{"pay", "rate"}, Range: "0:9000"}}, nil, `"rate" has fractions`},
		{[]Input{{Name: "pay", Range: "0:9000"}, {Name: "rate", Range: "0:3", Decimals: 2}}, nil, ""},
	} {
		circuit := Circuit{Inputs: c.inputs, Outputs: []string{`sum(rate*(pay>5000 and team=="x"))`}}
		if got := must(Plain(circuit, staff, nil)).Inferred; !slices.Equal(got, c.inferred) {
			t.Errorf("%v: the inferred ranges are %q", c.inputs, got)
		}
		circuit.RequireRanges = true
		_, err := Plain(circuit, staff, nil)
		if (err == nil) != (c.refusal == "") || !strings.Contains(fmt.Sprint(err), c.refusal) {
			t.Errorf("%v: got %v, want %q", c.inputs, err, c.refusal)
		}
	}
}

func TestKinds(t *testing.T) {
	c := Circuit{
		Inputs:  []Input{{Name: "code", Columns: []string{"g"}, Type: "text"}},
		Values:  []string{"start=2015-01-01"},
		Outputs: []string{"a>start", "a<b", `c=="x"`, "d<e", "f<h", "sum(h)", `code=="2015-01-01"`},
	}
	got := must(c.Kinds(strings.Split("abcdefghi", "")))
	want := map[int]string{0: "dates", 1: "dates", 2: "text", 5: "numbers", 6: "text", 7: "numbers"}
	if !maps.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}
