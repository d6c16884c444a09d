// Package interpolate finds polynomials through given points modulo T, for many bins at once. Fill a
// [Solver], and call [Solver.Solve].
//
// Numbers are held as float64, where sums of products are exact far beyond the sizes used here and
// every vector unit can multiply them.
package interpolate

import "sync"

const (
	// T is the prime.
	T = 147457
	// Lanes is the number of independent problems that are solved together.
	Lanes = 16
)

// A Row is one integer for each lane, in (-T, T).
type Row [Lanes]float64

// A Solver is the working memory for one size of problem.
type Solver struct {
	// X are the points. In each lane they are distinct, except that zero may repeat as padding.
	X []Row
	// Y holds the values at X, for each of several polynomials, and must be zero wherever X is.
	Y [][]Row

	product, spare, quotients []Row
}

// NewSolver returns a Solver for the given numbers of points, at most 2^16, and of polynomials.
func NewSolver(points, polynomials int) *Solver {
	s := &Solver{
		X:         make([]Row, points),
		Y:         make([][]Row, polynomials),
		product:   make([]Row, points+2),
		spare:     make([]Row, points+2),
		quotients: make([]Row, points),
	}
	for i := range s.Y {
		s.Y[i] = make([]Row, points)
	}
	return s
}

// Solve calls emit with the coefficient of each power below len(s.X) in each polynomial. It
// overwrites s.Y.
//
// With M = Π (z - x_i), Lagrange's polynomial is Σ y_i/M'(x_i) · M/(z - x_i).
func (s *Solver) Solve(emit func(polynomial, power int, coefficient *Row)) {
	m := s.vanishing()
	points := len(s.X)
	sums := s.quotients
	var row Row

	// Evaluate M' at each point.
	clear(sums)
	for power := points; power > 0; power-- {
		for lane := range row {
			row[lane] = m[power][lane] * float64(power)
		}
		horner(sums, s.X, &row)
	}

	// Divide each value by that.
	inverse := inverses()
	for i := range sums {
		for lane, derivative := range sums[i] {
			sums[i][lane] = float64(inverse[Residue(derivative)])
		}
	}
	for _, y := range s.Y {
		horner(y, sums, &Row{})
	}

	// Horner's partial sums for M(x_i) are the coefficients of M/(z - x_i), highest first.
	clear(sums)
	for power := points - 1; power >= 0; power-- {
		horner(sums, s.X, &m[power+1])
		for polynomial, y := range s.Y {
			dot(&row, y, sums)
			emit(polynomial, power, &row)
		}
	}
}

// vanishing returns the coefficients of M, lowest first.
func (s *Solver) vanishing() []Row {
	// A zero row lies before each polynomial, so that a slice from there is z times it.
	m, next := s.product, s.spare
	clear(m)
	clear(next)
	for lane := range Lanes {
		m[1][lane] = 1
	}
	for i := range s.X {
		subtractMultiple(next[1:i+3], m[:i+2], m[1:i+3], &s.X[i])
		m, next = next, m
	}
	return m[1:]
}

// Residue maps a number of a Row to [0, T).
func Residue(x float64) uint64 {
	n := int64(x)
	return uint64(n + n>>63&T)
}

// inverses maps x to 1/x, and zero to zero.
var inverses = sync.OnceValue(func() *[T]uint32 {
	inverse := &[T]uint32{1: 1}
	for x := uint64(2); x < T; x++ {
		inverse[x] = uint32((T - T/x) * uint64(inverse[T%x]) % T)
	}
	return inverse
})
