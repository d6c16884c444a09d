package fhe

import (
	"bytes"
	"encoding/json"
	"errors"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/argos/argos/client"
	"github.com/argos/argos/fhe/internal/program"
	"github.com/argos/argos/internal/attest/evidence"
	"github.com/argos/argos/internal/serve/cheat"
	"github.com/argos/argos/internal/test/testenv"
	"github.com/argos/argos/verifier"
)

func TestRun(t *testing.T) {
	s := testenv.Start(t, testenv.Options{})
	var last *client.Result
	keep := []client.Option{client.KeepInputs(), client.OnVerified(func(r []*client.Result) { last = r[0] })}
	named := func() [32]byte {
		r, _, _ := program.ParseRequest(last.Inputs[0])
		return r.Keys
	}

	t.Run("100,000 negative rows at depth 3", func(t *testing.T) {
		r := rand.New(rand.NewPCG(1, 1))
		value := func(int) int64 { return r.Int64N(2001) - 1000 }
		a, b := column("a", 1e5, value), column("b", 1e5, value)
		result := must(Run(t.Context(), s.Client(), outputs("y=(a*b-7)^3*(a-b)^2", "sum(y)"), Data{Columns: []Column{a, b}}))
		total := new(big.Int)
		for i, got := range result.Outputs[0].Values {
			p, d := a.Values[i]*b.Values[i]-7, a.Values[i]-b.Values[i]
			want := new(big.Int).Mul(big.NewInt(p*p*p), big.NewInt(d*d))
			if total.Add(total, want); string(got) != want.String() {
				t.Fatalf("row %d is %s, want %s", i, got, want)
			}
		}
		if out := result.Outputs[1]; string(out.Values[0]) != total.String() || out.Bound != 0 || result.Receipt == nil || len(result.Receipt.Calls) < 2 {
			t.Errorf("the sum is %s ± %g, want %s in several calls under one receipt", out.Values, out.Bound, total)
		}
	})

	t.Run("a sum's reply does not grow with the rows", func(t *testing.T) {
		var sizes []int
		for _, rows := range []int{10, 100000} {
			must(Run(t.Context(), s.Client(keep...), outputs("sum(a)"), Data{Columns: []Column{column("a", rows, func(int) int64 { return 3 })}}))
			sizes = append(sizes, len(slices.Concat(last.Outputs...)))
		}
		if sizes[0] != sizes[1] {
			t.Errorf("the replies have %v bytes", sizes)
		}
	})

	t.Run("keys go up once, and again when they are dropped", func(t *testing.T) {
		var mu sync.Mutex
		var sent int
		c := s.Dishonest(func(r cheat.Request, honest func(cheat.Request) cheat.Response) cheat.Response {
			mu.Lock()
			sent += len(r.Body)
			mu.Unlock()
			return honest(r)
		}).Client()
		circuit := outputs("sum(a*b)")
		e := must(Explain(circuit, small, nil))
		for i, upload := range []bool{true, false, true} {
			if sent = 0; i == 2 {
				s.Stop()
				s.Restart()
			}
			if got := must(Run(t.Context(), c, circuit, small)).Outputs[0].Values[0]; got != "90" || int64(sent) > e.Upload+e.Keys != upload {
				t.Errorf("run %d gave %s and sent %d bytes", i, got, sent)
			}
		}
	})

	t.Run("only exact circuits keep their key", func(t *testing.T) {
		c := s.Client(keep...)
		for text, same := range map[string]bool{"a*b": true, "sin(a/9,-1,1)": false} {
			must(Run(t.Context(), c, outputs(text), small))
			keys, inputs := named(), last.Inputs
			must(Run(t.Context(), c, outputs(text), small))
			tail := func(m []byte) []byte { return m[len(m)-100:] }
			if keys == named() != same || bytes.Equal(tail(inputs[0]), tail(last.Inputs[0])) {
				t.Errorf("%s: same keys %t, want %t, and new ciphertexts", text, keys == named(), same)
			}
			var first, second witness
			_ = json.Unmarshal(last.Secret, &first)
			must(Run(t.Context(), c, outputs(text), small))
			if _ = json.Unmarshal(last.Secret, &second); first.Seeds.Key == second.Seeds.Key != same {
				t.Errorf("%s: same secret %t, want %t", text, !same, same)
			}
		}
	})

	t.Run("the server does not see a value fall outside its range", func(t *testing.T) {
		c := s.Dishonest(func(r cheat.Request, honest func(cheat.Request) cheat.Response) cheat.Response {
			t.Errorf("the server was asked for %s", r.URL.Path)
			return honest(r)
		}).Client()
		for _, table := range []string{"", "weights"} {
			circuit := Circuit{Inputs: []Input{{Name: "b", Range: "0:39"}}, Outputs: []string{"2*b"}, Table: table}
			if _, err := Run(t.Context(), c, circuit, small); err == nil || !strings.Contains(err.Error(), `row 3: column "b" is 40`) {
				t.Errorf("with table %q: %v", table, err)
			}
		}
	})

	t.Run("a circuit may read no column", func(t *testing.T) {
		must(Run(t.Context(), s.Client(keep...), outputs("n=count()"), Data{Lines: []int{2, 3}}))
		account := must(openEvidence([]evidence.Exchange{{Statement: last.Receipt.Statement, Inputs: last.Inputs, Outputs: last.Outputs, Secret: last.Secret}}))
		if account.Answered != `{"n":2}` {
			t.Errorf("got %+v", account)
		}
	})

	t.Run("a changed reply is not decrypted", func(t *testing.T) {
		if result, err := Run(t.Context(), s.Dishonest(cheat.FlipOutput).Client(), outputs("a*b"), small); result != nil || !errors.Is(err, verifier.ErrFailed) {
			t.Errorf("got %v, %v", result, err)
		}
	})

	t.Run("a padded reply stops the run at once", func(t *testing.T) {
		calls := 0
		c := s.Dishonest(func(r cheat.Request, honest func(cheat.Request) cheat.Response) cheat.Response {
			response := honest(r)
			if !r.IsCall() {
				return response
			}
			calls++
			proof, output := response.Parts()
			return response.With(proof, append(slices.Clone(output), 0))
		}).Client()
		_, err := Run(t.Context(), c, outputs("sum(a)"), Data{Columns: []Column{column("a", 1<<20, func(int) int64 { return 1 })}})
		if !errors.Is(err, verifier.ErrFailed) || calls != 1 {
			t.Errorf("after %d calls: %v", calls, err)
		}
	})

	t.Run("evidence shows only the question that was sent", func(t *testing.T) {
		must(Run(t.Context(), s.Client(keep...), outputs("y=sum(a*b)"), small))
		open := func(old, edited string) (evidence.Account, error) {
			secret := strings.Replace(string(last.Secret), old, edited, 1)
			return openEvidence([]evidence.Exchange{{Statement: last.Receipt.Statement, Inputs: last.Inputs, Outputs: last.Outputs, Secret: []byte(secret)}})
		}
		if account := must(open("", "")); account.Answered != `{"y":90}` || !strings.Contains(account.Asked, "column a: 1, -2, 3") {
			t.Errorf("got %+v", account)
		}
		for old, edited := range map[string]string{"[1,-2,3]": "[1,-2,4]", "sum(a*b)": "sum(a*a+b)", `"Version":1`: `"Version":2`} {
			if account, err := open(old, edited); err == nil {
				t.Errorf("with %s, got %+v", edited, account)
			}
		}
	})
}

// With another's evaluation keys, an honest enclave returns garbage for a true question.
func TestEvidenceNeedsTheRightEvaluationKeys(t *testing.T) {
	enclave, task := newLocal(nil), must(newTask(outputs("y=sum(a*b)"), small, nil))
	for keySeed, valid := range map[byte]bool{0: true, 1: false} {
		keys := task.KeyMessages(task.Secret([32]byte{keySeed}))
		enclave.exchange(t, keys)
		x := evidence.Exchange{Statement: enclave.Statement(), Secret: must(task.witness(seeds{}))}
		for m := range task.Messages(task.Secret([32]byte{}), keysDigest(keys), [32]byte{}) {
			x.Inputs = append(x.Inputs, m.Input)
		}
		x.Outputs = enclave.exchange(t, x.Inputs)
		if account, err := openEvidence([]evidence.Exchange{x}); err == nil != valid {
			t.Errorf("with the keys of seed %d: %+v, %v", keySeed, account, err)
		}
	}
}

func TestAnotherSchemeIsRefused(t *testing.T) {
	statement := newLocal(nil).Statement()
	statement.Scheme = "rlwe/2"
	if _, err := readStatement(statement); err == nil {
		t.Error("the client would encrypt for a scheme that it does not know")
	}
}
