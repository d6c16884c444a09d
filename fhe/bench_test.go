package fhe

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/argos/argos/internal/test/testenv"
)

// BenchmarkMillionRows is the whole of a verified mean and variance, from memory.
func BenchmarkMillionRows(b *testing.B) {
	c := testenv.Start(b, testenv.Options{}).Client()
	x := column("x", 1e6, func(int) int64 { return rand.Int64N(1e9) })
	x.Decimals = 6
	for b.Loop() {
		must(Run(b.Context(), c, Circuit{Outputs: []string{"mean(x)", "var(x)"}}, Data{Columns: []Column{x}}))
	}
}

// BenchmarkTable is the enclave's time for one vector of 64 values against the digits.
// The first query of a circuit also encodes the table for it.
func BenchmarkTable(b *testing.B) {
	path := filepath.Join(b.TempDir(), "digits.argos")
	testenv.Run(b, nil, "dataset", "build", "table", testenv.Shared(b, "tables/digits.csv"), "-o", path).Must(b)
	enclave := newLocal(must(os.ReadFile(path)))
	var data Data
	for i := range 64 {
		data.Columns = append(data.Columns, Column{Name: fmt.Sprint("p", i), Values: []int64{rand.Int64N(17)}})
	}
	query := func(variant int) [][]byte {
		c := Circuit{
			Inputs:  []Input{{Name: "q", Columns: []string{"p0..p63"}, Range: "0:16"}},
			Values:  []string{"gap=q-table.p0..p63"},
			Outputs: []string{fmt.Sprint("dot(gap,gap)+", variant)},
		}
		return enclave.prepare(b, must(newTask(c, data, enclave.table)), seeds{})
	}
	b.Run("first", func(b *testing.B) {
		for b.Loop() {
			b.StopTimer()
			inputs := query(1 + rand.IntN(1e6))
			b.StartTimer()
			enclave.exchange(b, inputs)
		}
	})
	b.Run("later", func(b *testing.B) {
		inputs := query(0)
		for b.Loop() {
			enclave.exchange(b, inputs)
		}
	})
}

// BenchmarkEvaluate is the enclave's time for 100,000 rows.
func BenchmarkEvaluate(b *testing.B) {
	value := func(int) int64 { return rand.Int64N(256) }
	data := dataOf(column("a", 1e5, value), column("b", 1e5, value))
	for _, text := range []string{"sum(a)", "sum(a*b)", "(a+b)^8", "sum(a>100)", "mean(sigmoid(a/16-8))"} {
		b.Run(text, func(b *testing.B) {
			enclave := newLocal(nil)
			inputs := enclave.prepare(b, must(newTask(Circuit{Outputs: []string{text}}, data, nil)), seeds{})
			for b.Loop() {
				enclave.exchange(b, inputs)
			}
		})
	}
}
