package server

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/argos/argos/enclave"
	"github.com/argos/argos/fhe/internal/program"
	"github.com/argos/argos/fhe/internal/scheme"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/lattice"
	"github.com/argos/argos/transcript"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func table(values ...int64) []byte {
	var records []dataset.Record
	for _, x := range values {
		records = append(records, dataset.Record{Value: dataset.AppendNumbers(nil, []int64{x})})
	}
	header := dataset.Header{Kind: dataset.Table, Columns: []dataset.Column{{Name: "w", Max: 100}}}
	return must(dataset.Encode(header, dataset.Salt{}, records))
}

var (
	bare      = must(Load(strings.NewReader("")))
	withTable = must(Load(bytes.NewReader(table(1, 2, 3))))
	set       = scheme.Sets[1]
	secret    = set.NewSecret(lattice.Seed{1}, 2)
	input     = encrypt(3)
)

// encrypt returns a ciphertext with x in every slot.
func encrypt(x uint64) []byte {
	coins := lattice.NewStream(lattice.Seed{2}, "")
	lane := set.Lane(scheme.PlainPrimes(20)[0])
	return secret.AppendResidues(nil, coins, lane, slices.Repeat([]uint64{x}, set.N()))
}

func call(v enclave.Version, inputs ...[]byte) (reply []byte, err error) {
	x := v.Open()
	defer x.(io.Closer).Close()
	for _, in := range inputs {
		output, err := x.Call(context.Background(), slices.Clone(in))
		if err != nil {
			return nil, err
		}
		reply = append(reply, output...)
	}
	return reply, nil
}

func key(step, remaining int) []byte {
	header := program.KeyHeader{Set: set, Primes: 2, Step: step, Remaining: remaining}
	return secret.AppendKey(header.Append(nil), step)
}

func digest(key []byte) transcript.Digest {
	return transcript.KeysDigest([]transcript.Digest{sha256.Sum256(key)})
}

var relinearization = key(0, 0)

// A draft is a request before it is encoded.
type draft struct {
	program.Program
	keys   transcript.Digest
	chunks int
}

// square is the request for sum(x²) over two chunks, after a change to it.
func square(change func(*draft)) []byte {
	d := &draft{
		Program: program.Program{
			Set:        set,
			Primes:     2,
			PlainWidth: 20,
			Lanes:      1,
			Inputs:     1,
			Steps:      []program.Step{{Op: program.Load}, {Op: program.Multiply, Args: []int{0, 0}}},
			Outputs:    []program.Output{{Step: 1, Sum: true}},
		},
		keys:   digest(relinearization),
		chunks: 2,
	}
	if change != nil {
		change(d)
	}
	return program.Request{Keys: d.keys, Chunks: d.chunks, Program: d.Marshal()}.Append(nil)
}

// deepen adds n relinearisations under the largest parameters, and perhaps outputs them.
func (d *draft) deepen(n int, outputs bool) {
	d.Set, d.Primes = scheme.Sets[3], 17
	for range n {
		d.Steps = append(d.Steps, program.Step{Op: program.Relinearize, Args: []int{1}})
		if outputs {
			d.Outputs = append(d.Outputs, program.Output{Step: len(d.Steps) - 1})
		}
	}
}

func TestTheStreamMayBeCutAnywhere(t *testing.T) {
	must(call(bare, relinearization))
	whole := must(call(bare, slices.Concat(square(nil), input, input)))
	if len(whole) != set.OutputSize(true) {
		t.Fatalf("the reply has %d bytes", len(whole))
	}
	for _, size := range []int{1000, len(input), len(input) + 1} {
		pieces := slices.AppendSeq([][]byte{square(nil)}, slices.Chunk(slices.Concat(input, input), size))
		if !bytes.Equal(must(call(bare, pieces...)), whole) {
			t.Errorf("pieces of %d bytes give another reply", size)
		}
	}
}

