package compile

import (
	"errors"
	"fmt"
	"math"

	"github.com/argos/argos/fhe/internal/finish"
	"github.com/argos/argos/fhe/internal/graph"
	"github.com/argos/argos/fhe/internal/syntax"
)

// smooth applies a function. As the last step of an output it is left to the client,
// which learns nothing more that way and gets every digit. Otherwise, or with a stated
// range, the server evaluates a polynomial. ends holds that range, or nothing.
func (c *compiler) smooth(where *syntax.Expr, v value, ends []value) (value, error) {
	f := finish.Functions[where.Text]
	c.out.Fractional = true
	stated, err := statedRange(ends)
	if err != nil {
		return value{}, err
	}
	if x, ok := v.number(); ok {
		c.out.LargeAngles = c.out.LargeAngles || x.LargeAngle(f)
		y, err := c.fold(f, x)
		return fromBall(y, v.shape), err
	}

	switch {
	case c.mayApproximate() && v.onServer() && stated != nil:
		return value{}, ErrApproximate
	case c.g.Approximate && v.onServer():
		return c.polynomial(where, f, v, stated)
	}
	apply := func(x finish.Ball) (finish.Ball, error) { return c.evaluate(f, x) }
	return known(c.partial(c.resolve(v), where, true, apply)), nil
}

// fold returns f of a constant. That goes into the program, so saved evidence needs the very
// digits that its version gave.
func (c *compiler) fold(f finish.Function, x finish.Ball) (finish.Ball, error) {
	if c.Version == syntax.Version1 {
		return x.ApplyRounded(f)
	}
	return c.evaluate(f, x)
}

// evaluate returns f(x), unless x is so uncertain that a sine could be anything.
func (c *compiler) evaluate(f finish.Function, x finish.Ball) (finish.Ball, error) {
	if f.Periodic && x.Radius >= 1 && c.Version != syntax.Version1 {
		return finish.Ball{}, fmt.Errorf("the argument is known only to within %.2g, so the result could be anything",
			x.Radius)
	}
	return x.Apply(f)
}

// statedRange returns the range that a call gives for its argument, or nil.
func statedRange(ends []value) (*graph.Interval, error) {
	if len(ends) == 0 {
		return nil, nil
	}
	lo, okLo := ends[0].number()
	hi, okHi := ends[1].number()
	if !okLo || !okHi || lo.Mid.Cmp(hi.Mid) >= 0 {
		return nil, errors.New("the second and third arguments are a range: two constants, the lower first")
	}
	return &graph.Interval{Lo: lo.Mid, Hi: hi.Mid}, nil
}

// polynomial has the server approximate f(v) on the stated range or, if that is nil, on
// all of v's.
func (c *compiler) polynomial(where *syntax.Expr, f finish.Function, v value, stated *graph.Interval) (value, error) {
	var span graph.Interval
	if stated != nil {
		span = *stated
	} else {
		span = v.form.Range()
	}
	lo, hi := graph.Float(span.Lo), graph.Float(span.Hi)
	a, err := approximate(f, lo, hi, c.tolerance)
	if err != nil {
		return value{}, fmt.Errorf("%s %w between %.6g and %.6g; state a narrower range, as in %[1]s(x, LOW, HIGH)",
			where.Text, err, lo, hi)
	}
	c.work += samples * 8

	// x is the argument, mapped from span to [-1, 1].
	mapped := v.form.Shift(neg(span.Middle())).Scale(graph.Mul(graph.Int(2), graph.Inv(span.Width())))
	x := c.g.Node(mapped)
	if stated != nil {
		x = c.g.Narrow(mapped, graph.Interval{Lo: minusOne, Hi: one})
		c.out.rangeChecks = append(c.out.rangeChecks, rangeCheck{x, span, where})
	}

	form := c.g.Chebyshev(x, a.coefficients)
	if !form.IsConstant() {
		form = graph.Of(c.g.Narrow(form, seriesRange(f, a, lo, hi)))
	}
	bound := a.bound + f.Change(lo-v.err, hi+v.err, v.err)
	return value{part: part{form: form.Scale(exactly(a.size)), err: bound * finish.Slack}, shape: v.shape}, nil
}

// seriesRange holds the values of a's series, which is f/size to within its error.
func seriesRange(f finish.Function, a approximation, lo, hi float64) graph.Interval {
	if f.Periodic {
		return graph.Interval{Lo: exactly(-1 - a.bound/a.size), Hi: exactly(1 + a.bound/a.size)}
	}
	// The function rises, so it is least at lo and greatest at hi.
	return graph.Interval{Lo: exactly((f.At(lo) - a.bound) / a.size), Hi: exactly((f.At(hi) + a.bound) / a.size)}
}

// tolerance returns the error to aim for in a function of the given size. It never
// depends on the data or the number of rows, since the degree shows in the program.
func (c *compiler) tolerance(size float64) float64 {
	switch {
	case c.Precision == 0:
		return size * 1e-7
	case c.names.sums:
		return max(c.Precision/(1<<20), size*1e-9)
	}
	return max(c.Precision/32, size*1e-9)
}

// A rangeCheck says that a node must lie in [-1, 1], for which a user stated a range.
// Outside it a polynomial grows without limit.
type rangeCheck struct {
	node  *graph.Node
	span  graph.Interval
	where *syntax.Expr
}

// checkRanges holds every row of the inputs against the stated ranges.
func (c *Compiled) checkRanges() error {
	for _, check := range c.rangeChecks {
		e := graph.NewEvaluator[float64](graph.Reals{}, check.node)
		for row := range c.Inputs[0].Len() {
			x := e.Row(func(n *graph.Node) float64 { return c.Inputs[n.Index].Real(row) })[0]
			if !(math.Abs(x) <= 1+0x1p-44) { // also true of NaN
				return &finish.RowError{Row: row, Err: check.outside(x)}
			}
		}
	}
	return nil
}

// outside returns the error for a node's value x, in the units of the stated range.
func (r rangeCheck) outside(x float64) error {
	lo, hi := graph.Float(r.span.Lo), graph.Float(r.span.Hi)
	argument := (lo + hi + x*(hi-lo)) / 2
	return r.where.Errorf("the argument is %.9g, outside its stated range %g:%g", argument, lo, hi)
}
