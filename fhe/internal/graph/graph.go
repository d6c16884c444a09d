// Package graph is the arithmetic that the server will do, as sums and products of
// columns with exact coefficients. Call [New], make a [Graph.Leaf] for each column, and
// combine their forms. An [Evaluator] computes the result without encryption. Equal
// nodes are one node, so a subexpression is computed once however often it is written.
//
// In an exact graph the nodes that a circuit names are integers. Those inside a
// polynomial may be fractions, which stand for their residues. In an approximate
// graph, nodes are reals near [-1, 1].
package graph

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
)

// An Op is the kind of a [Node].
type Op uint8

const (
	Input   Op = iota // the client's column Index
	Column            // the table's column Index
	Linear            // Form
	Product           // A·B
)

// Sources says whose data a node depends on.
type Sources uint8

const (
	Client Sources = 1 << iota
	Table
	Both = Client | Table
)

// A Node has one value for each row.
type Node struct {
	ID      int // operands have smaller ones
	Op      Op
	Index   int
	Form    Form
	A, B    *Node
	Sources Sources

	depth   int       // an estimate of the levels that it takes, to choose between brackets
	factors int       // of a Product, once flattened
	span    *Interval // worked out on demand: inside polynomials it is huge, and unused
}

// Range returns an interval that holds the node's values.
func (n *Node) Range() Interval {
	if n.span == nil {
		var span Interval
		switch {
		case n.Op == Linear:
			span = n.Form.Range()
		case n.A == n.B:
			span = n.A.Range().square()
		default:
			span = n.A.Range().Mul(n.B.Range())
		}
		n.span = &span
	}
	return *n.span
}

// Operands returns the nodes that n is computed from.
func (n *Node) Operands() (nodes []*Node) {
	if n.Op == Product {
		return []*Node{n.A, n.B}
	}
	for _, t := range n.Form.Terms {
		nodes = append(nodes, t.Node)
	}
	return nodes
}

// closure returns the roots and all that they are computed from, operands first.
func closure(roots []*Node) []*Node {
	var nodes []*Node
	seen := map[*Node]bool{}
	stack := slices.Clone(roots)
	for len(stack) > 0 {
		n := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		if seen[n] {
			continue
		}
		seen[n] = true
		nodes = append(nodes, n)
		stack = append(stack, n.Operands()...)
	}
	slices.SortFunc(nodes, byID)
	return nodes
}

func byID(a, b *Node) int { return cmp.Compare(a.ID, b.ID) }

// A Graph makes nodes.
type Graph struct {
	Approximate bool
	nodes       map[[sha256.Size]byte]*Node
}

// New returns an empty graph.
func New(approximate bool) *Graph {
	return &Graph{Approximate: approximate, nodes: map[[sha256.Size]byte]*Node{}}
}

// Size grows with the number of nodes.
func (g *Graph) Size() int { return len(g.nodes) }

// intern returns the node that has this name already, or else adds n under it.
func (g *Graph) intern(n *Node, name []byte) *Node {
	key := sha256.Sum256(name)
	if old := g.nodes[key]; old != nil {
		return old
	}
	n.ID = len(g.nodes)
	g.nodes[key] = n
	return n
}

// Leaf returns an [Input] or a [Column].
func (g *Graph) Leaf(op Op, index int, span Interval) *Node {
	n := &Node{Op: op, Index: index, Sources: Client, span: &span}
	if op == Column {
		n.Sources = Table
	}
	return g.intern(n, fmt.Append(nil, "leaf", op, index))
}

// Node returns the node that equals f.
func (g *Graph) Node(f Form) *Node {
	if len(f.Terms) == 1 && f.Constant.Sign() == 0 && f.Terms[0].Weight.Cmp(one) == 0 {
		return f.Terms[0].Node
	}
	return g.linear(f, nil)
}

// Narrow returns a node that equals f, whose values the caller knows to lie in span.
func (g *Graph) Narrow(f Form, span Interval) *Node { return g.linear(f, &span) }

func (g *Graph) linear(f Form, span *Interval) *Node {
	n := &Node{Op: Linear, Form: f, span: span}
	name := fmt.Appendf(nil, "sum %x/%x", f.Constant.Num(), f.Constant.Denom())
	if span != nil {
		name = fmt.Append(name, " in ", span.Lo, span.Hi)
	}
	for _, t := range f.Terms {
		name = fmt.Appendf(name, " %d:%x/%x", t.Node.ID, t.Weight.Num(), t.Weight.Denom())
		n.Sources |= t.Node.Sources
		depth := t.Node.depth
		if !t.Weight.IsInt() {
			depth++ // a fraction costs a level, as a product does
		}
		n.depth = max(n.depth, depth)
	}
	return g.intern(n, name)
}

// pair returns a·b, bracketed as given.
func (g *Graph) pair(a, b *Node) *Node {
	if a.ID > b.ID {
		a, b = b, a
	}
	n := &Node{Op: Product, A: a, B: b, Sources: a.Sources | b.Sources, depth: max(a.depth, b.depth) + 1}
	n.factors = min(max(a.factors, 1)+max(b.factors, 1), maxFactors+1)
	return g.intern(n, fmt.Append(nil, "product", a.ID, b.ID))
}

// maxFactors bounds the products that are regrouped. One that has more is past any
// parameter set's depth anyway, unless its factors repeat.
const maxFactors = 1 << 10

// flatten appends the factors of n.
func (n *Node) flatten(factors []*Node) []*Node {
	if n.Op != Product || n.factors > maxFactors {
		return append(factors, n)
	}
	return n.B.flatten(n.A.flatten(factors))
}

// product returns a·b with the least depth. Products of the same factors are one node,
// however they were bracketed.
func (g *Graph) product(a, b *Node) *Node {
	factors := b.flatten(a.flatten(nil))
	slices.SortFunc(factors, byID)
	name := []byte("factors")
	for _, f := range factors {
		name = binary.AppendUvarint(name, uint64(f.ID))
	}
	key := sha256.Sum256(name)
	if old := g.nodes[key]; old != nil {
		return old
	}

	// The brackets as written are kept if they are as good, since their parts may be shared.
	best := g.regroup(factors)
	if best.Sources != Both && max(a.depth, b.depth) < best.depth {
		best = g.pair(a, b)
	}
	g.nodes[key] = best
	return best
}

// regroup keeps the client's factors together, and the table's, since each side can
// multiply its own in the clear.
func (g *Graph) regroup(factors []*Node) *Node {
	var bySource [Both + 1][]*Node
	for _, f := range factors {
		bySource[f.Sources] = append(bySource[f.Sources], f)
	}

	var oneSided []*Node
	for _, group := range bySource[:Both] {
		if len(group) > 0 {
			oneSided = append(oneSided, g.tree(group))
		}
	}
	mixed := bySource[Both]
	if len(oneSided) > 0 {
		mixed = append(mixed, g.tree(oneSided))
	}
	return g.tree(mixed)
}

// tree multiplies the two shallowest factors until one is left.
func (g *Graph) tree(factors []*Node) *Node {
	shallower := func(a, b *Node) int { return cmp.Or(cmp.Compare(a.depth, b.depth), byID(a, b)) }
	slices.SortFunc(factors, shallower)
	for len(factors) > 1 {
		p := g.pair(factors[0], factors[1])
		at, _ := slices.BinarySearchFunc(factors[2:], p, shallower)
		factors = slices.Insert(factors[2:], at, p)
	}
	return factors[0]
}