func TestKeysAreNamedByWhatWasUploaded(t *testing.T) {
	other := slices.Clone(relinearization)
	other[10] ^= 1
	request := square(func(d *draft) { d.keys = digest(other) })
	if _, err := call(bare, request); !errors.Is(err, enclave.ErrKeysMissing) {
		t.Fatalf("before the upload: %v", err)
	}
	before := must(call(bare, relinearization))
	before = append(before, must(call(bare, square(nil), input, input))...)
	must(call(bare, other))
	after := must(call(bare, square(nil), input, input))
	withOther := must(call(bare, request, input, input))
	if !bytes.Equal(after, before) || bytes.Equal(withOther, before) {
		t.Error("one client's keys were used for another")
	}
}

func messages(inputs ...[]byte) [][]byte { return inputs }

func changed(change func(*draft)) [][]byte { return messages(square(change)) }

func withSteps(steps ...program.Step) [][]byte {
	return changed(func(d *draft) { d.Steps = append(d.Steps, steps...) })
}

func op(op program.Op, args ...int) program.Step { return program.Step{Op: op, Args: args} }

func combine(primes int, constant scheme.Constant, args ...int) program.Step {
	return program.Step{
		Op:       program.Combine,
		Primes:   primes,
		Args:     args,
		Weights:  [][]scheme.Constant{make([]scheme.Constant, len(args))},
		Constant: []scheme.Constant{constant},
	}
}

// unreduced sets the last coefficient of a message to 2^48 − 1.
func unreduced(data []byte) []byte {
	return slices.Concat(data[:len(data)-6], bytes.Repeat([]byte{0xff}, 6))
}

func TestBadMessagesAreRefused(t *testing.T) {
	must(call(bare, relinearization))
	must(call(bare, key(1, 0)))
	manyChunks := func(d *draft) {
		d.deepen(10, false)
		d.chunks = 1000
	}
	manyOutputs := square(func(d *draft) { d.Outputs = make([]program.Output, 400) })
	for _, c := range []struct {
		name   string
		inputs [][]byte
		want   string
	}{
		{"empty", [][]byte{nil}, "not an FHE request"},
		{"next version", messages([]byte{2, 2}), "version 1"},
		{"cut request", messages(square(nil)[:50]), "truncated"},
		{"too much", messages(square(nil), input, input, []byte{0}), "bytes follow"},
		{"too much at once", messages(slices.Concat(square(nil), input, input, []byte{0})), "bytes follow"},
		{"unreduced input", messages(square(nil), unreduced(input)), "malformed polynomial"},

		{"unreduced key", messages(unreduced(relinearization)), "malformed polynomial"},
		{"cut key", messages(relinearization[:len(relinearization)-1]), "wrong length"},
		{"keys disordered", messages(key(1, 1), key(0, 0)), "does not follow"},
		{"key after last", messages(relinearization, key(1, 0)), "does not follow"},
		{"odd rotation", messages(key(3, 0)), "rotates by 3"},
		{"huge keys", messages([]byte{1, 1, 15, 17, 0, 9}), "the limit is"},
		{"keyless set", messages([]byte{1, 1, 12, 1, 0, 0}), "no evaluation keys"},
		{"other key", changed(func(d *draft) { d.keys = digest(key(1, 0)) }), "lack the one"},
		{"no key", changed(func(d *draft) { d.keys = transcript.Digest{} }), "must name"},
		{"keys' parameters", changed(func(d *draft) { d.Primes = 3 }), "other parameters"},

		{"insecure", changed(func(d *draft) { d.Primes = 4 }), "no built-in"},
		{"plain modulus", changed(func(d *draft) { d.PlainWidth = 21 }), "no built-in"},
		{"no chunks", changed(func(d *draft) { d.chunks = 0 }), "no input"},
		{"stray output", changed(func(d *draft) { d.Outputs[0].Step = 2 }), "names no step"},
		{"no table", changed(func(d *draft) { d.Plain = d.Steps[:1] }), "table step 0"},
		{"unknown op", withSteps(op(99, 0)), "step 2"},
		{"forward", withSteps(op(program.Rescale, 2)), "step 2"},
		{"stray input", withSteps(program.Step{Op: program.Load, Index: 1}), "step 2"},
		{"three parts", withSteps(op(program.Multiply, 1, 1)), "step 2"},
		{"last prime", withSteps(op(program.Rescale, 0), op(program.Rescale, 2)), "step 3"},
		{"primes regained", withSteps(op(program.Rescale, 0), combine(2, scheme.Constant{}, 2)), "step 3"},
		{"second encoding", withSteps(combine(2, scheme.Constant{Mantissa: 1, Shift: 1})), "normal form"},

		{"work", changed(func(d *draft) { d.deepen(1000, false) }), "units of work for one chunk"},
		{"memory", changed(func(d *draft) { d.deepen(100, true) }), "bytes of memory"},
		{"work in all", changed(manyChunks), "units of work, and"},
		{"reply", changed(func(d *draft) { d.Outputs = make([]program.Output, 1000) }), "in one reply"},
		{"replies of one call", messages(slices.Concat(manyOutputs, input, input)), "one call completes"},
	} {
		if _, err := call(bare, c.inputs...); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.name, err, c.want)
		}
	}

	if heldMemory.Used() != 0 {
		t.Fatal("refused exchanges kept memory")
	}
	working := heldMemory.Lease(func() {})
	if err := working.Reserve(heldMemory.Size, heldMemory.Size); err != nil {
		t.Fatal(err)
	}
	defer working.End()
	if _, err := call(bare, square(nil), input); !errors.Is(err, enclave.ErrBusy) {
		t.Errorf("with no memory left: %v", err)
	}
}

