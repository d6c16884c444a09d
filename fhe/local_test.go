package fhe

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"math/big"
	"slices"
	"testing"

	"github.com/argos/argos/enclave"
	"github.com/argos/argos/fhe/internal/program"
	"github.com/argos/argos/fhe/internal/scheme"
	"github.com/argos/argos/fhe/server"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/lattice"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A local enclave is the real server code, called in this process.
type local struct {
	enclave.Version
	table *dataset.Header
}

func newLocal(file []byte) local {
	v := must(server.Load(bytes.NewReader(file)))
	return local{v, must(readStatement(v.Statement()))}
}

func (l local) exchange(t testing.TB, inputs [][]byte) (outputs [][]byte) {
	t.Helper()
	x := l.Open()
	defer x.(io.Closer).Close()
	for _, input := range inputs {
		output, err := x.Call(t.Context(), input)
		if err != nil {
			t.Fatal(err)
		}
		outputs = append(outputs, output)
	}
	return outputs
}

// prepare uploads a task's keys and returns its messages.
func (l local) prepare(t testing.TB, task *task, s seeds) (inputs [][]byte) {
	secret := task.Secret(s.Key)
	keys := task.KeyMessages(secret)
	l.exchange(t, keys)
	for m := range task.Messages(secret, keysDigest(keys), s.Coins) {
		inputs = append(inputs, m.Input)
	}
	return inputs
}

// run evaluates a task under encryption. For BGV it holds every decrypted coefficient
// against the planner's bound, and returns the largest share of the bound that one took.
func (l local) run(t testing.TB, task *task, seed byte) (_ *Result, share float64, _ error) {
	t.Helper()
	s := seeds{lattice.Seed{seed}, lattice.Seed{seed, 1}}
	reply := slices.Concat(l.exchange(t, l.prepare(t, task, s))...)
	checkNoise := func(output int, phase []int64) {
		if task.Graph.Approximate {
			return
		}
		bound := task.Openings[output].Noise
		noise := max(slices.Max(phase), -slices.Min(phase))
		share = max(share, float64(noise)/bound)
		if share > 1 || bound >= float64(scheme.Prime(0)/2) {
			t.Fatalf("%q: the noise is %g of its bound 2^%.1f", task.circuit.Outputs, share, math.Log2(bound))
		}
	}
	source := must(task.Decrypt(task.Secret(s.Key), reply, checkNoise))
	result, err := task.result(source)
	return result, share, err
}

func tableFile(columns ...Column) []byte {
	h := dataset.Header{Kind: dataset.Table}
	for _, c := range columns {
		h.Columns = append(h.Columns, dataset.Column{
			Name:  c.Name,
			Scale: uint8(c.Decimals),
			Min:   slices.Min(c.Values),
			Max:   slices.Max(c.Values),
		})
	}
	var records []dataset.Record
	for i := range columns[0].Values {
		var row []int64
		for _, c := range columns {
			row = append(row, c.Values[i])
		}
		records = append(records, dataset.Record{Value: dataset.AppendNumbers(nil, row)})
	}
	return must(dataset.Encode(h, dataset.Salt{}, records))
}

func column(name string, rows int, value func(i int) int64) Column {
	c := Column{Name: name, Values: make([]int64, rows)}
	for i := range c.Values {
		c.Values[i] = value(i)
	}
	return c
}

func repeated(name string, rows int, value int64) Column {
	return Column{Name: name, Values: slices.Repeat([]int64{value}, rows)}
}

func dataOf(columns ...Column) Data { return Data{Columns: columns} }

func (c Column) at(row int) *big.Rat {
	denominator := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(c.Decimals)), nil)
	return new(big.Rat).SetFrac(big.NewInt(c.Values[row]), denominator)
}

// agree requires an output to be exact, or within its bound.
func agree(out Output, want []*big.Rat) error {
	if len(out.Values) != len(want) {
		return fmt.Errorf("%s has %d values, want %d", out.Name, len(out.Values), len(want))
	}
	for i, text := range out.Values {
		got, ok := new(big.Rat).SetString(string(text))
		if !ok || got.Abs(got.Sub(got, want[i])).Cmp(new(big.Rat).SetFloat64(out.Bound)) > 0 {
			return fmt.Errorf("%s[%d] = %s ± %g, want %s", out.Name, i, text, out.Bound, want[i].FloatString(20))
		}
	}
	return nil
}

func request(task *task) []byte {
	return program.Request{Chunks: task.Chunks, Program: task.Encoded}.Append(nil)
}
