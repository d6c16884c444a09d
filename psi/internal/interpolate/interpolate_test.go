package interpolate

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/argos/argos/internal/test/simdtest"
)

// fill gives lane l about l/15 of the points, and extreme values to the last polynomial.
func fill(s *Solver, random *rand.Rand) {
	for lane := range Lanes {
		xs := random.Perm(1000)
		for i := range s.X {
			real := float64(min(1, max(0, (len(s.X)*lane+Lanes-2)/(Lanes-1)-i)))
			s.X[i][lane] = real * float64(T-1-xs[i]*147)
			for _, y := range s.Y {
				y[i][lane] = real * float64(random.IntN(T))
			}
			s.Y[len(s.Y)-1][i][lane] = real * (T - 1)
		}
	}
}

func TestPolynomialsPassThroughThePoints(t *testing.T) {
	simdtest.Each(t, func(t *testing.T) {
		random := rand.New(rand.NewPCG(1, 2))
		sizes := []int{1, 2, 3, 50, 256}
		if testing.Short() {
			sizes = sizes[:4]
		}
		for _, points := range sizes {
			s := NewSolver(points, 3)
			for range 2 { // a Solver is reused
				fill(s, random)
				checkSolve(t, s)
			}
		}
	})
}

// checkSolve solves for three polynomials, and evaluates each at every point.
func checkSolve(t *testing.T, s *Solver) {
	points := len(s.X)
	var want, coefficients [3][]Row
	for p := range want {
		want[p] = slices.Clone(s.Y[p])
		coefficients[p] = make([]Row, points)
	}
	s.Solve(func(p, power int, c *Row) { coefficients[p][power] = *c })

	for p := range want {
		for i := range points {
			for lane, x := range s.X[i] {
				var got uint64
				for _, c := range slices.Backward(coefficients[p]) {
					got = (got*uint64(x) + Residue(c[lane])) % T
				}
				if got != uint64(want[p][i][lane]) {
					t.Fatalf("%d points, lane %d: got %d at %v, want %v", points, lane, got, x, want[p][i][lane])
				}
			}
		}
	}
}
