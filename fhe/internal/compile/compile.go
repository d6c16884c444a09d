package compile

import (
	"errors"
	"fmt"

	"slices"

	"github.com/argos/argos/fhe/internal/finish"
	"github.com/argos/argos/fhe/internal/graph"
	"github.com/argos/argos/fhe/internal/syntax"
	"github.com/argos/argos/internal/data/dataset"
)

// ErrApproximate says that a circuit has no exact graph: the server must evaluate a
// smooth function.
var ErrApproximate = errors.New("the circuit needs approximate arithmetic")

// ErrNoTable says that an expression reads table.NAME in a circuit that has no table.
var ErrNoTable = errors.New("the circuit reads a table, and none was named")

// ErrTooLarge says that a circuit is past the limits of the compiler.
var ErrTooLarge = errors.New("the circuit is too large to compile")

// Compiled is a circuit for given ranges.
type Compiled struct {
	Graph      *graph.Graph
	Inputs     []*Input // the columns in use, and then one for each of Conditions
	Conditions []Condition
	Outputs    []Output // of the server
	Results    []Result // of the circuit
	// Fractional is set unless inputs and constants are all integers.
	Fractional bool
	// Partial has each step of the client's that can fail. A result need not depend on it,
	// as in 0*var(x), and it must have a value all the same.
	Partial []*finish.Expr
	// Notes are remarks on the data, for the user.
	Notes []string
	// LargeAngles is set if a constant has another value than in [syntax.Version1].
	LargeAngles bool

	rangeChecks []rangeCheck
}

// Columns returns the inputs that are the client's columns.
func (c *Compiled) Columns() []*Input { return c.Inputs[:len(c.Inputs)-len(c.Conditions)] }

// A Mode says how to compile a circuit.
type Mode uint8

const (
	Exact               Mode = iota
	ExactWithConditions      // the client evaluates every comparison that it can
	Approximate
)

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

// A compiler makes one pass over a circuit, exact or approximate.
type compiler struct {
	*Circuit
	g      *graph.Graph
	names  *binding
	table  *dataset.Header
	values map[int]value // of the definitions met so far
	rows   *finish.Expr  // one for the whole circuit, as factors are compared by identity
	work   int           // counted against maxWork
	out    *Compiled

	mode       Mode
	given      []Column
	conditions map[string]int // the input of each, by [compiler.conditionKey]
	plain      *compiler      // made on demand
	isPlain    bool
	memo       map[*syntax.Expr]outcome // of the plain compiler, which is asked again for inner nodes
}

// An outcome is what an expression compiled to.
type outcome struct {
	value value
	err   error
}

