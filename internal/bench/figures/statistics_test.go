package figures

import (
	"math"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

var roughly = cmp.Options{
	cmpopts.EquateApprox(0, 1e-6),
	cmp.Comparer(func(a, b Millis) bool { return math.Abs(float64(a-b)) < 1e-6 }),
}

func TestQuantiles(t *testing.T) {
	samples := []float64{40, 10, 30, 20}
	got := []float64{
		Median(samples), Median(samples[:3]),
		Quantile(samples, 0), Quantile(samples, 0.5), Quantile(samples, 0.99),
	}
	if diff := cmp.Diff([]float64{25, 30, 10, 20, 40}, got); diff != "" {
		t.Error(diff)
	}
}

// The 95% interval for the median of 17 samples runs from the 5th to the 13th.
func TestOverheadIgnoresDrift(t *testing.T) {
	var baseline, argos []Millis
	for round := range 17 {
		drift := Millis(1 + round%3)
		baseline = append(baseline, 100*drift)
		argos = append(argos, Millis(101+round)*drift)
	}
	want := Overhead{Pair{200, 216}, 17, 9, 5, 13, 1}
	if diff := cmp.Diff(want, NewOverhead(baseline, argos), roughly); diff != "" {
		t.Error(diff)
	}
	few := NewOverhead([]Millis{100, 100, 100}, []Millis{103, 101, 102})
	if math.Round(few.Low) != 1 || math.Round(few.High) != 3 {
		t.Errorf("three rounds give %+v, not their extremes", few)
	}
}

func TestLeastSquares(t *testing.T) {
	batches := []Batch{{Clients: 1, Time: 6}, {Clients: 2, Time: 5}, {Clients: 3, Time: 7}, {Clients: 4, Time: 10}}
	got := NewFit(batches, func(b Batch) Millis { return b.Time })
	if diff := cmp.Diff(Fit{3.5, 1.4, 0.7}, got, roughly); diff != "" {
		t.Error(diff)
	}
}

func TestAdvice(t *testing.T) {
	for name, c := range map[string]struct {
		a, b Millis
		want int
	}{
		"rising":                 {399, 4, 150},
		"flat within one quote":  {399, 0, 240},
		"slower than one second": {1200, 4, 0},
	} {
		l := Load{Batches: []Batch{{Clients: 1, Time: 1}}}
		for _, n := range []Millis{8, 16, 32} {
			b := Batch{Clients: int(n), Time: c.a + c.b*n, IO: 5 + n, Processing: 7 + 3*n, ClientSide: n}
			l.Batches = append(l.Batches, b)
		}
		l.Fit(2)
		want := []Fit{{c.a, c.b, 1}, {5, 1, 1}, {7, 3, 1}}
		if diff := cmp.Diff(want, []Fit{l.Time, l.IO, l.Processing}, roughly); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
		if diff := cmp.Diff(Advice{500, 400, c.want}, l.Advice, roughly); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}