// column is the request for the table's column times the input.
func column() []byte {
	request := square(func(d *draft) {
		d.Plain = []program.Step{{Op: program.Load}}
		d.Steps[1] = program.Step{Op: program.Matrix, Args: []int{0}, Columns: []int{0}}
		d.keys = transcript.Digest{}
		d.chunks = 1
	})
	return slices.Concat(request, input)
}

func TestTablesDoNotShareEncodings(t *testing.T) {
	other := must(Load(bytes.NewReader(table(1, 2, 4))))
	first := must(call(withTable, column()))
	if bytes.Equal(must(call(other, column())), first) || !bytes.Equal(must(call(withTable, column())), first) {
		t.Error("a reply came from another table")
	}
}

func TestLoadRefusesWhatIsNoValidTable(t *testing.T) {
	good := table(1, 77, 3)
	cell := dataset.AppendNumbers(nil, []int64{77})
	records := []dataset.Record{{Value: []byte{1}}}
	for want, file := range map[string][]byte{
		"range":           bytes.Replace(good, cell, dataset.AppendNumbers(nil, []int64{101}), 1),
		"invalid dataset": good[:len(good)-1],
		"needs a table":   must(dataset.Encode(dataset.Header{Kind: dataset.Indexed}, dataset.Salt{}, records)),
	} {
		if _, err := Load(bytes.NewReader(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// FuzzProgram runs whatever the checks accept, on one real ciphertext.
func FuzzProgram(f *testing.F) {
	must(call(bare, relinearization))
	for _, message := range [][]byte{square(nil), column()} {
		request, _, _ := program.ParseRequest(message)
		f.Add(request.Program)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = call(bare, data)
		p, err := program.Parse(data)
		if err != nil {
			return
		}
		if !bytes.Equal(p.Marshal(), data) {
			t.Fatal("an accepted program does not encode to the same bytes")
		}
		cost, err := p.Check(1, withTable.(*version).size)
		if err != nil || cost.Upload() != int64(len(input)) || cost.JobWork > 1<<26 {
			return
		}
		request := program.Request{Chunks: 1, Program: data}
		if len(cost.Keys) > 0 {
			request.Keys = digest(relinearization)
		}
		reply, err := call(withTable, request.Append(nil), input)
		if err != nil && strings.Contains(err.Error(), "keys") {
			return // it needs other keys than those that were uploaded
		}
		if err != nil || int64(len(reply)) != cost.Reply() {
			t.Fatalf("an accepted program gave %d bytes of %d: %v", len(reply), cost.Reply(), err)
		}
	})
}