func newCompiler(c *Circuit, names *binding, given []Column, table *dataset.Header, out *Compiled) *compiler {
	return &compiler{
		Circuit:    c,
		g:          out.Graph,
		names:      names,
		table:      table,
		values:     map[int]value{},
		rows:       finish.Rows(),
		out:        out,
		given:      given,
		conditions: map[string]int{},
		memo:       map[*syntax.Expr]outcome{},
	}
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
func (c *Circuit) Compile(columns []Column, table *dataset.Header, mode Mode) (*Compiled, error) {
	approximate := mode == Approximate
	names, inputs, err := c.inputs(columns, approximate)
	if err != nil {
		return nil, err
	}

	out := &Compiled{Graph: graph.New(approximate), Inputs: inputs}
	pass := newCompiler(c, names, columns, table, out)
	pass.mode = mode
	for i, d := range c.Definitions {
		if !d.Output {
			continue
		}
		e, err := pass.result(i)
		if err != nil {
			return nil, err
		}
		out.Results = append(out.Results, Result{d.Name, e})
	}
	return out, out.checkRanges()
}

// result compiles the i-th definition as an output of the circuit.
func (c *compiler) result(i int) (*finish.Expr, error) {
	v, err := c.definition(i)
	if err != nil {
		return nil, err
	}
	if v.items != nil {
		return nil, c.Definitions[i].Expr.Errorf("an output cannot be a list; combine its items with dot or sum")
	}
	if err := checkNumbers([]value{v}); err != nil {
		return nil, c.Definitions[i].Expr.Errorf("%w", err)
	}
	shape := v.shape
	if c.table != nil {
		shape |= finish.PerRow // every query gets an answer
	}
	return finish.Spread(c.resolve(v), shape), nil
}

// definition compiles the i-th definition, once.
func (c *compiler) definition(i int) (value, error) {
	if v, ok := c.values[i]; ok {
		return v, nil
	}
	v, err := c.expr(c.Definitions[i].Expr)
	if err != nil {
		return value{}, err
	}
	c.values[i] = v
	return v, nil
}

// expr compiles an expression. An error points at the innermost node that failed.
func (c *compiler) expr(e *syntax.Expr) (value, error) {
	if !c.isPlain {
		return c.node(e)
	}
	o, ok := c.memo[e]
	if !ok {
		o.value, o.err = c.node(e)
		c.memo[e] = o
	}
	return o.value, o.err
}

func (c *compiler) node(e *syntax.Expr) (value, error) {
	args := make([]value, len(e.Args))
	for i, arg := range e.Args {
		steps := len(c.out.Partial)
		var err error
		if args[i], err = c.expr(arg); err != nil {
			return value{}, err
		}
		if i == 1 && isNeverTrue(e, args[0]) {
			c.out.Partial = c.out.Partial[:steps]
		}
	}

	v, err := c.apply(e, args)
	if _, located := errors.AsType[*syntax.Error](err); located {
		return value{}, err
	}
	if err != nil {
		return value{}, e.Errorf("%w", err)
	}
	if c.work > maxWork || c.g.Size() > maxNodes {
		return value{}, e.Errorf("%w", ErrTooLarge)
	}
	return placed(v, e), nil
}

// isNeverTrue reports whether e is an if whose first branch is switched off, and so need have no value.
func isNeverTrue(e *syntax.Expr, condition value) bool {
	if e.Kind != syntax.Call || e.Text != "if" || !condition.boolean {
		return false
	}
	x, constant := condition.number()
	return constant && x.Mid.Sign() == 0
}

// apply compiles one node, given the values of its arguments.
func (c *compiler) apply(e *syntax.Expr, args []value) (value, error) {
	switch e.Kind {
	case syntax.Number:
		if !e.Value.IsInt() {
			c.out.Fractional = true
		}
		return constant(e.Value), nil
	case syntax.Name:
		return c.name(e)
	case syntax.List:
		return c.list(args), nil
	case syntax.Text, syntax.Date:
		return value{term: &term{literal: e}}, nil
	}

	if !isComparison(e) {
		if err := checkNumbers(args); err != nil {
			return value{}, err
		}
	}
	if e.Kind == syntax.Operator {
		return c.broadcast(args, func(args []value) (value, error) { return c.operator(e, args) })
	}
	return c.call(e, args)
}

// list joins values, and the items of those that are lists, into one list.
func (c *compiler) list(values []value) value {
	var items []value
	for _, v := range values {
		if v.items == nil {
			items = append(items, v)
		} else {
			items = append(items, v.items...)
		}
	}
	c.work += 16 * len(items)
	return value{items: items}
}

func (c *compiler) name(e *syntax.Expr) (value, error) {
	if i, ok := c.names.definitions[e]; ok {
		return c.definition(i)
	}
	if !e.Table {
		return c.columns(e, c.names.columns[e], c.input), nil
	}

	if c.table == nil {
		return value{}, ErrNoTable
	}
	if c.isPlain {
		return value{}, errReadsTable
	}
	var header []string
	for _, column := range c.table.Columns {
		header = append(header, column.Name)
	}
	positions, err := findColumns(header, e)
	if err != nil {
		return value{}, err
	}
	return c.columns(e, positions, c.tableColumn), nil
}

// columns returns the column that e names or, if e is a run, the list of them.
func (c *compiler) columns(e *syntax.Expr, positions []int, read func(position int) value) value {
	if e.Last == "" {
		return read(positions[0])
	}
	var columns []value
	for _, position := range positions {
		columns = append(columns, read(position))
	}
	return c.list(columns)
}

// broadcast applies op to lists item by item. An argument that is no list meets
// every item.
func (c *compiler) broadcast(args []value, op func([]value) (value, error)) (value, error) {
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
			return value{}, ErrTooLarge
		}
	}
	return list, nil
}

func (c *compiler) operator(e *syntax.Expr, args []value) (value, error) {
	a, b := args[0], args[len(args)-1] // the same value, for an operator of one argument
	switch e.Text {
	case "+":
		if len(args) == 1 {
			return a, nil
		}
		return c.add(a, b)
	case "-":
		if len(args) == 1 {
			a = constant(zero)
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
