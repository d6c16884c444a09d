package graph

import (
	"math/big"
	"math/bits"
)

// A Field is the arithmetic of an unencrypted evaluation.
type Field[T any] interface {
	Of(*big.Rat) T
	MulAdd(a, b, c T) T // a·b + c
}

// Modulo is arithmetic modulo a prime. It divides, so it is for constants and not for data.
type Modulo uint64

// Of returns x's residue, in [0, t). The prime must not divide x's denominator.
func (t Modulo) Of(x *big.Rat) uint64 {
	prime := new(big.Int).SetUint64(uint64(t))
	numerator := x.Num()
	if !x.IsInt() {
		inverse := new(big.Int).Mod(x.Denom(), prime)
		inverse.ModInverse(inverse, prime)
		numerator = inverse.Mul(inverse, numerator)
	}
	return prime.Mod(numerator, prime).Uint64()
}

// MulAdd returns a·b + c in [0, t), for a, b and c in [0, t).
func (t Modulo) MulAdd(a, b, c uint64) uint64 {
	hi, lo := bits.Mul64(a, b)
	lo, carry := bits.Add64(lo, c, 0)
	_, r := bits.Div64(hi+carry, lo, uint64(t))
	return r
}

// Reals is floating-point arithmetic.
type Reals struct{}

// Of returns the nearest float64.
func (Reals) Of(x *big.Rat) float64 { return Float(x) }

// MulAdd returns a·b + c.
func (Reals) MulAdd(a, b, c float64) float64 { return a*b + c }

// An Evaluator computes nodes without encryption, a row at a time. It is not safe for
// concurrent use.
type Evaluator[T any] struct {
	field   Field[T]
	steps   []evaluation[T]
	roots   []int // the step of each root
	values  []T   // by step
	results []T   // by root
}

// An evaluation is a node whose coefficients are converted to the field.
type evaluation[T any] struct {
	node     *Node
	operands []int // earlier steps
	weights  []T
	constant T
}

// NewEvaluator prepares to compute the roots.
func NewEvaluator[T any](field Field[T], roots ...*Node) *Evaluator[T] {
	e := &Evaluator[T]{field: field}
	stepOf := map[*Node]int{}
	for i, n := range closure(roots) {
		step := evaluation[T]{node: n}
		for _, operand := range n.Operands() {
			step.operands = append(step.operands, stepOf[operand])
		}
		if n.Op == Linear {
			step.constant = field.Of(n.Form.Constant)
			for _, t := range n.Form.Terms {
				step.weights = append(step.weights, field.Of(t.Weight))
			}
		}
		stepOf[n] = i
		e.steps = append(e.steps, step)
	}

	for _, n := range roots {
		e.roots = append(e.roots, stepOf[n])
	}
	e.values = make([]T, len(e.steps))
	e.results = make([]T, len(roots))
	return e
}

// Row returns the roots' values, given those of the leaves. The next call overwrites them.
func (e *Evaluator[T]) Row(leaf func(*Node) T) []T {
	for i := range e.steps {
		s := &e.steps[i]
		x := s.constant // zero for a product
		switch s.node.Op {
		case Linear:
			for k, operand := range s.operands {
				x = e.field.MulAdd(s.weights[k], e.values[operand], x)
			}
			e.values[i] = x
		case Product:
			e.values[i] = e.field.MulAdd(e.values[s.operands[0]], e.values[s.operands[1]], x)
		default:
			e.values[i] = leaf(s.node)
		}
	}
	for k, at := range e.roots {
		e.results[k] = e.values[at]
	}
	return e.results
}
