package plan

import (
	"math/big"
	"slices"

	"github.com/argos/argos/fhe/internal/graph"
	"github.com/argos/argos/fhe/internal/program"
)

// A partition is a form, sorted by who can compute each term:
// query + table + Σ vector[k]·columns[k] + others.
type partition struct {
	query   graph.Form    // depends on the query alone
	table   graph.Form    // depends on the table alone, and has the constant
	columns []*graph.Node // of the table
	vector  []graph.Form  // of the query
	others  []graph.Term  // which take products of ciphertexts
}

func newPartition(f graph.Form) partition {
	p := partition{query: graph.Constant(zero), table: graph.Constant(f.Constant)}
	for _, t := range f.Terms {
		query, column, separable := t.Node.Split()
		switch {
		case t.Node.Sources == graph.Client:
			p.query = p.query.Add(graph.Of(t.Node).Scale(t.Weight))
		case t.Node.Sources == graph.Table:
			p.table = p.table.Add(graph.Of(t.Node).Scale(t.Weight))
		case separable:
			p.addProduct(graph.Of(query).Scale(t.Weight), column)
		default:
			p.others = append(p.others, t)
		}
	}
	return p
}

func (p *partition) addProduct(query graph.Form, column *graph.Node) {
	k := slices.Index(p.columns, column)
	if k < 0 {
		k = len(p.columns)
		p.columns = append(p.columns, column)
		p.vector = append(p.vector, graph.Constant(zero))
	}
	p.vector[k] = p.vector[k].Add(query)
}

// mixed computes a sum of a query's and a table's data. The client works out what
// depends on the query alone, and the enclave what depends on the table alone. All
// products of the two become one matrix product.
func (s *schedule) mixed(f graph.Form) int {
	p := newPartition(f)
	args, weights := s.operands(p.others)
	if !p.query.IsConstant() {
		args = append(args, s.ciphertext(s.g.Node(p.query)))
		weights = append(weights, one)
	}
	for first := 0; first < len(p.columns); first += program.MaxColumns {
		end := min(first+program.MaxColumns, len(p.columns))
		vector := s.loadVector(p.vector[first:end])
		args = append(args, s.matrix(vector, p.columns[first:end]))
		weights = append(weights, one)
	}

	if p.table.IsConstant() {
		return s.combine(args, weights, p.table.Constant)
	}
	sum := s.combine(args, weights, zero)
	return s.addColumn(sum, s.g.Node(p.table))
}

// loadVector emits an input that holds the forms' values for one query.
func (s *schedule) loadVector(forms []graph.Form) int {
	var source Source
	for _, form := range forms {
		source.Nodes = append(source.Nodes, s.g.Node(form))
	}
	return s.load(source)
}

// addColumn emits a step plus a node that depends on the table alone.
func (s *schedule) addColumn(arg int, n *graph.Node) int {
	at := s.steps[arg].level
	column := s.scaled(n, at)
	return s.emit(step{
		Step:  program.Step{Op: program.AddColumn, Args: []int{arg}, Columns: []int{column}},
		level: at,
		parts: s.steps[arg].parts,
	})
}

// matrix emits the product of a matrix, whose columns are the nodes, and a vector.
func (s *schedule) matrix(vector int, nodes []*graph.Node) int {
	depth := s.settledDepth(vector)
	i := s.derive(program.Matrix, s.settle(vector, depth), level{depth: depth, raised: true})
	for _, n := range nodes {
		s.steps[i].Columns = append(s.steps[i].Columns, s.scaled(n, level{depth: depth}))
	}
	return i
}

// scaled returns the plain step of a node times a level's factor.
func (s *schedule) scaled(n *graph.Node, factor level) int {
	i := s.column(n)
	if factor.depth == 0 {
		return i // only BGV reads a table, and its S[0] is 1
	}
	return s.emitPlain(step{
		Step:     program.Step{Op: program.Combine, Args: []int{i}},
		weights:  []*big.Rat{one},
		constant: zero,
		factor:   factor,
	})
}

// emitPlain adds a step on the table, and returns its index.
func (s *schedule) emitPlain(t step) int {
	s.plain = append(s.plain, t)
	return len(s.plain) - 1
}

// column returns the plain step of a node that depends on the table alone.
func (s *schedule) column(n *graph.Node) int {
	if i, ok := s.columns[n]; ok {
		return i
	}

	var t step
	switch n.Op {
	case graph.Column:
		t.Op = program.Load
		t.Index = n.Index
	case graph.Linear:
		t.Op = program.Combine
		t.constant = n.Form.Constant
		for _, term := range n.Form.Terms {
			t.weights = append(t.weights, term.Weight)
		}
	case graph.Product:
		t.Op = program.Multiply
	}
	for _, operand := range n.Operands() {
		t.Args = append(t.Args, s.column(operand))
	}

	i := s.emitPlain(t)
	s.columns[n] = i
	return i
}
