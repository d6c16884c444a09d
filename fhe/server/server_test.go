package server

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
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
	return must(dataset.Encode(dataset.Header{Kind: dataset.Table, Columns: []dataset.Column{{Name: "w", Max: 100}}}, dataset.Salt{}, records))
}

var (
	bare      = must(Load(strings.NewReader("")))
	withTable = must(Load(bytes.NewReader(table(1, 2, 3))))
	set       = scheme.Sets[1]
	secret    = set.NewSecret(lattice.Seed{1}, 2)
	input     = secret.AppendResidues(nil, lattice.NewStream(lattice.Seed{2}, ""), set.Lane(scheme.PlainPrimes(20)[0]), slices.Repeat([]uint64{3}, set.N()))
)

func call(v enclave.Version, inputs ...[]byte) (reply []byte, err error) {
	x := v.Open().(*exchange)
	defer x.Close()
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
	return secret.AppendKey(program.KeyHeader{Set: set, Primes: 2, Step: step, Remaining: remaining}.Append(nil), step)
}

func digest(key []byte) transcript.Digest {
	return transcript.KeysDigest([]transcript.Digest{sha256.Sum256(key)})
}

var relinearization = key(0, 0)

// square is the request for sum(x²) over two chunks, after a change to it.
func square(change func(*program.Program, *program.Request)) []byte {
	p := &program.Program{
		Set: set, Primes: 2, PlainWidth: 20, Lanes: 1, Inputs: 1,
		Steps:   []program.Step{{Op: program.Load}, {Op: program.Multiply, Args: []int{0, 0}}},
		Outputs: []program.Output{{Step: 1, Sum: true}},
	}
	r := program.Request{Keys: digest(relinearization), Chunks: 2}
	if change != nil {
		change(p, &r)
	}
	r.Program = p.Marshal()
	return r.Append(nil)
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
	request := square(func(_ *program.Program, r *program.Request) { r.Keys = digest(other) })
	if _, err := call(bare, request); !errors.Is(err, enclave.ErrKeysMissing) {
		t.Fatalf("before the upload: %v", err)
	}
	before := must(call(bare, relinearization))
	before = append(before, must(call(bare, square(nil), input, input))...)
	must(call(bare, other))
	if !bytes.Equal(must(call(bare, square(nil), input, input)), before) || bytes.Equal(must(call(bare, request, input, input)), before) {
		t.Error("one client's keys were used for another")
	}
}

