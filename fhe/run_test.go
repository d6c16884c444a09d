package fhe

import (
	"bytes"
	"encoding/json"
	"errors"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/argos/argos/client"
	"github.com/argos/argos/fhe/internal/program"
	"github.com/argos/argos/fhe/internal/syntax"
	"github.com/argos/argos/internal/attest/evidence"
	"github.com/argos/argos/internal/serve/cheat"
	"github.com/argos/argos/internal/test/testenv"
	"github.com/argos/argos/verifier"
)

func TestRun(t *testing.T) {
	t.Parallel()
	s := testenv.Start(t, testenv.Options{})
	for _, c := range []struct {
		name string
		test func(*testing.T, *testenv.Server)
	}{
		{"100,000 negative rows at depth 3", testManyRows},
		{"a sum's reply does not grow with the rows", testReplySize},
		{"keys go up once, and again when they are dropped", testKeyUpload},
		{"only exact circuits keep their key", testKeyReuse},
		{"the server does not see a value fall outside its range", testRangeError},
		{"a circuit may read no column", testNoColumn},
		{"a changed reply is not decrypted", testChangedReply},
		{"a padded reply stops the run at once", testPaddedReply},
		{"evidence binds what the client compared", testEvidenceOfConditions},
		{"such evidence cannot claim version 1", testEvidenceCannotClaimVersion1},
		{"evidence shows only the question that was sent", testEvidence},
	} {
		t.Run(c.name, func(t *testing.T) { c.test(t, s) })
	}
}

// A recorder is a client that keeps its last verified exchange.
type recorder struct {
	client *client.Client
	last   *client.Result
}

func newRecorder(s *testenv.Server) *recorder {
	r := new(recorder)
	r.client = s.Client(client.KeepInputs(), client.OnVerified(func(results []*client.Result) { r.last = results[0] }))
	return r
}

// run evaluates one output, and returns the exchange as saved evidence holds it.
func (r *recorder) run(t *testing.T, output string, data Data) evidence.Exchange {
	must(Run(t.Context(), r.client, outputs(output), data))
	return evidence.Exchange{
		Statement: r.last.Receipt.Statement,
		Inputs:    r.last.Inputs,
		Outputs:   r.last.Outputs,
		Secret:    r.last.Secret,
	}
}

func testManyRows(t *testing.T, s *testenv.Server) {
	if testing.Short() {
		t.Skip("long: run without -short")
	}
	r := rand.New(rand.NewPCG(1, 1))
	value := func(int) int64 { return r.Int64N(2001) - 1000 }
	a, b := column("a", 1e5, value), column("b", 1e5, value)
	result := must(Run(t.Context(), s.Client(), outputs("y=(a*b-7)^3*(a-b)^2", "sum(y)"), dataOf(a, b)))

	total := new(big.Int)
	for i, got := range result.Outputs[0].Values {
		p := a.Values[i]*b.Values[i] - 7
		d := a.Values[i] - b.Values[i]
		want := new(big.Int).Mul(big.NewInt(p*p*p), big.NewInt(d*d))
		if string(got) != want.String() {
			t.Fatalf("row %d is %s, want %s", i, got, want)
		}
		total.Add(total, want)
	}
	if out := result.Outputs[1]; string(out.Values[0]) != total.String() || out.Bound != 0 {
		t.Errorf("the sum is %s ± %g, want %s", out.Values, out.Bound, total)
	}
	if result.Receipt == nil || len(result.Receipt.Calls) < 2 {
		t.Error("the run is not several calls under one receipt")
	}
}

func testReplySize(t *testing.T, s *testenv.Server) {
	size := func(rows int) int {
		x := newRecorder(s).run(t, "sum(a)", dataOf(repeated("a", rows, 3)))
		return len(slices.Concat(x.Outputs...))
	}
	if few, many := size(10), size(100000); few != many {
		t.Errorf("the replies have %d and %d bytes", few, many)
	}
}

func testKeyUpload(t *testing.T, s *testenv.Server) {
	var sent atomic.Int64
	c := s.Dishonest(func(r cheat.Request, honest func(cheat.Request) cheat.Response) cheat.Response {
		sent.Add(int64(len(r.Body)))
		return honest(r)
	}).Client()
	circuit := outputs("sum(a*b)")
	e := must(Explain(circuit, small, nil))
	run := func(when string, wantUpload bool) {
		sent.Store(0)
		got := must(Run(t.Context(), c, circuit, small)).Outputs[0].Values[0]
		uploaded := sent.Load() > e.Upload+e.Keys
		if got != "90" || uploaded != wantUpload {
			t.Errorf("the run %s gave %s and sent %d bytes", when, got, sent.Load())
		}
	}

	run("at first", true)
	run("after that", false)
	s.Stop()
	s.Restart()
	run("after a restart", true)
}

func testKeyReuse(t *testing.T, s *testenv.Server) {
	c := s.Client()
	seedsOf := func(text string) seeds {
		r := &run{circuit: outputs(text), data: small}
		attempt := func(shards []*client.Target) error { return r.attempt(t.Context(), shards[0]) }
		if err := errors.Join(r.prepare(), c.Run(t.Context(), program.Application, "", attempt)); err != nil {
			t.Fatal(err)
		}
		return r.seeds
	}
	for text, want := range map[string]bool{"a*b": true, "sin(a/9,-1,1)": false} {
		first, second := seedsOf(text), seedsOf(text)
		if same := first.Key == second.Key; same != want {
			t.Errorf("%s: same secret %t, want %t", text, same, want)
		}
		if first.Coins == second.Coins {
			t.Errorf("%s: the ciphertexts are not new", text)
		}
	}
}

