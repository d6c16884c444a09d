package server

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/argos/argos/enclave"
	"github.com/argos/argos/fhe/internal/inference"
	"github.com/argos/argos/fhe/internal/model"
	"github.com/argos/argos/fhe/internal/model/modeltest"
	"github.com/argos/argos/internal/data/apps"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/lattice"
	"github.com/argos/argos/transcript"
)

// A served model has one client's query of one row, and the keys for it.
type served struct {
	enclave.Version
	plan  *model.Plan
	file  []byte
	query *inference.Query
	keys  [][]byte
	input []byte
}

func serveModel(t testing.TB, plan *model.Plan) *served {
	plan.Deviation = 1e-6
	s := &served{plan: plan, file: modeltest.File(t, plan)}
	s.Version = must(Load(bytes.NewReader(s.file)))
	features := func(int) []float64 { return make([]float64, plan.Widths()[0]) }
	s.query = must(inference.NewShape(&plan.Spec)).NewQuery(lattice.Seed{3}, 1, features)
	s.keys = must(s.query.KeyMessages())

	var digests []transcript.Digest
	for _, message := range s.keys {
		digests = append(digests, sha256.Sum256(message))
	}
	var name transcript.Digest
	if len(digests) > 0 {
		name = transcript.KeysDigest(digests)
	}
	for m := range s.query.Messages(name, lattice.Seed{4}) {
		s.input = m.Input
	}
	return s
}

func TestBadQueriesOfAModel(t *testing.T) {
	s := serveModel(t, modeltest.Linear(30, 1))
	_, request, _ := apps.CutRows(s.input)
	declaring := func(rows int) []byte { return append(apps.AppendRows(nil, rows), request...) }
	batch := s.input[len(s.input)-s.query.BatchSize():]
	named := slices.Clone(s.input)
	named[len(s.input)-len(request)] = 1
	unreduced := append(slices.Clone(s.input[:len(s.input)-16]), bytes.Repeat([]byte{0xff}, 16)...)

	for want, inputs := range map[string][][]byte{
		"neither a query":      {request},
		"has 0 rows":           {declaring(0)},
		"has 2147483647 rows":  {declaring(math.MaxInt32)},
		"and must have 102464": {declaring(137)},
		"has 102464 bytes":     {slices.Concat(s.input, batch)},
		"has 51231 bytes":      {s.input[:len(s.input)-1]},
		"the query's last row": {s.input, batch},
		"the public key":       {s.input[:100]},
		"and only then":        {named},
		"malformed polynomial": {unreduced},
	} {
		if _, err := call(s, inputs...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, err := call(s, s.input); err != nil {
		t.Error(err)
	}
}

func TestAModelTakesOnlyItsOwnKeys(t *testing.T) {
	shallow := serveModel(t, modeltest.Forest(1, 2, 1))
	deeper := serveModel(t, modeltest.Forest(1, 2, 2))
	if _, err := call(shallow, shallow.input); !errors.Is(err, enclave.ErrKeysMissing) {
		t.Errorf("before the upload: %v", err)
	}
	must(call(shallow, shallow.keys...))
	must(call(shallow, shallow.input))

	// The query of the deeper model names the keys of the other, whose level is too low.
	const notThose = "the keys are not those that the service needs"
	start := len(apps.AppendRows(nil, 1)) + len(transcript.Digest{})
	mixed := slices.Concat(shallow.input[:start], deeper.input[start:])
	for name, inputs := range map[string][][]byte{"upload": shallow.keys, "query": {mixed}} {
		if _, err := call(deeper, inputs...); err == nil || err.Error() != notThose {
			t.Errorf("the %s: %v", name, err)
		}
	}
}

func TestADeltaChangesAModelsWeights(t *testing.T) {
	s := serveModel(t, modeltest.Linear(300, 1))
	withBias := func(bias float64) (enclave.Version, error) {
		s.plan.Layers[0].Bias[0] = bias
		next := modeltest.File(t, s.plan)
		var delta bytes.Buffer
		err := dataset.Diff(&delta, bytes.NewReader(s.file), bytes.NewReader(next), int64(len(s.file)),
			int64(len(next)))
		if err != nil {
			t.Fatal(err)
		}
		return s.Version.(enclave.Updater).Update(&delta)
	}
	output := func(v enclave.Version) float64 { return must(s.query.Decrypt(must(call(v, s.input))))[0][0] }

	before := s.plan.Layers[0].Bias[0]
	updated := must(withBias(0.03125))
	if old, next := output(s), output(updated); math.Abs(old-before) > 1e-9 || math.Abs(next-0.03125) > 1e-9 {
		t.Errorf("the versions give %v and %v", old, next)
	}
	if _, err := withBias(0.5); !errors.Is(err, model.ErrInvalid) {
		t.Errorf("a delta to a plan that overflows: %v", err)
	}
}

// FuzzModelCalls writes a patch over a query or an upload, and cuts it short.
func FuzzModelCalls(f *testing.F) {
	trees := serveModel(f, modeltest.Forest(1, 3, 1))
	must(call(trees, trees.keys...))
	models := []*served{serveModel(f, modeltest.Linear(3, 2)), trees}
	for target := range uint8(4) {
		f.Add(target, uint32(0), uint32(0), []byte{})
		f.Add(target, uint32(16), uint32(0), []byte{2})
		f.Add(target, uint32(100), uint32(1), []byte{0xff})
	}
	f.Fuzz(func(t *testing.T, target uint8, at, cut uint32, patch []byte) {
		s := models[min(target%4, 1)]
		inputs := [][]byte{s.input}
		if target%4 > 1 {
			inputs = slices.Clone(s.keys[:target%4-1])
		}
		last := slices.Clone(inputs[len(inputs)-1])
		copy(last[int(at)%len(last):], patch)
		inputs[len(inputs)-1] = last[:len(last)-int(cut)%len(last)]

		_, err := call(s, inputs...)
		if err != nil && strings.Contains(err.Error(), "the program failed") {
			t.Fatal(err)
		}
		if err == nil && target%4 != 2 && int(cut)%len(last) != 0 {
			t.Fatal("a message that is cut short was accepted")
		}
	})
}
