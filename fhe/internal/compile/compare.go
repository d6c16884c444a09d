package compile

import (
	"errors"
	"fmt"
	"math"
	"math/big"

	"github.com/argos/argos/fhe/internal/finish"
	"github.com/argos/argos/fhe/internal/graph"
	"github.com/argos/argos/fhe/internal/syntax"
)

// maxValues bounds the values that the difference of a comparison may take. Two
// columns of 256 values each stay within it, even with inferred ranges.
const maxValues = 1024

// A ComparisonError says that the difference of a comparison's sides can take more values
// than a polynomial can tell apart.
type ComparisonError struct{ Values float64 }

func (e *ComparisonError) Error() string {
	return fmt.Sprintf("the two sides can differ in %.4g ways, and a comparison allows %d, "+
		"which is enough for integers with 256 values each; "+
		"declare narrower ranges, and as few decimals as the data have", e.Values, maxValues)
}

// A signTable has a result for each sign of a number.
type signTable struct{ negative, zero, positive int64 }

func (t signTable) at(x *big.Rat) int64 {
	switch x.Sign() {
	case -1:
		return t.negative
	case 0:
		return t.zero
	}
	return t.positive
}

// decide returns the result for x, unless its error leaves its sign open.
func (t signTable) decide(x finish.Ball) (finish.Ball, error) {
	if x.Radius != 0 && math.Abs(graph.Float(x.Mid)) <= x.Radius*finish.Slack {
		return finish.Ball{}, errors.New("the two sides are within their error bound of each other, " +
			"so the comparison cannot be decided")
	}
	return finish.Ball{Mid: graph.Int(t.at(x.Mid))}, nil
}

// comparisons has each comparison's results, by the sign of left − right.
var comparisons = map[string]signTable{
	"<":  {negative: 1},
	"<=": {negative: 1, zero: 1},
	"==": {zero: 1},
	"!=": {negative: 1, positive: 1},
	">=": {zero: 1, positive: 1},
	">":  {positive: 1},
}

func (c *compiler) compare(where *syntax.Expr, a, b value) (value, error) {
	difference, err := c.sub(a, b)
	if err != nil {
		return value{}, err
	}
	v, err := c.sign(where, difference, comparisons[where.Text])
	v.boolean = true
	return v, err
}

// sign returns one of three results, as v is negative, zero or positive.
func (c *compiler) sign(where *syntax.Expr, v value, results signTable) (value, error) {
	if x, ok := v.number(); ok {
		result, err := results.decide(x)
		return fromBall(result, v.shape), err
	}
	switch {
	case v.onClient():
		return known(finish.Map(c.resolve(v), where, false, results.decide)), nil
	case !v.onServer():
		return value{}, errors.New("a column cannot be compared with a sum in one run; " +
			"work out the sum first, and give it as a column or, if the server may see it, as a constant")
	case c.g.Approximate:
		return value{}, errors.New("a circuit cannot both compare columns " +
			"and evaluate a smooth function on the server; use two runs")
	case v.err != 0:
		return value{}, errors.New("a comparison needs exact values, and these are rounded")
	}
	return c.signOnServer(v, results)
}

// signOnServer interpolates the results over all values that an exact v can take.
func (c *compiler) signOnServer(v value, results signTable) (value, error) {
	node, scale := c.g.Factor(v.form.Variable()) // v is scale·node + constant, for an integer node
	span := node.Range()
	if count := graph.Add(span.Width(), one); count.Cmp(graph.Int(maxValues)) > 0 {
		return value{}, &ComparisonError{Values: graph.Float(count)}
	}

	var table []int64
	for x := span.Lo; x.Cmp(span.Hi) <= 0; x = graph.Add(x, one) {
		table = append(table, results.at(graph.Add(graph.Mul(x, scale), v.form.Constant)))
	}
	c.work += len(table) * len(table) / 2
	return value{part: part{form: c.g.Lookup(node, span.Lo.Num(), table)}, shape: v.shape}, nil
}

// logic compiles "and", "or" and "not", which ignores b.
func (c *compiler) logic(op string, a, b value) (v value, err error) {
	if !a.boolean || !b.boolean {
		return value{}, fmt.Errorf("%q joins comparisons, and has a number here", op)
	}
	switch op {
	case "not":
		v, err = c.sub(constant(one), a)
	case "and":
		v, err = c.mul(a, b)
	case "or":
		v, err = c.choose(a, constant(one), b)
	}
	if err != nil {
		return value{}, err
	}

	// Interval arithmetic alone would not see that the result is 0 or 1.
	if v.onServer() && !v.onClient() && !c.g.Approximate {
		v.form = graph.Of(c.g.Narrow(v.form, graph.Interval{Lo: zero, Hi: one}))
	}
	v.boolean = true
	return v, nil
}

// choose returns no + condition·(yes − no).
func (c *compiler) choose(condition, yes, no value) (value, error) {
	if !condition.boolean {
		return value{}, errors.New("the first argument of if must be a comparison")
	}
	difference, err := c.sub(yes, no)
	if err != nil {
		return value{}, err
	}
	selected, err := c.mul(condition, difference)
	if err != nil {
		return value{}, err
	}
	return c.add(no, selected)
}

func (c *compiler) abs(where *syntax.Expr, v value) (value, error) {
	abs := func(x finish.Ball) (finish.Ball, error) {
		return finish.Ball{Mid: new(big.Rat).Abs(x.Mid), Radius: x.Radius}, nil
	}
	if x, ok := v.number(); ok {
		x, err := abs(x)
		return fromBall(x, v.shape), err
	}
	if v.onClient() {
		e := c.resolve(v)
		return known(finish.Map(e, where, e.Inexact, abs)), nil
	}
	sign, err := c.sign(where, v, signTable{negative: -1, zero: 1, positive: 1})
	if err != nil {
		return value{}, err
	}
	return c.mul(sign, v)
}

// extremum returns min or max, which are (a + b ∓ |a − b|) / 2.
func (c *compiler) extremum(where *syntax.Expr, a, b value) (value, error) {
	difference, err := c.sub(a, b)
	if err != nil {
		return value{}, err
	}
	distance, err := c.abs(where, difference)
	if err != nil {
		return value{}, err
	}
	sum, err := c.add(a, b)
	if err != nil {
		return value{}, err
	}

	join := c.add
	if where.Text == "min" {
		join = c.sub
	}
	twice, err := join(sum, distance)
	if err != nil {
		return value{}, err
	}
	return c.mul(twice, constant(big.NewRat(1, 2)))
}
