package inference

import (
	"math/bits"
	"slices"

	"github.com/tuneinsight/lattigo/v5/core/rlwe"
)

// A series is a polynomial in the Chebyshev basis, arranged after Paterson and Stockmeyer:
//
//	constant + Σ coefficient·T_k + Σ quotient·T_k
//
// Degree 2^d - 1 takes d levels, which is the least possible.
type series struct {
	constant float64
	terms    []term
	products []product
}

type term struct {
	k           int
	coefficient float64
}

type product struct {
	k        int // a power of two
	quotient *series
}

// newSeries arranges Σ coefficients[k]·T_k to take depth levels.
func newSeries(coefficients []float64, depth int) *series {
	babySteps := 1 << ((depth + 1) / 2)
	return arrange(slices.Clone(coefficients), depth, babySteps)
}

// arrange divides c, which it overwrites, until what remains needs only low powers.
func arrange(c []float64, depth, babySteps int) *series {
	s := &series{}
	for k := len(c) - 1; k > 0; k-- {
		giant := 1 << (bits.Len(uint(k)) - 1)
		switch {
		case c[k] == 0:
		case k == giant || k < babySteps && powerDepth(k) < depth:
			s.terms = append(s.terms, term{k, c[k]})
		default:
			quotient := divide(c[:k+1], giant)
			s.products = append(s.products, product{giant, arrange(quotient, depth-1, babySteps)})
			k = giant
		}
	}
	s.constant = c[0]
	return s
}

// divide returns the quotient of c, of a degree below 2g, by T_g. It leaves the remainder
// in c[:g]. The rule is T_(g+j) = 2·T_g·T_j - T_(g-j).
func divide(c []float64, g int) []float64 {
	quotient := []float64{c[g]}
	for j := 1; g+j < len(c); j++ {
		quotient = append(quotient, 2*c[g+j])
		c[g-j] -= c[g+j]
	}
	return quotient
}

// powerDepth returns the levels that T_k takes.
func powerDepth(k int) int { return bits.Len(uint(k - 1)) }

// factors returns a ≥ b such that T_k is 2·T_a·T_b - T_(a-b), and takes one level more than T_a.
func factors(k int) (a, b int) {
	a = 1 << (powerDepth(k) - 1)
	return a, k - a
}

// powers holds T_k of one ciphertext, by k.
type powers map[int]*rlwe.Ciphertext

func (t powers) get(e evaluator, k int) *rlwe.Ciphertext {
	if known, ok := t[k]; ok {
		return known
	}
	a, b := factors(k)
	sum := must(e.MulNew(t.get(e, a), t.get(e, b)))
	e.add(sum, sum)
	if a == b {
		e.addConstant(sum, -1)
	} else {
		e.addMultiple(sum, t.get(e, a-b), -1)
	}
	t[k] = e.rescale(sum)
	return t[k]
}

// evaluate returns the polynomial's value, at exactly that level and scale.
func (s *series) evaluate(e evaluator, t powers, level int, scale float64) *rlwe.Ciphertext {
	scale *= float64(e.set.q[level+1])
	sum := e.zero(level+1, scale)
	e.addConstant(sum, s.constant)
	for _, term := range s.terms {
		e.addMultiple(sum, t.get(e, term.k), term.coefficient)
	}
	for _, product := range s.products {
		power := t.get(e, product.k)
		quotient := product.quotient.evaluate(e, t, level+1, scale/power.Scale.Float64())
		e.add(sum, must(e.MulNew(quotient, power)))
	}
	return e.rescale(sum)
}
