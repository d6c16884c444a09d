package graph

import (
	"math/big"
	"math/bits"
	"slices"
)

// Lookup returns the integer node that is values[x − first]. It is the polynomial
// through those points, so x must stay among them, and the plaintext primes must
// exceed their number.
func (g *Graph) Lookup(x *Node, first *big.Int, values []int64) Form {
	span := Interval{Int(slices.Min(values)), Int(slices.Max(values))}
	if span.Width().Sign() == 0 {
		return Constant(span.Lo)
	}

	// Counting from the first point would cost a level, and residues cost nothing,
	// so only far points are moved.
	var start int64
	if first.BitLen() <= 16 {
		start = first.Int64()
	} else {
		x = g.Node(Of(x).Shift(new(big.Rat).SetInt(new(big.Int).Neg(first))))
	}
	powers := basis{g: g, elements: map[int]*Node{1: x}}
	polynomial := powers.evaluate(interpolate(start, values))
	return Of(g.Narrow(polynomial, span))
}

// interpolate returns the coefficients of the polynomial through (start+k, values[k]).
// Newton's form is Σ Δ^k·(x−start)…(x−start−k+1)/k!. Times d!, Horner's rule expands
// it in integers.
func interpolate(start int64, values []int64) []*big.Rat {
	d := len(values) - 1
	differences := forwardDifferences(values)

	poly := make([]big.Int, d+1)
	factorial := big.NewInt(1) // d!/k!
	product := new(big.Int)
	for k := d; k >= 0; k-- {
		// poly becomes poly·(x − root) + Δ^k·d!/k!.
		root := big.NewInt(start + int64(k))
		for j := d - k; j > 0; j-- {
			product.Mul(&poly[j], root)
			poly[j].Sub(&poly[j-1], product)
		}
		product.Mul(&poly[0], root)
		poly[0].Mul(&differences[k], factorial)
		poly[0].Sub(&poly[0], product)
		factorial.Mul(factorial, big.NewInt(int64(max(k, 1))))
	}

	coefficients := make([]*big.Rat, d+1)
	for j := range poly {
		coefficients[j] = new(big.Rat).SetFrac(&poly[j], factorial)
	}
	return coefficients
}

// forwardDifferences returns Δ^k at the first value, for each order k from 0.
func forwardDifferences(values []int64) []big.Int {
	differences := make([]big.Int, len(values))
	for k, v := range values {
		differences[k].SetInt64(v)
	}
	for order := 1; order < len(values); order++ {
		for k := len(values) - 1; k >= order; k-- {
			differences[k].Sub(&differences[k], &differences[k-1])
		}
	}
	return differences
}

// Chebyshev returns Σ coefficients[k]·T_k(x), for x in [-1, 1].
func (g *Graph) Chebyshev(x *Node, coefficients []*big.Rat) Form {
	b := basis{g: g, chebyshev: true, elements: map[int]*Node{1: x}}
	return b.evaluate(coefficients)
}

// A basis holds the powers of a node, or its Chebyshev polynomials.
type basis struct {
	g         *Graph
	chebyshev bool
	elements  map[int]*Node
}

// element returns x^k or T_k(x), at depth ⌈log₂ k⌉.
func (b basis) element(k int) Form {
	if k == 0 {
		return Constant(one)
	}
	if n := b.elements[k]; n != nil {
		return Of(n)
	}

	m := powerOfTwoBelow(k)
	n := b.g.pair(b.g.Node(b.element(m)), b.g.Node(b.element(k-m)))
	if b.chebyshev {
		// T_k = 2·T_m·T_(k−m) − T_(2m−k), and lies in [-1, 1].
		form := Of(n).Scale(Int(2)).Add(b.element(2*m - k).Scale(Int(-1)))
		n = b.g.Narrow(form, Interval{Int(-1), one})
	}
	b.elements[k] = n
	return Of(n)
}

// powerOfTwoBelow returns the largest power of two that is less than n, for n ≥ 2.
func powerOfTwoBelow(n int) int { return 1 << (bits.Len(uint(n-1)) - 1) }

// evaluate follows Paterson and Stockmeyer: about 2√d products, at depth ⌈log₂ d⌉ + 1.
func (b basis) evaluate(coefficients []*big.Rat) Form {
	degreeBits := bits.Len(uint(len(coefficients) - 1))
	babySteps := 1 << ((degreeBits + 1) / 2)
	return b.split(coefficients, babySteps)
}

// split returns Σ c[k]·element(k). It divides by giant steps until a piece has at most
// babySteps coefficients.
func (b basis) split(c []*big.Rat, babySteps int) Form {
	for len(c) > 0 && c[len(c)-1].Sign() == 0 {
		c = c[:len(c)-1]
	}
	if len(c) <= babySteps {
		return b.combine(c)
	}

	// c = low + high·element(m).
	m := powerOfTwoBelow(len(c))
	low, high := slices.Clone(c[:m]), slices.Clone(c[m:])
	if b.chebyshev {
		// T_(m+j) = 2·T_m·T_j − T_(m−j).
		for j := 1; j < len(high); j++ {
			low[m-j] = Sub(low[m-j], high[j])
			high[j] = Add(high[j], high[j])
		}
	}

	quotient := b.split(high, babySteps)
	remainder := b.split(low, babySteps)
	if quotient.IsConstant() {
		return remainder.Add(b.element(m).Scale(quotient.Constant))
	}
	product := b.g.pair(b.g.Node(quotient), b.g.Node(b.element(m)))
	return remainder.Add(Of(product))
}

// combine returns Σ c[k]·element(k), term by term.
func (b basis) combine(c []*big.Rat) Form {
	sum := Constant(zero)
	for k, weight := range c {
		if weight.Sign() != 0 {
			sum = sum.Add(b.element(k).Scale(weight))
		}
	}
	return sum
}
