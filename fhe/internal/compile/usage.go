package compile

import (
	"maps"
	"slices"

	"github.com/argos/argos/fhe/internal/syntax"
)

// Kinds says how to read each column that the outputs depend on, by its position in a header.
//
// A declaration decides, or else a literal that the column is compared with. Columns that are
// compared with each other hold the same, and are left out if nothing else is done with them.
// Any other column holds numbers.
func (c *Circuit) Kinds(header []string) (map[int]Kind, error) {
	names, err := c.bind(header)
	if err != nil {
		return nil, err
	}
	u := &usage{names: names, kinds: map[int]Kind{}, peers: map[int][]int{}, computed: map[int]bool{}}
	for _, d := range c.Definitions {
		operands := u.visit(d.Expr)
		u.operands = append(u.operands, operands)
		if d.Output {
			u.compute(operands)
		}
	}
	for column, d := range names.declared {
		if kind, declared := d.kind(); declared {
			u.kinds[column] = kind
		}
	}

	for _, column := range slices.Sorted(maps.Keys(u.kinds)) {
		u.spread(column)
	}
	for _, column := range slices.Sorted(maps.Keys(u.computed)) {
		u.settle(column, Numbers)
	}
	for _, column := range names.used {
		if len(u.peers[column]) == 0 {
			u.settle(column, Numbers)
		}
	}
	return u.kinds, nil
}

// A usage gathers what a circuit does with its columns.
type usage struct {
	names    *binding
	operands [][]operand // of each definition so far

	kinds    map[int]Kind
	peers    map[int][]int // the columns that each is compared with
	computed map[int]bool  // the columns that are used as numbers
}

// An operand is a bare column, or else a value of a known kind.
type operand struct {
	column int // or -1
	kind   Kind
}

// maxOperands bounds the items of a list that are looked at.
const maxOperands = 1 << 12

// visit returns the operands that e stands for: one, or those of a list.
func (u *usage) visit(e *syntax.Expr) []operand {
	var args [][]operand
	for _, arg := range e.Args {
		args = append(args, u.visit(arg))
	}
	all := slices.Concat(args...)

	switch {
	case e.Kind == syntax.Text || e.Kind == syntax.Date:
		return []operand{{-1, literalKind(e)}}
	case e.Kind == syntax.Name && !e.Table:
		return u.name(e)
	case e.Kind == syntax.List:
		return all[:min(len(all), maxOperands)]
	case isComparison(e):
		u.compare(args[0], args[1])
	default:
		u.compute(all)
	}
	return []operand{{-1, Numbers}}
}

func (u *usage) name(e *syntax.Expr) (operands []operand) {
	if i, ok := u.names.definitions[e]; ok {
		return u.operands[i]
	}
	for _, column := range u.names.columns[e] { // none, in a definition that no output uses
		operands = append(operands, operand{column: column})
	}
	return operands
}

func (u *usage) compute(operands []operand) {
	for _, o := range operands {
		if o.column >= 0 {
			u.computed[o.column] = true
		}
	}
}

// compare pairs two sides item by item, as [compiler.broadcast] does.
func (u *usage) compare(left, right []operand) {
	if len(left) == 0 || len(right) == 0 {
		return
	}
	for i := range max(len(left), len(right)) {
		a, b := left[i%len(left)], right[i%len(right)]
		u.meet(a, b)
		u.meet(b, a)
	}
}

// meet notes that a is compared with b. Text wins over dates, as quoted dates are text too.
func (u *usage) meet(a, b operand) {
	switch {
	case a.column < 0:
	case b.column >= 0:
		if !slices.Contains(u.peers[a.column], b.column) {
			u.peers[a.column] = append(u.peers[a.column], b.column)
		}
	case b.kind == Numbers:
		u.computed[a.column] = true
	case u.kinds[a.column] != Texts:
		u.kinds[a.column] = b.kind
	}
}

// settle gives a kind to a column that has none.
func (u *usage) settle(column int, kind Kind) {
	if _, settled := u.kinds[column]; !settled {
		u.kinds[column] = kind
		u.spread(column)
	}
}

// spread passes a column's kind on to those that it is compared with.
func (u *usage) spread(column int) {
	for _, peer := range u.peers[column] {
		u.settle(peer, u.kinds[column])
	}
}
