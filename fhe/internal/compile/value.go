package compile

import (
	"errors"
	"fmt"
	"math/big"
	"slices"

	"github.com/argos/argos/fhe/internal/finish"
	"github.com/argos/argos/fhe/internal/graph"
	"github.com/argos/argos/fhe/internal/syntax"
)

// A part is factor·form. The server computes the form, which is within err of the true
// value. The client knows the factor once it has decrypted; nil stands for 1.
type part struct {
	factor *finish.Expr
	form   graph.Form
	err    float64
}

// A value is a list, a term, or a sum of parts.
//
// Keeping the client's factors apart lets x − mean(x) be used like a column although
// the server sees each row once: products are multiplied out, and the factors move
// out of sums.
type value struct {
	part                 // with no factor
	scaled  []part       // with factors, and forms that vary
	known   *finish.Expr // what the client adds, or nil
	shape   finish.Shape
	boolean bool // 0 or 1, from a comparison
	items   []value
	term    *term // if set, the value is no number
	place   place
}

// maxParts bounds the multiplying out.
const maxParts = 64

var zero, one, minusOne = graph.Int(0), graph.Int(1), graph.Int(-1)

func constant(x *big.Rat) value { return value{part: part{form: graph.Constant(x)}} }

// known returns a value that the client works out once it has decrypted.
func known(e *finish.Expr) value {
	return value{part: part{form: graph.Constant(zero)}, known: e, shape: e.Shape}
}

// onServer reports whether the server can compute all of v.
func (v value) onServer() bool { return v.known == nil && len(v.scaled) == 0 }

// onClient reports whether v takes nothing more from the server.
func (v value) onClient() bool { return v.form.IsConstant() && len(v.scaled) == 0 }

// number returns v if it is a constant.
func (v value) number() (finish.Ball, bool) {
	return finish.Ball{Mid: v.form.Constant, Radius: v.err}, v.items == nil && v.onServer() && v.onClient()
}

func fromBall(b finish.Ball, shape finish.Shape) value {
	return value{part: part{form: graph.Constant(b.Mid), err: b.Radius}, shape: shape}
}

func (p part) isZero() bool { return p.form.IsConstant() && p.form.Constant.Sign() == 0 && p.err == 0 }

// size bounds the magnitude of the form.
func (p part) size() float64 { return graph.Float(p.form.Range().Magnitude()) }

// plus adds a part that has the same factor.
func (p part) plus(q part) part {
	return part{p.factor, p.form.Add(q.form), (p.err + q.err) * finish.Slack}
}

// parts returns the parts that add up to v, without those that are zero.
func (v value) parts() []part {
	parts := append([]part{v.part}, v.scaled...)
	if v.known != nil {
		parts = append(parts, part{factor: v.known, form: graph.Constant(one)})
	}
	return slices.DeleteFunc(parts, part.isZero)
}

// collect adds up parts, and merges those that have the same factor.
func (c *compiler) collect(parts []part, shape finish.Shape) (value, error) {
	v := constant(zero)
	v.shape = shape
	for _, p := range parts {
		c.work += 1 + len(p.form.Terms)
		at := slices.IndexFunc(v.scaled, func(q part) bool { return q.factor == p.factor })
		switch {
		case p.factor == nil && v.isZero():
			v.part = p
		case p.factor == nil:
			v.part = v.plus(p)
		case p.form.IsConstant():
			v.known = finish.Add(v.known, finish.Mul(p.factor, constantFactor(p.form.Constant, p.err)))
		case at >= 0:
			v.scaled[at] = v.scaled[at].plus(p)
		default:
			v.scaled = append(v.scaled, p)
		}
	}
	if len(v.scaled) > maxParts {
		return value{}, errors.New("too many sums multiply columns here; work them out in a run of their own")
	}
	return v, nil
}

// constantFactor returns a constant factor, which is nil for an exact 1.
func constantFactor(x *big.Rat, err float64) *finish.Expr {
	if err == 0 && x.Cmp(one) == 0 {
		return nil
	}
	return finish.Constant(finish.Ball{Mid: x, Radius: err})
}

// finishedRows reports whether v holds a function that the client applies to each row.
func (c *compiler) finishedRows(v value) bool {
	return slices.ContainsFunc(v.parts(), func(p part) bool {
		return p.factor != nil && p.factor.Shape&c.summed() != 0
	})
}

// mayApproximate reports whether another pass could put functions on the server.
func (c *compiler) mayApproximate() bool { return !c.g.Approximate && c.table == nil && !c.isPlain }

// combinable keeps the work on rows with the server: the client applies a last
// function, but does not go on to combine the result with other columns.
func (c *compiler) combinable(a, b value) error {
	varies := func(v value) bool { return v.shape&c.summed() != 0 }
	if c.mayApproximate() && varies(a) && varies(b) && (c.finishedRows(a) || c.finishedRows(b)) {
		return ErrApproximate
	}
	return nil
}

func (c *compiler) add(a, b value) (value, error) {
	if err := c.combinable(a, b); err != nil {
		return value{}, err
	}
	return c.collect(append(a.parts(), b.parts()...), a.shape|b.shape)
}

func (c *compiler) sub(a, b value) (value, error) {
	b, err := c.mul(b, constant(minusOne))
	if err != nil {
		return value{}, err
	}
	return c.add(a, b)
}

