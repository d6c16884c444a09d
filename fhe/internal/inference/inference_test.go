package inference

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/tuneinsight/lattigo/v5/core/rlwe"

	"github.com/argos/argos/fhe/internal/keyupload"
	"github.com/argos/argos/fhe/internal/model"
	"github.com/argos/argos/fhe/internal/model/modeltest"
	"github.com/argos/argos/internal/lattice"
	"github.com/argos/argos/transcript"
)

func finished(plan *model.Plan) *model.Plan {
	plan.Deviation = must(Deviation(plan))
	return plan
}

// A session is both halves of a query, in this process.
type session struct {
	plan     *model.Plan
	model    *Model
	query    *Query
	features [][]float64
	keys     rlwe.EvaluationKeySet
	digest   transcript.Digest
}

func newSession(plan *model.Plan, rows [][]float64) *session {
	s := &session{plan: plan, model: must(NewModel(plan))}
	for _, row := range rows {
		features, _ := plan.Features(row)
		s.features = append(s.features, features)
	}
	s.query = s.model.NewQuery(lattice.Seed{1}, len(rows), func(row int) []float64 { return s.features[row] })
	if s.model.Keys() == nil {
		return s
	}

	store := keyupload.NewStore(keyupload.MaxMemory)
	upload := store.Receive(s.model.Codec(), keyupload.Exactly(s.model.Keys()), func(_, _ int64) error { return nil })
	var digests []transcript.Digest
	for _, message := range must(s.query.KeyMessages()) {
		check(upload.Add(message))
		digests = append(digests, sha256.Sum256(message))
	}
	s.digest = transcript.KeysDigest(digests)
	s.keys = must(store.Find(s.digest, s.model.Codec())).Evaluation
	return s
}

func (s *session) input() (input []byte) {
	for m := range s.query.Messages(s.digest, lattice.Seed{2}) {
		input = append(input, m.Input...)
	}
	return input
}

func (s *session) answer(input []byte) (reply []byte) {
	request, batches, err := s.model.ParseRequest(input)
	check(err)
	remaining := request.Rows
	for batch := range slices.Chunk(batches, s.model.BatchSize()) {
		rows := min(remaining, s.model.packing.capacity())
		reply = append(reply, must(s.model.Evaluate(batch, rows, request.Public, s.keys))...)
		remaining -= rows
	}
	return reply
}

// noise returns the root mean square of the outputs' errors, and the largest.
func (s *session) noise(outputs [][]float64) (deviation, worst float64) {
	var squares, count float64
	for k, features := range s.features {
		for i, want := range s.plan.Run(features) {
			difference := math.Abs(outputs[k][i] - want)
			squares += difference * difference
			worst = max(worst, difference)
			count++
		}
	}
	return math.Sqrt(squares / count), worst
}

func TestEncryptedOutputsAreThePlans(t *testing.T) {
	for _, c := range []struct {
		name string
		plan *model.Plan
		rows int
		long bool
	}{
		{"one input", modeltest.Linear(1, 1), 3, false},
		{"linear, in three batches", modeltest.Linear(30, 3), 300, false},
		{"the widest linear", modeltest.Linear(4096, 1), 20, false},
		{"stumps", modeltest.Forest(1, 3, 1), 50, false},
		{"trees", modeltest.Forest(5, 6, 3), 100, false},
		{"a narrowing network", modeltest.Network([]int{37, 3, 1}, 4), 257, true},
		{"more outputs than neurons", modeltest.Network([]int{1, 2, 9}, 2), 30, true},
		{"deep trees", modeltest.Forest(8, 3, 12), 100, true},
		{"degree 127", modeltest.Network([]int{9, 16, 5}, 127), 100, true},
		{"two hidden layers", modeltest.Network([]int{5, 8, 4, 2}, 16), 100, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			if c.long && testing.Short() {
				t.Skip("long: run without -short")
			}
			s := newSession(finished(c.plan), modeltest.Rows(c.plan, c.rows))
			deviation, worst := s.noise(must(s.query.Decrypt(s.answer(s.input()))))
			t.Logf("%s: noise %.2g, at worst %.2g, of %.2g declared; wear %.2g",
				s.model.Parameters(), deviation, worst, c.plan.Deviation, s.model.Wear(1))
			if deviation > c.plan.Deviation || worst > tail*c.plan.Deviation || worst > 1e-5 {
				t.Error("the noise is more than the header says")
			}
		})
	}
}

func TestEverySetIsSecure(t *testing.T) {
	for _, set := range append([]*parameterSet{linearSet}, layeredSets...) {
		if err := lattice.CheckSecurity(set.n(), slices.Concat(set.q, set.p)...); err != nil {
			t.Errorf("%s: %v", set.name(), err)
		}
	}
}

