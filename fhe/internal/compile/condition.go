package compile

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/argos/argos/fhe/internal/finish"
	"github.com/argos/argos/fhe/internal/graph"
	"github.com/argos/argos/fhe/internal/syntax"
)

// A Condition is a comparison of the client's own columns, which the client evaluates in
// each row. It is encrypted as a column of bits. Which comparisons become conditions
// follows from the circuit and the inputs' ranges and decimals, and never from the bits.
type Condition struct {
	Text   string
	Reason Reason
}

// A Reason says why the server does not evaluate a comparison.
type Reason string

const (
	tooWide         Reason = "its sides can differ in too many ways for a polynomial"
	tooCostly       Reason = "its polynomial would not fit this circuit"
	withSum         Reason = "it compares a column with a sum or a function"
	inApproximate   Reason = "the circuit is approximate"
	inexactConstant Reason = "a constant in it is not exact"
	notNumbers      Reason = "it compares text or dates"
)

// maxConditions is the most inputs that a program can have.
const maxConditions = 1024

// A place is the expression that a value came from and, if that is a list, its item.
type place struct {
	expr *syntax.Expr
	item int
}

// placed returns v, which e gave, with its place.
func placed(v value, e *syntax.Expr) value {
	v.place = place{expr: e}
	v.items = slices.Clone(v.items)
	for i := range v.items {
		v.items[i].place = place{e, i}
	}
	return v
}

// A comparison asks for one of three results, as left − right is negative, zero or positive.
type comparison struct {
	where       *syntax.Expr
	left, right value
	results     signTable
}

// readsTable reports whether e, or a definition that it uses, names a column of the table.
func (c *compiler) readsTable(e *syntax.Expr) bool {
	if e == nil || c.table == nil {
		return false
	}
	_, err := c.plainCompiler().expr(e)
	return errors.Is(err, errReadsTable)
}

var errReadsTable = errors.New("the client does not have the table")

// plainCompiler returns the compiler that works out values on the client, before anything is
// sent. It takes each column as it was given, before any rounding to its declared decimals.
func (c *compiler) plainCompiler() *compiler {
	if c.plain == nil {
		c.plain = newCompiler(c.Circuit, c.names, c.given, c.table, &Compiled{Graph: graph.New(false)})
		c.plain.isPlain = true
	}
	return c.plain
}

// plainValue returns v as the plain compiler sees it.
func (c *compiler) plainValue(v value) (value, error) {
	if v.place.expr == nil { // a constant of the compiler's own
		return v, nil
	}
	plain, err := c.plainCompiler().expr(v.place.expr)
	if err != nil || plain.items == nil {
		return plain, err
	}
	return plain.items[v.place.item], nil
}

// onlyClient reports whether a comparison reads nothing but the client's columns.
func (c *compiler) onlyClient(q comparison) bool {
	return !c.readsTable(q.left.place.expr) && !c.readsTable(q.right.place.expr)
}

// signOnClient makes a condition of a comparison of numbers.
func (c *compiler) signOnClient(q comparison, reason Reason) (value, error) {
	left, err := c.plainValue(q.left)
	if err != nil {
		return value{}, err
	}
	right, err := c.plainValue(q.right)
	if err != nil {
		return value{}, err
	}
	difference, err := c.plainCompiler().sub(left, right)
	if err != nil {
		return value{}, err
	}
	results := finish.Map(c.plainCompiler().resolve(difference), q.where, false, q.results.decide)
	return c.condition(q, reason, results)
}

// condition returns the input that holds a comparison's result in each row.
func (c *compiler) condition(q comparison, reason Reason, results *finish.Expr) (value, error) {
	key := c.conditionKey(q)
	if index, ok := c.conditions[key]; ok {
		return c.leaf(index), nil
	}
	if len(c.conditions) == maxConditions {
		return value{}, ErrTooLarge
	}

	in := &Input{Column: Column{Name: q.String()}}
	source := &plainRows{c.given[c.names.used[0]].Len()}
	for row := range source.rows {
		result, err := results.Value(source, finish.Position{Row: row})
		if err != nil {
			return value{}, &finish.RowError{Row: row, Err: err}
		}
		in.Values = append(in.Values, result.Mid.Num().Int64())
	}
	span := q.results.span()
	in.setRange(&span, c.g.Approximate)

	c.conditions[key] = len(c.out.Inputs)
	c.out.Inputs = append(c.out.Inputs, in)
	c.out.Conditions = append(c.out.Conditions, Condition{in.Name, reason})
	return c.leaf(c.conditions[key]), nil
}

// conditionKey is the same for comparisons that are written alike and mean the same. Two that
// only happen to have equal bits stay apart, or the number of ciphertexts would show it.
func (c *compiler) conditionKey(q comparison) string {
	var key strings.Builder
	fmt.Fprint(&key, q.results, q.where, q.left.place.item, q.right.place.item)
	for _, name := range namesIn(q.where) {
		definition, defined := c.names.definitions[name]
		fmt.Fprint(&key, defined, definition)
	}
	return key.String()
}

// String names a comparison for a person.
func (q comparison) String() string {
	text := q.where.String()
	if q.where.Kind == syntax.Call {
		text = "the comparison in " + text
	}
	if item := max(q.left.place.item, q.right.place.item); item > 0 {
		text += fmt.Sprintf(", item %d", item+1)
	}
	return text
}

// plainRows is the [finish.Source] of the plain compiler, which asks the server for nothing.
type plainRows struct{ rows int }

func (p *plainRows) Size() finish.Position { return finish.Position{Row: p.rows} }

func (p *plainRows) Value(int, finish.Position) finish.Ball {
	panic("compile: the plain compiler has no outputs")
}

// plainColumn is the plain compiler's value of one of the client's columns.
func plainColumn(column *Column) value {
	unit := graph.Pow10(-column.Decimals)
	var radius float64
	if column.Rounded {
		radius = graph.Float(unit) * finish.Slack
	}
	return known(finish.Each(func(row int) finish.Ball {
		return finish.Ball{Mid: graph.Mul(graph.Int(column.Values[row]), unit), Radius: radius}
	}))
}
