package fhe

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/argos/argos/fhe/internal/finish"
)

// The planner's bounds must hold on the data that make the most noise, and must not be
// so loose that they say nothing.
func TestNoiseStaysWithinItsBound(t *testing.T) {
	t.Parallel()
	const rows = 20000
	texts := []string{"a", "sum(123456789*a+b)", "a*b", "sum(a*b)", "a*b*(a+b)*(a-b)*(a+1)", "(1234567*a*b+b)^3"}
	if testing.Short() {
		texts = texts[:4]
	}
	inputs := []Input{{Columns: []string{"a..b"}, Range: "-2147483648:2147483647"}}
	r := rand.New(rand.NewPCG(1, 2))
	for _, text := range texts {
		for pattern, value := range map[string]func(int) int64{
			"extreme": func(int) int64 { return -1 << 31 },
			"random":  func(int) int64 { return int64(int32(r.Uint32())) },
		} {
			c := Circuit{Inputs: inputs, Outputs: []string{text}}
			data := dataOf(column("a", rows, value), column("b", rows, value))
			task := must(newTask(c, data, nil))
			want := must(Plain(c, data, nil))

			got, share, err := newLocal(nil).run(t, task, 1)
			if err != nil || fmt.Sprint(got) != fmt.Sprint(want) {
				t.Errorf("%s on %s data differs from the plain result (%v)", text, pattern, err)
			}
			t.Logf("%-24s %-8s %s: noise is 2^%.1f of its bound 2^%.1f",
				text, pattern, task.Program.Set.Name(), math.Log2(share), math.Log2(task.Openings[0].Noise))
			if pattern == "random" && share < 0x1p-24 {
				t.Errorf("the bound of %s is %g times the noise", text, 1/share)
			}
		}
	}
}

// A result is rounded above its bound, which must be far above the real error: digits
// of the error itself would say something about the key.
func TestApproximateResultsAreRoundedWellAboveTheNoise(t *testing.T) {
	x := column("x", 8000, func(i int) int64 { return int64(i%2001 - 1000) })
	x.Decimals = 3
	task := must(newTask(Circuit{Outputs: []string{"exp(x, -1, 1)"}, Precision: 1e-5}, dataOf(x), nil))
	enclave := newLocal(nil)
	var s seeds
	reply := enclave.exchange(t, enclave.prepare(t, task, s))[0]
	noisy := must(task.Decrypt(task.Secret(s.Key), reply, nil))
	clean := task.Plain(nil)

	var worst float64
	for row := range task.Rows {
		at := finish.Position{Row: row}
		difference, _ := new(big.Rat).Sub(noisy.Value(0, at).Mid, clean.Value(0, at).Mid).Float64()
		worst = max(worst, math.Abs(difference))
	}
	bound := task.Openings[0].Error
	t.Logf("error %g, bound %g", worst, bound)
	if worst == 0 || worst > bound/4 || worst < bound/1e4 {
		t.Error("the bound does not match the error")
	}

	for _, value := range must(task.result(noisy)).Outputs[0].Values {
		if _, decimals, _ := strings.Cut(string(value), "."); math.Pow10(-len(decimals)) < bound {
			t.Fatalf("%s has digits below the bound", value)
		}
	}
}
