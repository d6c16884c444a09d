package compile

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/argos/argos/fhe/internal/syntax"
)

// A ColumnError says that a header lacks a name.
type ColumnError struct {
	Name   string
	Header []string
}

func (e *ColumnError) Error() string {
	const most = 20
	listing := fmt.Sprintf("%.60q", e.Header[:min(len(e.Header), most)])
	if len(e.Header) > most {
		listing += fmt.Sprintf(" and %d more", len(e.Header)-most)
	}
	return fmt.Sprintf("there is no column %.60q among %s", e.Name, listing)
}

// findColumn prefers the exact spelling, and then any letter case.
func findColumn(header []string, name string) (int, error) {
	matches := func(other string) bool { return other == name }
	if !slices.Contains(header, name) {
		matches = func(other string) bool { return strings.EqualFold(other, name) }
	}
	i := slices.IndexFunc(header, matches)
	if i < 0 {
		return 0, &ColumnError{name, header}
	}
	if slices.ContainsFunc(header[i+1:], matches) {
		return 0, fmt.Errorf("two columns are named %.60q; rename one", name)
	}
	return i, nil
}

// findColumns returns the positions of a name, or of a run of names.
func findColumns(header []string, e *syntax.Expr) ([]int, error) {
	first, err := findColumn(header, e.Text)
	if err != nil {
		return nil, lookupError(e, err)
	}
	if e.Last == "" {
		return []int{first}, nil
	}

	last, err := findColumn(header, e.Last)
	if err != nil {
		return nil, lookupError(e, err)
	}
	if last < first {
		return nil, e.Errorf("column %.60q comes before %.60q", e.Last, e.Text)
	}
	var columns []int
	for i := first; i <= last; i++ {
		columns = append(columns, i)
	}
	return columns, nil
}

// lookupError points at e. An error about the table wraps no [ColumnError], which callers
// take to be about the client's data.
func lookupError(e *syntax.Expr, err error) error {
	if e.Table {
		return e.Errorf("in the table, %s", err.Error())
	}
	return e.Errorf("%w", err)
}

// A binding says what each name in a circuit stands for.
type binding struct {
	definitions map[*syntax.Expr]int
	columns     map[*syntax.Expr][]int
	used        []int               // columns that some output depends on, in order
	declared    map[int]Declaration // by column
	sums        bool                // some definition calls sum or dot
}

func (c *Circuit) bind(header []string) (*binding, error) {
	b := &binding{
		definitions: map[*syntax.Expr]int{},
		columns:     map[*syntax.Expr][]int{},
		declared:    map[int]Declaration{},
		sums:        slices.ContainsFunc(c.Definitions, Definition.sums),
	}
	b.bindDefinitions(c.Definitions, header)
	if err := b.bindColumns(c.Definitions, header); err != nil {
		return nil, err
	}
	for _, d := range c.Declarations {
		if err := b.declare(d, header); err != nil {
			return nil, err
		}
	}
	return b, nil
}

// sums reports whether d calls sum or dot.
func (d Definition) sums() bool {
	found := false
	d.Expr.Walk(func(e *syntax.Expr) {
		if e.Kind == syntax.Call && (e.Text == "sum" || e.Text == "dot") {
			found = true
		}
	})
	return found
}

// namesIn returns the names in an expression, in order, apart from the table's.
func namesIn(root *syntax.Expr) []*syntax.Expr {
	var names []*syntax.Expr
	root.Walk(func(e *syntax.Expr) {
		if e.Kind == syntax.Name && !e.Table {
			names = append(names, e)
		}
	})
	return names
}

// bindDefinitions finds the names that stand for earlier definitions.
func (b *binding) bindDefinitions(definitions []Definition, header []string) {
	scope := map[string]int{}
	for i, d := range definitions {
		for _, e := range namesIn(d.Expr) {
			if earlier, ok := scope[e.Text]; ok && e.Last == "" && !d.Input {
				b.definitions[e] = earlier
			}
		}
		// An output's name is a label first: it never hides a column.
		sameName := func(column string) bool { return strings.EqualFold(column, d.Name) }
		if !d.Output || !slices.ContainsFunc(header, sameName) {
			scope[d.Name] = i
		}
	}
}

// bindColumns looks the other names up in the header. It works back from the outputs, so a
// definition that none depends on may name columns that are not there.
func (b *binding) bindColumns(definitions []Definition, header []string) error {
	needed := make([]bool, len(definitions))
	used := map[int]bool{}
	for i, d := range slices.Backward(definitions) {
		if !d.Output && !needed[i] {
			continue
		}
		for _, e := range namesIn(d.Expr) {
			if earlier, ok := b.definitions[e]; ok {
				needed[earlier] = true
				continue
			}
			columns, err := findColumns(header, e)
			if err != nil {
				return withQuoteHint(err, d.Expr, e)
			}
			b.columns[e] = columns
			for _, column := range columns {
				used[column] = true
			}
		}
	}
	b.used = slices.Sorted(maps.Keys(used))
	return nil
}

// withQuoteHint adds to the error for an unknown name that is tested for equality. That is
// often text whose quotes a shell took.
func withQuoteHint(err error, root, name *syntax.Expr) error {
	missing, ok := errors.AsType[*ColumnError](err)
	if !ok {
		return err
	}
	root.Walk(func(e *syntax.Expr) {
		if isComparison(e) && (e.Text == "==" || e.Text == "!=") && e.Args[1] == name {
			err = name.Errorf("%w; if it is text, put it in quotes", missing)
		}
	})
	return err
}

// declare lays a declaration over what is known of its columns.
func (b *binding) declare(d Declaration, header []string) error {
	var names []*syntax.Expr
	d.Columns.Walk(func(e *syntax.Expr) {
		if e.Kind == syntax.Name {
			names = append(names, e)
		}
	})
	for _, e := range names {
		columns, err := findColumns(header, e)
		if err != nil {
			return err
		}
		for _, column := range columns {
			b.declared[column] = b.declared[column].overriddenBy(d)
		}
	}
	return nil
}

func (d Declaration) overriddenBy(later Declaration) Declaration {
	if later.Range != nil {
		d.Range = later.Range
	}
	if later.Type != Inferred {
		d.Type, d.Decimals = later.Type, later.Decimals
	}
	return d
}
