package compile

import (
	"errors"
	"fmt"
	"maps"

	"slices"
	"strings"

	"github.com/argos/argos/fhe/internal/finish"
	"github.com/argos/argos/fhe/internal/graph"
	"github.com/argos/argos/fhe/internal/syntax"
)

// arities says how many arguments each function takes. The smooth ones take 1 or 3.
var arities = map[string][]int{
	"sum":    {1},
	"mean":   {1},
	"count":  {0, 1},
	"var":    {1},
	"cov":    {2},
	"dot":    {2},
	"abs":    {1},
	"min":    {2},
	"max":    {2},
	"if":     {3},
	"argmin": {1, 2},
	"argmax": {1, 2},
}

func checkArity(name string, n int) error {
	counts := arities[name]
	if _, smooth := finish.Functions[name]; smooth {
		counts = []int{1, 3}
	}
	switch {
	case counts == nil:
		all := slices.AppendSeq(slices.Collect(maps.Keys(arities)), maps.Keys(finish.Functions))
		slices.Sort(all)
		return fmt.Errorf("there is no function %.40q among %s", name, strings.Join(all, ", "))
	case slices.Contains(counts, n):
		return nil
	case len(counts) == 2:
		return fmt.Errorf("%s takes %d or %d arguments, not %d", name, counts[0], counts[1], n)
	}
	return fmt.Errorf("the number of arguments of %s is %d, not %d", name, counts[0], n)
}

// call compiles a function. Those that add up take a list whole, and the others apply to
// each of its items.
func (c *compiler) call(e *syntax.Expr, args []value) (value, error) {
	if err := checkArity(e.Text, len(args)); err != nil {
		return value{}, err
	}
	switch e.Text {
	case "sum":
		return c.total(args[0])
	case "mean":
		return c.mean(e, args[0])
	case "dot":
		return c.dot(args[0], args[1])
	}
	return c.broadcast(args, func(args []value) (value, error) { return c.callOnItems(e, args) })
}

// callOnItems compiles a function whose arguments are not lists.
func (c *compiler) callOnItems(e *syntax.Expr, args []value) (value, error) {
	switch e.Text {
	case "count":
		return c.count(args)
	case "var":
		return c.covariance(e, args[0], args[0])
	case "cov":
		return c.covariance(e, args[0], args[1])
	case "abs":
		return c.distance(e, args[0], constant(zero), args[0])
	case "min", "max":
		return c.extremum(e, args[0], args[1])
	case "if":
		return c.choose(args[0], args[1], args[2])
	case "argmin":
		return c.argExtremum(e.Text, args, -1)
	case "argmax":
		return c.argExtremum(e.Text, args, +1)
	}
	return c.smooth(e, args[0], args[1:])
}

func (c *compiler) dot(a, b value) (value, error) {
	if (a.items == nil) != (b.items == nil) {
		return value{}, errors.New("dot takes two columns or two lists, not one of each")
	}
	products, err := c.broadcast([]value{a, b}, func(pair []value) (value, error) { return c.mul(pair[0], pair[1]) })
	if err != nil {
		return value{}, err
	}
	return c.total(products)
}

// summed returns what sums run over: the table's rows if there is a table, in which
// case each of the client's rows is a query of its own.
func (c *compiler) summed() finish.Shape {
	if c.table != nil {
		return finish.PerTableRow
	}
	return finish.PerRow
}

// rowCount returns the number of rows in a sum.
func (c *compiler) rowCount() value {
	if c.table != nil {
		return constant(graph.Int(int64(c.table.Records)))
	}
	return known(c.rows)
}

// count counts the rows where its argument holds or, without one, all rows.
func (c *compiler) count(args []value) (value, error) {
	if len(args) == 0 {
		return c.rowCount(), nil
	}
	if !args[0].boolean {
		return value{}, errors.New("count takes a comparison, or nothing to count every row")
	}
	return c.total(args[0])
}

// total is a sum that the user wrote. That of another sum could mean it once or once a row, and is refused.
// The plain compiler only sees what has passed here already.
func (c *compiler) total(v value) (value, error) {
	_, constant := v.number()
	single := v.items == nil && v.shape&(finish.Unsummed|c.summed()) == 0
	if single && !constant && !c.isPlain {
		return value{}, errors.New("this needs a column, and has a single number; " +
			"to count it once a row, multiply it by count()")
	}
	return c.sum(v)
}

// sum adds up a list's items, or a column's rows.
func (c *compiler) sum(v value) (value, error) {
	if v.items != nil {
		return c.sumItems(v.items)
	}
	if c.isPlain {
		return c.plainSum(v)
	}
	// A constant or a sum stands in every row, so sum(1) counts them.
	if _, ok := v.number(); ok || v.shape&finish.Unsummed == 0 {
		v.shape |= c.summed()
	}
	if err := c.summable(v); err != nil {
		return value{}, err
	}

	var total *finish.Expr
	for _, p := range v.parts() {
		total = finish.Add(total, finish.Mul(p.factor, c.sumRows(p)))
	}
	if total == nil {
		return constant(zero), nil
	}
	return known(total), nil
}