func testRangeError(t *testing.T, s *testenv.Server) {
	c := s.Dishonest(func(r cheat.Request, honest func(cheat.Request) cheat.Response) cheat.Response {
		t.Errorf("the server was asked for %s", r.URL.Path)
		return honest(r)
	}).Client()
	for _, table := range []string{"", "weights"} {
		circuit := Circuit{Inputs: []Input{{Name: "b", Range: "0:39"}}, Outputs: []string{"2*b"}, Table: table}
		_, err := Run(t.Context(), c, circuit, small)
		if err == nil || !strings.Contains(err.Error(), `row 3: column "b" is 40`) {
			t.Errorf("with table %q: %v", table, err)
		}
	}
}

func testNoColumn(t *testing.T, s *testenv.Server) {
	x := newRecorder(s).run(t, "n=count()", Data{Lines: []int{2, 3}})
	if account := must(openEvidence([]evidence.Exchange{x})); account.Answered != `{"n":2}` {
		t.Errorf("got %+v", account)
	}
}

func testChangedReply(t *testing.T, s *testenv.Server) {
	result, err := Run(t.Context(), s.Dishonest(cheat.FlipOutput).Client(), outputs("a*b"), small)
	if result != nil || !errors.Is(err, verifier.ErrFailed) {
		t.Errorf("got %v, %v", result, err)
	}
}

func testPaddedReply(t *testing.T, s *testenv.Server) {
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
	_, err := Run(t.Context(), c, outputs("sum(a)"), dataOf(repeated("a", 1<<20, 1)))
	if !errors.Is(err, verifier.ErrFailed) || calls != 1 {
		t.Errorf("after %d calls: %v", calls, err)
	}
}

func testEvidence(t *testing.T, s *testenv.Server) {
	x := newRecorder(s).run(t, "y=sum(a*b)", small)
	account := must(openEvidence([]evidence.Exchange{x}))
	if account.Answered != `{"y":90}` || !strings.Contains(account.Asked, "column a: 1, -2, 3") {
		t.Errorf("got %+v", account)
	}

	for old, edited := range map[string]string{
		"[1,-2,3]":    "[1,-2,4]",
		"sum(a*b)":    "sum(a*a+b)",
		`"Version":1`: `"Version":2`,
	} {
		forged := x
		forged.Secret = bytes.Replace(x.Secret, []byte(old), []byte(edited), 1)
		if account, err := openEvidence([]evidence.Exchange{forged}); err == nil {
			t.Errorf("with %s, got %+v", edited, account)
		}
	}
}

// Each edit leaves every bit that was encrypted as it is.
func testEvidenceOfConditions(t *testing.T, s *testenv.Server) {
	x := newRecorder(s).run(t, `y=sum(pay*(team=="compilers"))+count(pay>5000 or hired>2030-01-01)`, staff)
	account := must(openEvidence([]evidence.Exchange{x}))
	if account.Answered != `{"y":11302}` || !strings.Contains(account.Asked, `column team: "compilers", " compilers"`) {
		t.Errorf("got %+v", account)
	}

	for old, edited := range map[string]string{
		"5000":       "5001",
		"compilers":  "directors",
		"2019-03-02": "2019-03-03",
	} {
		forged := x
		forged.Secret = bytes.ReplaceAll(x.Secret, []byte(old), []byte(edited))
		if account, err := openEvidence([]evidence.Exchange{forged}); err == nil {
			t.Errorf("with %s, got %+v", edited, account)
		}
	}
}

// Version 1 had no such comparisons, and would read a date in one as a subtraction.
func testEvidenceCannotClaimVersion1(t *testing.T, s *testenv.Server) {
	x := newRecorder(s).run(t, "count(pay>5000)", staff)
	x.Secret = bytes.Replace(x.Secret, []byte(`"Version":2`), []byte(`"Version":1`), 1)
	if account, err := openEvidence([]evidence.Exchange{x}); err == nil {
		t.Errorf("got %+v", account)
	}
}

// In version 1 a date was a subtraction, a large angle was rounded, and an unused step could fail.
func TestEvidenceOfVersion1IsReadAsItWasRun(t *testing.T) {
	enclave := newLocal(nil)
	circuit := outputs("y=sum(b+2015-01-01)+0/sum(a>5)", "z=b*sin(2015^5)+a")
	task := must(newTaskIn(syntax.Version1, circuit, small, nil))
	x := evidence.Exchange{
		Statement: enclave.Statement(),
		Inputs:    enclave.prepare(t, task, seeds{}),
		Secret:    must(json.Marshal(witness{Version: 1, Circuit: circuit, Data: small})),
	}
	x.Outputs = enclave.exchange(t, x.Inputs)
	account := must(openEvidence([]evidence.Exchange{x}))
	if !strings.HasPrefix(account.Answered, `{"y":6109,`) || !strings.Contains(account.Asked, "as arithmetic") {
		t.Errorf("got %+v", account)
	}
}

// With another's evaluation keys, an honest enclave returns garbage for a true question.
func TestEvidenceNeedsTheRightEvaluationKeys(t *testing.T) {
	enclave := newLocal(nil)
	task := must(newTask(outputs("y=sum(a*b)"), small, nil))
	for keySeed, valid := range map[byte]bool{0: true, 1: false} {
		keys := task.KeyMessages(task.Secret([32]byte{keySeed}))
		enclave.exchange(t, keys)
		x := evidence.Exchange{Statement: enclave.Statement(), Secret: must(task.witness(seeds{}))}
		for m := range task.Messages(task.Secret([32]byte{}), keysDigest(keys), [32]byte{}) {
			x.Inputs = append(x.Inputs, m.Input)
		}
		x.Outputs = enclave.exchange(t, x.Inputs)
		account, err := openEvidence([]evidence.Exchange{x})
		if accepted := err == nil; accepted != valid {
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
