package graph

import (
	"math/big"
	"slices"
)

var zero, one = Int(0), Int(1)

// A Term is Weight·Node.
type Term struct {
	Node   *Node
	Weight *big.Rat
}

// A Form is Constant + Σ Terms. Its terms are in the order of their nodes, and none is zero.
type Form struct {
	Terms    []Term
	Constant *big.Rat
}

// Constant returns the form of a number.
func Constant(c *big.Rat) Form { return Form{Constant: c} }

// Of returns the form of a node.
func Of(n *Node) Form { return Form{[]Term{{n, one}}, zero} }

// IsConstant reports whether f has no terms.
func (f Form) IsConstant() bool { return len(f.Terms) == 0 }

// Variable returns f without its constant.
func (f Form) Variable() Form { return Form{f.Terms, zero} }

// Shift returns f + c.
func (f Form) Shift(c *big.Rat) Form { return Form{f.Terms, Add(f.Constant, c)} }

// Add returns f + h.
func (f Form) Add(h Form) Form {
	terms := slices.Clone(f.Terms)
	for _, t := range h.Terms {
		at, found := slices.BinarySearchFunc(terms, t, func(a, b Term) int { return byID(a.Node, b.Node) })
		if !found {
			terms = slices.Insert(terms, at, t)
			continue
		}
		terms[at].Weight = Add(terms[at].Weight, t.Weight)
		if terms[at].Weight.Sign() == 0 {
			terms = slices.Delete(terms, at, at+1)
		}
	}
	return Form{terms, Add(f.Constant, h.Constant)}
}

// Scale returns c·f.
func (f Form) Scale(c *big.Rat) Form {
	out := Constant(Mul(f.Constant, c))
	if c.Sign() != 0 {
		for _, t := range f.Terms {
			out.Terms = append(out.Terms, Term{t.Node, Mul(t.Weight, c)})
		}
	}
	return out
}

// Range returns an interval that holds f's values.
func (f Form) Range() Interval {
	span := Point(f.Constant)
	for _, t := range f.Terms {
		span = span.Add(t.Node.Range().Scale(t.Weight))
	}
	return span
}

// Unit returns the largest number that divides the constant and every weight: the GCD of
// their numerators over the LCM of their denominators.
func (f Form) Unit() *big.Rat {
	gcd := new(big.Int).Abs(f.Constant.Num())
	lcm := new(big.Int).Set(f.Constant.Denom())
	for _, t := range f.Terms {
		gcd.GCD(nil, nil, gcd, t.Weight.Num())
		common := new(big.Int).GCD(nil, nil, lcm, t.Weight.Denom())
		lcm.Mul(lcm, common.Quo(t.Weight.Denom(), common))
	}
	return new(big.Rat).SetFrac(gcd, lcm)
}

// Factor writes a form that has terms as scale·node. Multiples of one form give one node.
func (g *Graph) Factor(f Form) (node *Node, scale *big.Rat) {
	if len(f.Terms) == 1 && f.Constant.Sign() == 0 {
		return f.Terms[0].Node, f.Terms[0].Weight
	}

	// An exact node gets coprime integer weights, and an approximate one a range in [-1, 1].
	// Either way its first weight is positive.
	scale = f.Unit()
	if g.Approximate && f.Range().Magnitude().Sign() > 0 {
		scale = f.Range().Magnitude()
	}
	scale = Mul(scale, Int(int64(f.Terms[0].Weight.Sign())))
	return g.Node(f.Scale(Inv(scale))), scale
}

// maxExpansion bounds the terms that multiplying out a product may make.
const maxExpansion = 16

// Multiply returns f·h.
func (g *Graph) Multiply(f, h Form) Form {
	switch {
	case f.IsConstant():
		return h.Scale(f.Constant)
	case h.IsConstant():
		return f.Scale(h.Constant)
	case worthExpanding(f, h):
		return g.expand(f, h)
	}
	a, scaleA := g.Factor(f)
	b, scaleB := g.Factor(h)
	return Of(g.product(a, b)).Scale(Mul(scaleA, scaleB))
}

// worthExpanding reports whether f·h is cheaper when multiplied out. For a query q and a
// table t, (q − t)² then is a matrix product, and needs no product of ciphertexts.
func worthExpanding(f, h Form) bool {
	if len(f.Terms)*len(h.Terms) > maxExpansion {
		return false
	}
	return f.separable() && h.separable() && f.sources()|h.sources() == Both
}

// expand returns f·h, multiplied out term by term.
func (g *Graph) expand(f, h Form) Form {
	out := h.Scale(f.Constant).Add(f.Variable().Scale(h.Constant))
	for _, a := range f.Terms {
		for _, b := range h.Terms {
			product := Of(g.product(a.Node, b.Node))
			out = out.Add(product.Scale(Mul(a.Weight, b.Weight)))
		}
	}
	return out
}

// Inputs returns the index of each [Input] that f is computed from.
func (f Form) Inputs() (indexes []int) {
	for _, n := range closure((&Node{Form: f}).Operands()) {
		if n.Op == Input {
			indexes = append(indexes, n.Index)
		}
	}
	return indexes
}

func (f Form) sources() (s Sources) {
	for _, t := range f.Terms {
		s |= t.Node.Sources
	}
	return s
}

// separable reports whether each term is the client's, the table's, or one times the other.
func (f Form) separable() bool {
	return !slices.ContainsFunc(f.Terms, func(t Term) bool {
		_, _, ok := t.Node.Split()
		return t.Node.Sources == Both && !ok
	})
}

// Split returns the factors of a product of the client's data and the table's.
func (n *Node) Split() (client, table *Node, ok bool) {
	if n.Op != Product {
		return nil, nil, false
	}
	client, table = n.A, n.B
	if client.Sources == Table {
		client, table = table, client
	}
	return client, table, client.Sources == Client && table.Sources == Table
}