// plainSum is the plain compiler's sum over rows.
func (c *compiler) plainSum(v value) (value, error) {
	if c.table == nil {
		return known(finish.Total(c.resolve(v))), nil
	}
	return c.mul(v, c.rowCount()) // v does not read the table, so it is the same in each of its rows
}

func (c *compiler) sumItems(items []value) (value, error) {
	total := constant(zero)
	for _, item := range items {
		var err error
		if total, err = c.add(total, item); err != nil {
			return value{}, err
		}
	}
	return total, nil
}

// summable returns an error unless the server can add up v's rows.
func (c *compiler) summable(v value) error {
	varies := v.shape&c.summed() != 0
	switch {
	case !varies:
		return errors.New("with a table, sums run over the table's rows, and this value does not depend on them")
	case c.finishedRows(v) && c.mayApproximate():
		return ErrApproximate
	case c.finishedRows(v):
		return errors.New("a smooth function of a sum or of a table can only be the last step, and cannot be summed")
	}
	return nil
}

// sumRows adds up a part's form over the rows. The server adds up its terms, and the client
// multiplies its constant and its error by the number of rows.
func (c *compiler) sumRows(p part) *finish.Expr {
	var total *finish.Expr
	if !p.form.IsConstant() {
		node, scale := c.g.Factor(p.form.Variable())
		total = finish.Mul(c.output(node, true), constantFactor(scale, 0))
	}
	if p.form.Constant.Sign() != 0 || p.err != 0 {
		rows := c.resolve(c.rowCount())
		total = finish.Add(total, finish.Mul(rows, constantFactor(p.form.Constant, p.err)))
	}
	return total
}

func (c *compiler) mean(where *syntax.Expr, v value) (value, error) {
	total, err := c.sum(v)
	if err != nil {
		return value{}, err
	}
	if v.items != nil {
		return c.div(where, total, constant(graph.Int(int64(len(v.items)))))
	}
	return c.div(where, total, c.rowCount())
}

// covariance is (n·Σxy − Σx·Σy) / (n·(n − 1)). The sums are exact, so nothing cancels.
func (c *compiler) covariance(where *syntax.Expr, x, y value) (value, error) {
	var inputError float64
	if x.onServer() && y.onServer() {
		// A shift changes nothing, so the inputs' errors meet the spread, not the mean.
		inputError = covarianceError(x.part, y.part)
		x.part = part{form: x.form.Variable()}
		y.part = part{form: y.form.Variable()}
	}

	xy, err := c.mul(x, y)
	if err != nil {
		return value{}, err
	}
	var sums []*finish.Expr
	for _, v := range []value{xy, x, y} {
		total, err := c.sum(v)
		if err != nil {
			return value{}, err
		}
		sums = append(sums, c.resolve(total))
	}
	sumXY, sumX, sumY := sums[0], sums[1], sums[2]

	n := c.resolve(c.rowCount())
	minusProduct := finish.Mul(constantFactor(minusOne, 0), finish.Mul(sumX, sumY))
	numerator := finish.Add(finish.Mul(n, sumXY), minusProduct)
	weight := c.partial(n, where, true, func(n finish.Ball) (finish.Ball, error) {
		if n.Mid.Cmp(one) <= 0 {
			return n, fmt.Errorf("%s needs at least two rows", where.Text)
		}
		return finish.Ball{Mid: graph.Inv(graph.Mul(n.Mid, graph.Sub(n.Mid, one)))}, nil
	})
	quotient := finish.Mul(numerator, weight)
	return known(finish.Add(quotient, finish.Constant(finish.Ball{Mid: zero, Radius: inputError}))), nil
}

// covarianceError bounds how far the errors of x and y move their covariance. The factor
// n/(n − 1) is at most 2.
func covarianceError(x, y part) float64 {
	if x.err == 0 && y.err == 0 {
		return 0
	}
	halfWidth := func(p part) float64 { return graph.Float(p.form.Range().Width()) / 2 }
	return 2 * finish.ProductError(halfWidth(x), x.err, halfWidth(y), y.err)
}

// argExtremum is argmin for a sign of -1, and argmax for +1. Its arguments are a key and
// perhaps a label. The client picks the row, from the keys of all rows.
func (c *compiler) argExtremum(name string, args []value, sign int) (value, error) {
	if args[0].shape&finish.PerTableRow == 0 {
		return value{}, fmt.Errorf("%s looks through the rows of a table, and this value does not depend on them", name)
	}
	key := c.resolve(args[0])
	if args[0].err != 0 || !args[0].onServer() && key.Inexact {
		return value{}, fmt.Errorf("%s needs exact values, and these are rounded", name)
	}
	var label *finish.Expr
	if len(args) == 2 {
		label = c.resolve(args[1])
	}
	return known(finish.Best(key, label, sign)), nil
}
