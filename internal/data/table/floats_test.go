package table

import (
	"math"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

func TestFloats(t *testing.T) {
	t.Parallel()
	nan := math.NaN()
	for text, want := range map[string][][]float64{
		"a,b\n123456789.5,0.1\n1.2345678901234567e-30,-0\n": {{123456789.5, 0.1}, {1.2345678901234567e-30, 0}},
		"a,b\n1,\nNA,0\n":              {{1, nan}, {nan, 0}},
		"a;b\n1.234;0,5\n1,234;\n":     {{1234, 0.5}, {1.234, nan}},
		"a,b\n1.234,\"1,234\"\n,0.5\n": {{1.234, 1234}, {nan, 0.5}},
	} {
		r, err := NewReader(strings.NewReader(text), "in", Options{})
		if err != nil {
			t.Fatal(err)
		}
		got, err := r.Floats([]int{0, 1})
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		if diff := cmp.Diff(&Floats{Rows: want, Lines: []int{2, 3}}, got, cmpopts.EquateNaNs()); diff != "" {
			t.Errorf("%q:\n%s", text, diff)
		}
	}
}