func (c *compiler) mul(a, b value) (value, error) {
	if err := c.combinable(a, b); err != nil {
		return value{}, err
	}
	var parts []part
	for _, p := range a.parts() {
		for _, q := range b.parts() {
			product, err := c.mulParts(p, q)
			if err != nil {
				return value{}, err
			}
			parts = append(parts, product)
		}
	}
	v, err := c.collect(parts, a.shape|b.shape)
	v.boolean = a.boolean && b.boolean
	return v, err
}

func (c *compiler) mulParts(p, q part) (part, error) {
	product := part{factor: finish.Mul(p.factor, q.factor), form: c.g.Multiply(p.form, q.form)}
	if p.err != 0 || q.err != 0 {
		product.err = finish.ProductError(p.size(), p.err, q.size(), q.err)
	}
	if oversized(product.form) || !finish.Finite(product.err) {
		return part{}, fmt.Errorf("the numbers here need more than %d bits, and cannot fit any parameter set", maxBits)
	}
	c.work += 16 * (1 + len(p.form.Terms) + len(q.form.Terms))
	return product, nil
}

// oversized reports whether a coefficient of f, or an end of a term's range, is past maxBits.
func oversized(f graph.Form) bool {
	large := func(x *big.Rat) bool { return x.Num().BitLen()+x.Denom().BitLen() > maxBits }
	return large(f.Constant) || slices.ContainsFunc(f.Terms, func(t graph.Term) bool {
		return large(t.Weight) || large(t.Node.Range().Lo) || large(t.Node.Range().Hi)
	})
}

func (c *compiler) div(where *syntax.Expr, a, b value) (value, error) {
	if x, ok := b.number(); ok {
		inverse, err := x.Inverse()
		if err != nil {
			return value{}, err
		}
		return c.mul(a, fromBall(inverse, b.shape))
	}
	if b.shape&c.summed() != 0 {
		return value{}, errors.New("a divisor must be a constant or a sum, not a column")
	}
	return c.mul(a, known(c.partial(c.resolve(b), where, true, finish.Ball.Inverse)))
}

func (c *compiler) power(where *syntax.Expr, base, exponent value) (value, error) {
	x, ok := exponent.number()
	if !ok || x.Radius != 0 || !x.Mid.IsInt() {
		return value{}, errors.New("an exponent must be a constant whole number")
	}
	if x.Mid.Num().CmpAbs(big.NewInt(maxPower)) > 0 {
		return value{}, fmt.Errorf("an exponent can be at most %d", maxPower)
	}

	n := x.Mid.Num().Int64()
	if n >= 0 {
		return c.squareAndMultiply(base, n, base.shape)
	}
	c.out.Fractional = true
	inverse, err := c.div(where, constant(one), base)
	if err != nil {
		return value{}, err
	}
	return c.squareAndMultiply(inverse, -n, base.shape)
}

// squareAndMultiply returns base^n, for n in [0, maxPower]. Even base^0 has the shape.
func (c *compiler) squareAndMultiply(base value, n int64, shape finish.Shape) (result value, err error) {
	result = constant(one)
	result.shape = shape
	for ; n > 0; n >>= 1 {
		if n&1 == 1 {
			if result, err = c.mul(result, base); err != nil {
				return value{}, err
			}
		}
		if n > 1 {
			if base, err = c.mul(base, base); err != nil {
				return value{}, err
			}
		}
	}
	return result, nil
}

// partial returns op(a), for an op that can fail.
func (c *compiler) partial(
	a *finish.Expr, where *syntax.Expr, inexact bool, op func(finish.Ball) (finish.Ball, error),
) *finish.Expr {
	e := finish.Map(a, where, inexact, op)
	c.out.Partial = append(c.out.Partial, e)
	return e
}

// output asks the server for a node.
func (c *compiler) output(node *graph.Node, sum bool) *finish.Expr {
	index := slices.Index(c.out.Outputs, Output{node, sum})
	if index < 0 {
		index = len(c.out.Outputs)
		c.out.Outputs = append(c.out.Outputs, Output{node, sum})
	}

	var shape finish.Shape
	if node.Sources&graph.Client != 0 || c.table != nil {
		shape |= finish.PerRow
	}
	if node.Sources&graph.Table != 0 {
		shape |= finish.PerTableRow
	}
	if sum {
		shape &^= c.summed()
	} else if node.Sources&graph.Client != 0 {
		shape |= finish.Unsummed
	}
	return finish.Output(index, shape, c.g.Approximate)
}

// resolve returns v as the client will work it out from the server's outputs.
func (c *compiler) resolve(v value) *finish.Expr {
	var total *finish.Expr
	for _, p := range v.parts() {
		term, rest := c.request(p.form)
		if rest.Sign() != 0 || p.err != 0 {
			term = finish.Add(term, finish.Constant(finish.Ball{Mid: rest, Radius: p.err}))
		}
		total = finish.Add(total, finish.Mul(p.factor, term))
	}
	if total == nil {
		return finish.Constant(finish.Ball{Mid: zero})
	}
	return total
}

// request asks the server for a form in each row. The form is the expression, which is nil
// for a constant form, plus the rest.
func (c *compiler) request(f graph.Form) (e *finish.Expr, rest *big.Rat) {
	if f.IsConstant() {
		return nil, f.Constant
	}
	if c.g.Approximate {
		node, scale := c.g.Factor(f.Variable())
		return finish.Mul(c.output(node, false), constantFactor(scale, 0)), f.Constant
	}

	// The server computes it all, and the client only places the decimal point.
	denominator := new(big.Rat).SetInt(f.Unit().Denom())
	node := c.g.Node(f.Scale(denominator))
	return finish.Mul(c.output(node, false), constantFactor(graph.Inv(denominator), 0)), zero
}