func TestBadMessagesAreRefused(t *testing.T) {
	must(call(bare, relinearization))
	must(call(bare, key(1, 0)))
	steps := func(steps ...program.Step) [][]byte {
		return [][]byte{square(func(p *program.Program, _ *program.Request) { p.Steps = append(p.Steps, steps...) })}
	}
	changed := func(change func(p *program.Program, r *program.Request)) [][]byte { return [][]byte{square(change)} }
	combine := func(primes int, constant scheme.Constant, args ...int) program.Step {
		return program.Step{Op: program.Combine, Primes: primes, Args: args, Weights: [][]scheme.Constant{make([]scheme.Constant, len(args))}, Constant: []scheme.Constant{constant}}
	}
	unreduced := func(data []byte) []byte { return slices.Concat(data[:len(data)-6], bytes.Repeat([]byte{0xff}, 6)) }
	deep := func(n int, outputs bool) func(*program.Program, *program.Request) {
		return func(p *program.Program, _ *program.Request) {
			p.Set, p.Primes = scheme.Sets[3], 17
			for range n {
				if p.Steps = append(p.Steps, program.Step{Op: program.Relinearize, Args: []int{1}}); outputs {
					p.Outputs = append(p.Outputs, program.Output{Step: len(p.Steps) - 1})
				}
			}
		}
	}
	for name, c := range map[string]struct {
		inputs [][]byte
		want   string
	}{
		"empty":            {[][]byte{nil}, "not an FHE request"},
		"next version":     {[][]byte{{2, 2}}, "version 1"},
		"cut request":      {[][]byte{square(nil)[:50]}, "truncated"},
		"too much":         {[][]byte{square(nil), input, input, {0}}, "bytes follow"},
		"too much at once": {[][]byte{slices.Concat(square(nil), input, input, []byte{0})}, "bytes follow"},
		"unreduced input":  {[][]byte{square(nil), unreduced(input)}, "malformed polynomial"},
		"unreduced key":    {[][]byte{unreduced(relinearization)}, "malformed polynomial"},
		"cut key":          {[][]byte{relinearization[:len(relinearization)-1]}, "wrong length"},
		"keys disordered":  {[][]byte{key(1, 1), key(0, 0)}, "does not follow"},
		"key after last":   {[][]byte{relinearization, key(1, 0)}, "does not follow"},
		"odd rotation":     {[][]byte{key(3, 0)}, "rotates by 3"},
		"huge keys":        {[][]byte{{1, 1, 15, 17, 0, 9}}, "the limit is"},
		"keyless set":      {[][]byte{{1, 1, 12, 1, 0, 0}}, "no evaluation keys"},
		"other key":        {changed(func(_ *program.Program, r *program.Request) { r.Keys = digest(key(1, 0)) }), "lack the one"},
		"no key":           {changed(func(_ *program.Program, r *program.Request) { r.Keys = transcript.Digest{} }), "must name"},
		"keys' parameters": {changed(func(p *program.Program, _ *program.Request) { p.Primes = 3 }), "other parameters"},
		"insecure":         {changed(func(p *program.Program, _ *program.Request) { p.Primes = 4 }), "no built-in"},
		"plain modulus":    {changed(func(p *program.Program, _ *program.Request) { p.PlainWidth = 21 }), "no built-in"},
		"no chunks":        {changed(func(_ *program.Program, r *program.Request) { r.Chunks = 0 }), "no input"},
		"stray output":     {changed(func(p *program.Program, _ *program.Request) { p.Outputs[0].Step = 2 }), "names no step"},
		"no table":         {changed(func(p *program.Program, _ *program.Request) { p.Plain = p.Steps[:1] }), "table step 0"},
		"unknown op":       {steps(program.Step{Op: 99, Args: []int{0}}), "step 2"},
		"forward":          {steps(program.Step{Op: program.Rescale, Args: []int{2}}), "step 2"},
		"stray input":      {steps(program.Step{Op: program.Load, Index: 1}), "step 2"},
		"three parts":      {steps(program.Step{Op: program.Multiply, Args: []int{1, 1}}), "step 2"},
		"last prime":       {steps(program.Step{Op: program.Rescale, Args: []int{0}}, program.Step{Op: program.Rescale, Args: []int{2}}), "step 3"},
		"primes regained":  {steps(program.Step{Op: program.Rescale, Args: []int{0}}, combine(2, scheme.Constant{}, 2)), "step 3"},
		"second encoding":  {steps(combine(2, scheme.Constant{Mantissa: 1, Shift: 1})), "normal form"},
		"work":             {changed(deep(1000, false)), "units of work for one chunk"},
		"memory":           {changed(deep(100, true)), "bytes of memory"},
		"work in all": {changed(func(p *program.Program, r *program.Request) {
			deep(10, false)(p, r)
			r.Chunks = 1000
		}), "units of work, and"},
		"reply": {changed(func(p *program.Program, _ *program.Request) { p.Outputs = make([]program.Output, 1000) }), "in one reply"},
		"replies of one call": {[][]byte{slices.Concat(square(func(p *program.Program, _ *program.Request) {
			p.Outputs = make([]program.Output, 400)
		}), input, input)}, "one call completes"},
	} {
		if _, err := call(bare, c.inputs...); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
	if !heldMemory.TryAcquire(4 * program.MaxState) {
		t.Fatal("refused exchanges kept memory")
	}
	defer heldMemory.Release(4 * program.MaxState)
	if _, err := call(bare, square(nil), input); !errors.Is(err, enclave.ErrBusy) {
		t.Errorf("with no memory left: %v", err)
	}
}

// column is the request for the table's column times the input.
func column() []byte {
	return slices.Concat(square(func(p *program.Program, r *program.Request) {
		p.Plain, p.Steps[1] = p.Steps[:1:1], program.Step{Op: program.Matrix, Args: []int{0}, Columns: []int{0}}
		r.Keys, r.Chunks = transcript.Digest{}, 1
	}), input)
}

func TestTablesDoNotShareEncodings(t *testing.T) {
	other := must(Load(bytes.NewReader(table(1, 2, 4))))
	first := must(call(withTable, column()))
	if bytes.Equal(must(call(other, column())), first) || !bytes.Equal(must(call(withTable, column())), first) {
		t.Error("a reply came from another table")
	}
}

func TestLoadRefusesWhatIsNoValidTable(t *testing.T) {
	good, cell := table(1, 77, 3), dataset.AppendNumbers(nil, []int64{77})
	for want, file := range map[string][]byte{
		"range":           bytes.Replace(good, cell, dataset.AppendNumbers(nil, []int64{101}), 1),
		"invalid dataset": good[:len(good)-1],
		"needs a table":   must(dataset.Encode(dataset.Header{Kind: dataset.Indexed}, dataset.Salt{}, []dataset.Record{{Value: []byte{1}}})),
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
		if err == nil && int64(len(reply)) != cost.Reply() || err != nil && !strings.Contains(err.Error(), "keys") {
			t.Fatalf("an accepted program gave %d bytes of %d: %v", len(reply), cost.Reply(), err)
		}
	})
}