// Anyone who knows a product's mask and the query's can divide them, and has the weights.
func TestNoTwoRepliesShareAMask(t *testing.T) {
	plan := finished(modeltest.Linear(30, 1))
	s := newSession(plan, modeltest.Rows(plan, 1))
	input := s.input()
	first, second := s.answer(input), s.answer(input)
	if bytes.Equal(first[:64], second[:64]) {
		t.Error("the mask follows from the query and the weights")
	}
	if mask := linearSet.rings[0].EncodedSize(); len(first) > mask+8 {
		t.Errorf("the reply has %d bytes beside its mask, for one score", len(first)-mask)
	}
}

// A client declares one row, to be charged for one, and fills the ciphertext with more.
func TestAReplyHoldsOnlyTheDeclaredRowsScores(t *testing.T) {
	plan := finished(modeltest.Forest(2, 3, 2))
	s := newSession(plan, modeltest.Rows(plan, 4))
	request, batch, err := s.model.ParseRequest(s.input())
	check(err)
	reply := must(s.model.Evaluate(batch, 1, request.Public, s.keys))

	outputs := must(s.query.Decrypt(reply))
	if want := plan.Run(s.features[0])[0]; math.Abs(outputs[0][0]-want) > 1e-6 {
		t.Errorf("the declared row gives %v, want %v", outputs[0], want)
	}
	for k, output := range outputs[1:] {
		if math.Abs(output[0]) > 1e-6 {
			t.Errorf("row %d gives %v", k+2, output)
		}
	}
	// Two coefficients for each slot of a score leave no room for a partial sum.
	if got, want := len(s.model.packing.positions(1)), 2*s.model.packing.capacity(); got != want {
		t.Errorf("the reply has %d coefficients, want %d", got, want)
	}
}

func TestUnsafePlansAreRefused(t *testing.T) {
	for name, spoil := range map[string]func(*model.Plan){
		"a hidden layer overflows": func(p *model.Plan) { p.Layers[0].Weights[1][2] = 1.5 },
		"an output overflows":      func(p *model.Plan) { p.Layers[1].Bias[0] = 1.5 },
		"a huge weight":            func(p *model.Plan) { p.Layers[1].Weights[0][0] = 1e300 },
		"a wild polynomial":        func(p *model.Plan) { p.Layers[0].Polynomial[7] = 9 },
		"too small an error bound": func(p *model.Plan) { p.MaxError = 1e-9 },
		"too little noise":         func(p *model.Plan) { p.Deviation /= 3 },
	} {
		plan := finished(modeltest.Network([]int{4, 4, 2}, 7))
		if name != "too little noise" {
			plan.Deviation = 1
		}
		spoil(plan)
		if _, err := NewModel(plan); !errors.Is(err, model.ErrInvalid) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestTooDeepAModelIsRefusedWithTheReason(t *testing.T) {
	_, err := Estimate(&modeltest.Network([]int{2, 2, 2, 2}, 511).Spec)
	if got, want := fmt.Sprint(err), "the model takes 21 multiplications in a row"; !strings.HasPrefix(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOnlyAKeptKeysResultsAreFlooded(t *testing.T) {
	plan := finished(modeltest.Forest(2, 3, 2))
	shape := must(NewShape(&plan.Spec))
	const output = 0.00005 / 32 // halfway between two steps of the rounding
	spread := func(keyIsKept bool) float64 {
		rows := make([][]float64, 100)
		for k := range rows {
			rows[k] = []float64{output}
		}
		shape.Release(rows, keyIsKept)
		scores := slices.Concat(rows...)
		return (slices.Max(scores) - slices.Min(scores)) / plan.Scores[0].Radius()
	}
	if got := spread(false); got != 0 {
		t.Errorf("a fresh key's results spread by %g", got)
	}
	if got := spread(true); got == 0 || got > 2*releaseError(&plan.Spec) {
		t.Errorf("a kept key's results spread by %g", got)
	}
}

func TestWearCountsPaddedRows(t *testing.T) {
	shape := must(NewShape(&finished(modeltest.Forest(2, 3, 2)).Spec))
	if one := shape.Wear(1); one <= 0 || shape.Wear(5) != 8*one || shape.Wear(8) != 8*one {
		t.Errorf("1, 5 and 8 rows wear %g, %g and %g", one, shape.Wear(5), shape.Wear(8))
	}
	if got := must(NewShape(&modeltest.Linear(3, 1).Spec)).Wear(1); got != 1 {
		t.Errorf("a linear model's key wears %g, and must serve once", got)
	}
}
