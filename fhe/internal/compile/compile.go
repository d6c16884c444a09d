package compile

import (
	"errors"
	"fmt"
	"math/big"
	"slices"

	"github.com/argos/argos/fhe/internal/finish"
	"github.com/argos/argos/fhe/internal/graph"
	"github.com/argos/argos/fhe/internal/syntax"
	"github.com/argos/argos/internal/data/dataset"
)

// ErrApproximate says that a circuit has no exact graph: the server must evaluate a
// smooth function.
var ErrApproximate = errors.New("the circuit needs approximate arithmetic")

// Compiled is a circuit for given ranges.
type Compiled struct {
	Graph   *graph.Graph
	Inputs  []*Input
	Outputs []Output // of the server
	Results []Result // of the circuit
	// Fractional is set unless inputs and constants are all integers.
	Fractional bool

	checks []check
}

// An Output is a node that the server returns, for each row or summed over rows.
type Output struct {
	Node *graph.Node
	Sum  bool
}

// A Result is one of the circuit's outputs.
type Result struct {
	Name string
	Expr *finish.Expr
}

type compiler struct {
	*Circuit
	g      *graph.Graph
	names  *binding
	table  *dataset.Header
	values map[int]value // of the definitions met so far
	rows   *finish.Expr
	work   int
	out    *Compiled
}

// Limits of the compiler, which are far past what an enclave would run.
const (
	maxWork  = 1 << 24 // terms handled
	maxNodes = 1 << 16
	maxBits  = 1 << 14
	maxPower = 1 << 10
)

// Compile builds an exact or an approximate graph. The columns in use have equally
// many values, and at least one. The table is nil if there is none.
func (c *Circuit) Compile(columns []Column, table *dataset.Header, approximate bool) (*Compiled, error) {
	names, inputs, err := c.inputs(columns, approximate)
	if err != nil {
		return nil, err
	}
	k := &compiler{Circuit: c, g: graph.New(approximate), names: names, table: table, values: map[int]value{}, rows: finish.Rows()}
	k.out = &Compiled{Graph: k.g, Inputs: inputs}
	for i, d := range c.Definitions {
		if !d.Output {
			continue
		}
		v, err := k.definition(i)
		if err != nil {
			return nil, err
		}
		if v.items != nil {
			return nil, d.Expr.Errorf("an output cannot be a list; combine its items with dot or sum")
		}
		e := k.resolve(v)
		if table != nil {
			v.shape |= finish.PerRow
		}
		k.out.Results = append(k.out.Results, Result{d.Name, finish.Spread(e, v.shape)})
	}
	return k.out, k.out.checkRanges()
}

func (c *compiler) definition(i int) (v value, err error) {
	v, ok := c.values[i]
	if !ok {
		v, err = c.expr(c.Definitions[i].Expr)
		c.values[i] = v
	}
	return v, err
}

func (c *compiler) expr(e *syntax.Expr) (value, error) {
	args := make([]value, len(e.Args))
	for i, arg := range e.Args {
		var err error
		if args[i], err = c.expr(arg); err != nil {
			return value{}, err
		}
	}
	v, err := c.apply(e, args)
	if err == nil && (c.work > maxWork || c.g.Size() > maxNodes) {
		err = errTooLarge
	}
	if err != nil && !errors.As(err, new(*syntax.Error)) {
		err = e.Errorf("%w", err)
	}
	return v, err
}

var errTooLarge = errors.New("the circuit is too large to compile")

func (c *compiler) apply(e *syntax.Expr, args []value) (value, error) {
	switch e.Kind {
	case syntax.Number:
		c.out.Fractional = c.out.Fractional || !e.Value.IsInt()
		return constant(e.Value), nil
	case syntax.Name:
		return c.name(e)
	case syntax.List:
		var list value
		for _, a := range args {
			if a.items == nil {
				a.items = []value{a}
			}
			list.items = append(list.items, a.items...)
		}
		c.work += 16 * len(list.items)
		return list, nil
	case syntax.Operator:
		return c.each(args, func(args []value) (value, error) { return c.operator(e, args) })
	}
	return c.call(e, args)
}

func (c *compiler) name(e *syntax.Expr) (value, error) {
	if i, ok := c.names.definitions[e]; ok {
		return c.definition(i)
	}
	columns, read := c.names.columns[e], c.input
	if e.Table {
		if c.table == nil {
			return value{}, errors.New("the circuit reads a table, and none was named (--table)")
		}
		var header []string
		for _, column := range c.table.Columns {
			header = append(header, column.Name)
		}
		var err error
		if columns, err = span(header, e); err != nil {
			return value{}, err
		}
		read = c.tableColumn
	}
	if e.Last == "" {
		return read(columns[0]), nil
	}
	var list value
	for _, column := range columns {
		list.items = append(list.items, read(column))
	}
	c.work += 16 * len(columns)
	return list, nil
}

// each applies op to lists item by item. An argument that is no list meets every item.
func (c *compiler) each(args []value, op func([]value) (value, error)) (value, error) {
	length := 0
	for _, a := range args {
		if a.items != nil && length != 0 && len(a.items) != length {
			return value{}, fmt.Errorf("one list has %d items and the other has %d", length, len(a.items))
		}
		length = max(length, len(a.items))
	}
	if length == 0 {
		return op(args)
	}
	list := value{items: make([]value, length)}
	for i := range list.items {
		row := slices.Clone(args)
		for k, a := range args {
			if a.items != nil {
				row[k] = a.items[i]
			}
		}
		var err error
		if list.items[i], err = op(row); err != nil {
			return value{}, err
		}
		if c.work > maxWork {
			return value{}, errTooLarge
		}
	}
	return list, nil
}

func (c *compiler) operator(e *syntax.Expr, args []value) (value, error) {
	a, b := args[0], args[len(args)-1]
	switch e.Text {
	case "+":
		if len(args) == 1 {
			return a, nil
		}
		return c.add(a, b)
	case "-":
		if len(args) == 1 {
			a = constant(new(big.Rat))
		}
		return c.sub(a, b)
	case "*":
		return c.mul(a, b)
	case "/":
		c.out.Fractional = true
		return c.div(e, a, b)
	case "^":
		return c.power(e, a, b)
	case "and", "or", "not":
		return c.logic(e.Text, a, b)
	}
	return c.compare(e, a, b)
}
