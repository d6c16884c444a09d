package compile

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"

	"github.com/argos/argos/fhe/internal/finish"
	"github.com/argos/argos/fhe/internal/graph"
	"github.com/argos/argos/fhe/internal/syntax"
)

// maxValues bounds the values that the difference of a comparison may take. Two
// columns of 256 values each stay within it, even with inferred ranges.
const maxValues = 1024

// A signTable has a result for each sign of a number.
type signTable struct{ negative, zero, positive int64 }

func (t signTable) of(sign int) int64 {
	switch sign {
	case -1:
		return t.negative
	case 0:
		return t.zero
	}
	return t.positive
}

func (t signTable) at(x *big.Rat) int64 { return t.of(x.Sign()) }

func (t signTable) span() graph.Interval {
	return graph.Interval{
		Lo: graph.Int(min(t.negative, t.zero, t.positive)),
		Hi: graph.Int(max(t.negative, t.zero, t.positive)),
	}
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

func isComparison(e *syntax.Expr) bool {
	_, ok := comparisons[e.Text]
	return ok && e.Kind == syntax.Operator
}

func (c *compiler) compare(where *syntax.Expr, a, b value) (value, error) {
	v, err := c.compareSides(comparison{where, a, b, comparisons[where.Text]})
	v.boolean = true
	return v, err
}

func (c *compiler) compareSides(q comparison) (value, error) {
	if q.left.term != nil || q.right.term != nil {
		return c.compareTerms(q)
	}
	difference, err := c.sub(q.left, q.right)
	if err != nil {
		return value{}, err
	}
	return c.sign(q, difference)
}

// sign compiles a comparison of numbers, whose sides differ by v. The server evaluates it if
// it can. That choice must not turn on whether a value was rounded, which the server would
// then see, so a rounded value is refused.
func (c *compiler) sign(q comparison, v value) (value, error) {
	if x, ok := v.number(); ok {
		result, err := q.results.decide(x)
		return fromBall(result, v.shape), err
	}
	if v.onClient() {
		return known(c.partial(c.resolve(v), q.where, false, q.results.decide)), nil
	}

	reason := c.obstacle(v)
	switch {
	case reason != "" && c.onlyClient(q):
		return c.signOnClient(q, reason)
	case reason == withSum:
		return value{}, errors.New("a column of the table cannot be compared with a sum in one run; " +
			"work out the sum first, and give it as a column or, if the server may see it, as a constant")
	case reason == tooWide:
		return value{}, c.comparisonError(v)
	case v.err != 0:
		return value{}, c.roundedError(v)
	}
	return c.signOnServer(v, q.results)
}

// obstacle returns why the server should not find the sign of v, or "".
func (c *compiler) obstacle(v value) Reason {
	switch {
	case !v.onServer():
		return withSum
	case c.g.Approximate:
		return inApproximate
	case c.countValues(v).Cmp(graph.Int(maxValues)) > 0:
		return tooWide
	case c.mode == ExactWithConditions:
		return tooCostly
	case v.err != 0 && !slices.ContainsFunc(c.out.Inputs, (*Input).rounded):
		return inexactConstant
	}
	return ""
}

// countValues returns how many values an exact v can take.
func (c *compiler) countValues(v value) *big.Rat {
	node, _ := c.g.Factor(v.form.Variable())
	return graph.Add(node.Range().Width(), one)
}

// signOnServer interpolates the results over all values that an exact v can take.
func (c *compiler) signOnServer(v value, results signTable) (value, error) {
	node, scale := c.g.Factor(v.form.Variable()) // v is scale·node + constant, for an integer node
	span := node.Range()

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

// distance returns |v|, where v is left − right.
func (c *compiler) distance(where *syntax.Expr, left, right, v value) (value, error) {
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
	sign, err := c.sign(comparison{where, left, right, signTable{negative: -1, zero: 1, positive: 1}}, v)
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
	distance, err := c.distance(where, a, b, difference)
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
