package cli

import (
	"strings"
	"testing"

	"github.com/argos/argos/fhe"
	"github.com/argos/argos/fhe/internal/fhedata"
)

func TestTheErrorGivesTheCauseAndTheAdviceTheFlag(t *testing.T) {
	plain := func(output, table string) error {
		data := fhe.Data{Columns: []fhe.Column{{Name: "a", Values: []int64{1, 5000}}}}
		_, err := fhe.Plain(fhe.Circuit{Outputs: []string{output}, Table: table}, data, nil)
		return err
	}
	sample := func(rows int, inputs ...fhe.Input) error {
		_, err := fhedata.Sample(fhe.Circuit{Inputs: inputs, Outputs: []string{"a"}}, rows)
		return err
	}
	compare := func(in fhe.Input) error {
		in.Name = "a"
		data := fhe.Data{Columns: []fhe.Column{{Name: "a", Values: []int64{254}, Decimals: 2}}}
		_, err := fhe.Plain(fhe.Circuit{Inputs: []fhe.Input{in}, Outputs: []string{"a>2.5"}}, data, nil)
		return err
	}
	for _, c := range []struct {
		err           error
		cause, advice string
	}{
		{plain("a^100", ""), "declare narrower ranges", "use --range"},
		{compare(fhe.Input{Range: "0:9", Decimals: 1}), "these are rounded", `use --decimals "a=2"`},
		{compare(fhe.Input{Type: "integer"}), "declared an integer", `use --decimals "a=2"`},
		{plain("a*table.w", ""), "none was named", "name it with --table"},
		{plain("a", "weights"), `"weights" must come from its file`, "give it with --table-file"},
		{sample(1), `"a" has no declared range`, "give --range or --input"},
		{sample(1, fhe.Input{Name: "a"}), `"a" has no declared range`, "give --range or --input"},
		{sample(0, fhe.Input{Name: "a", Range: "0:1"}), "0 rows", "--rows takes 1 to 33554432 for this circuit"},
		{plain("a/0", ""), "division by zero", ""},
	} {
		if c.err == nil || !strings.Contains(c.err.Error(), c.cause) || strings.Contains(c.err.Error(), "--") {
			t.Errorf("got %v, want %q and no flag", c.err, c.cause)
		}
		if got := advice(c.err); got != c.advice {
			t.Errorf("the advice for %v is %q, want %q", c.err, got, c.advice)
		}
	}
}
