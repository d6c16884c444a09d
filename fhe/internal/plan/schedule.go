package plan

import (
	"math/big"
	"slices"

	"github.com/argos/argos/fhe/internal/graph"
	"github.com/argos/argos/fhe/internal/program"
)

// A level is where a ciphertext stands, and fixes the factor that its message carries.
//
// After d rescales a settled ciphertext carries S[d], and a raised one, such as a
// product, S[d]². Dropping the prime q settles it: S[d+1] = S[d]²/q. In CKKS these
// are the real scales. In BGV they are residues, and S[0] = 1. With one factor for
// each level, values on a level add up without any correction.
type level struct {
	depth  int
	raised bool
}

// unscaled is the level of a plain number, which carries no factor.
var unscaled = level{depth: -1}

// A step is a [program.Step] whose constants are not yet tied to parameters.
type step struct {
	program.Step
	level
	parts    int        // of the ciphertext: 2 or 3
	weights  []*big.Rat // of a Combine
	constant *big.Rat   // of a Combine
	size     float64    // bounds a CKKS value
	last     bool       // the last Combine of a CKKS output, which keeps two primes
	factor   level      // of a plain step: it is multiplied by this level's factor
}

// A schedule is a graph as a list of steps.
type schedule struct {
	g     *graph.Graph
	table bool
	// small bounds the integer weights that are applied without spending a level; nil
	// stands for every weight.
	small *big.Rat

	steps   []step // on ciphertexts
	plain   []step // on the table
	sources []Source

	// These map what has been scheduled to its step, so that it is computed once.
	ciphertexts map[*graph.Node]int
	columns     map[*graph.Node]int // plain steps
	settled     map[settling]int
	masks       map[int]int // by depth
}

// A settling is a step's value, brought to a depth.
type settling struct{ step, depth int }

var zero, one = graph.Int(0), graph.Int(1)

func newSchedule(g *graph.Graph, table bool, small *big.Rat) *schedule {
	return &schedule{
		g:           g,
		table:       table,
		small:       small,
		ciphertexts: map[*graph.Node]int{},
		columns:     map[*graph.Node]int{},
		settled:     map[settling]int{},
		masks:       map[int]int{},
	}
}

// emit adds a step on ciphertexts, and returns its index.
func (s *schedule) emit(t step) int {
	s.steps = append(s.steps, t)
	return len(s.steps) - 1
}

// derive emits a step of one operand, which has two parts and that operand's size.
func (s *schedule) derive(op program.Op, arg int, at level) int {
	return s.emit(step{Step: program.Step{Op: op, Args: []int{arg}}, level: at, parts: 2, size: s.steps[arg].size})
}

func (s *schedule) load(source Source) int {
	s.sources = append(s.sources, source)
	return s.emit(step{Step: program.Step{Op: program.Load, Index: len(s.sources) - 1}, parts: 2, size: 1})
}

// ciphertext returns the step that computes a node.
func (s *schedule) ciphertext(n *graph.Node) int {
	if i, ok := s.ciphertexts[n]; ok {
		return i
	}
	i := s.compute(n)
	s.ciphertexts[n] = i
	if s.g.Approximate {
		s.steps[i].size = graph.Float(n.Range().Magnitude())
	}
	return i
}

// compute emits the steps of a node that has none yet.
func (s *schedule) compute(n *graph.Node) int {
	switch {
	case n.Op == graph.Input || s.table && n.Sources == graph.Client:
		return s.load(Source{Nodes: []*graph.Node{n}})
	case s.table && n.Sources == graph.Table:
		return s.mixed(graph.Of(n))
	case s.table && n.Op == graph.Linear:
		return s.mixed(n.Form)
	case n.Op == graph.Linear:
		return s.linear(n.Form)
	case n.A.Sources == graph.Table:
		return s.matrix(s.ciphertext(n.B), []*graph.Node{n.A})
	case n.B.Sources == graph.Table:
		return s.matrix(s.ciphertext(n.A), []*graph.Node{n.B})
	}
	return s.multiply(s.ciphertext(n.A), s.ciphertext(n.B))
}

// linear emits a form whose terms are all ciphertexts.
func (s *schedule) linear(f graph.Form) int {
	args, weights := s.operands(f.Terms)
	return s.combine(args, weights, f.Constant)
}

func (s *schedule) operands(terms []graph.Term) (args []int, weights []*big.Rat) {
	for _, t := range terms {
		args = append(args, s.ciphertext(t.Node))
		weights = append(weights, t.Weight)
	}
	return args, weights
}

// settledDepth returns the least depth at which a step's value can be settled.
func (s *schedule) settledDepth(i int) int {
	if s.steps[i].raised {
		return s.steps[i].depth + 1
	}
	return s.steps[i].depth
}

// settle returns a step's value in two parts, settled at a depth no less than its own.
// Products are relinearised only here, so a sum of many takes one key switch.
func (s *schedule) settle(i, depth int) int {
	target := level{depth: depth}
	if s.steps[i].level == target {
		return i
	}
	if j, ok := s.settled[settling{i, depth}]; ok {
		return j
	}

	// A rescale starts from two parts, raised at the depth before.
	j := i
	before := level{depth: depth - 1, raised: true}
	if s.steps[i].level != before {
		j = s.combineAt(before, []int{i}, []*big.Rat{one}, zero)
		s.steps[j].size = s.steps[i].size
	}
	if s.steps[j].parts == 3 {
		j = s.derive(program.Relinearize, j, before)
	}
	j = s.derive(program.Rescale, j, target)
	s.settled[settling{i, depth}] = j
	return j
}

func (s *schedule) multiply(a, b int) int {
	depth := max(s.settledDepth(a), s.settledDepth(b))
	args := []int{s.settle(a, depth), s.settle(b, depth)}
	return s.emit(step{
		Step:  program.Step{Op: program.Multiply, Args: args},
		level: level{depth: depth, raised: true},
		parts: 3,
		size:  s.steps[a].size * s.steps[b].size,
	})
}

func (s *schedule) isSmall(weight *big.Rat) bool {
	return s.small == nil || weight.IsInt() && weight.Num().CmpAbs(s.small.Num()) <= 0
}

// combine adds up multiples of steps, as early as their levels allow.
func (s *schedule) combine(args []int, weights []*big.Rat, constant *big.Rat) int {
	var at level
	for k, arg := range args {
		term := s.steps[arg].level
		if !s.isSmall(weights[k]) {
			term = level{depth: s.settledDepth(arg), raised: true}
		}
		// Between depths the factors differ, and a weight that absorbs that is not small.
		depthsDiffer := k > 0 && term.depth != at.depth
		at.raised = at.raised || term.raised || depthsDiffer
		at.depth = max(at.depth, term.depth)
	}
	return s.combineAt(at, args, weights, constant)
}

// combineAt settles the operands that are on another level, so that their weights can
// absorb the difference of the factors.
func (s *schedule) combineAt(at level, args []int, weights []*big.Rat, constant *big.Rat) int {
	t := step{
		Step:     program.Step{Op: program.Combine, Args: slices.Clone(args)},
		level:    at,
		parts:    2,
		weights:  weights,
		constant: constant,
	}
	for k, arg := range args {
		if s.steps[arg].level != at || !s.isSmall(weights[k]) {
			t.Args[k] = s.settle(arg, s.settledDepth(arg))
		}
		t.parts = max(t.parts, s.steps[t.Args[k]].parts)
	}
	return s.emit(t)
}

// shrink ends a CKKS output. It scales the node to fit the last prime, and returns the
// step and the factor. A sum is multiplied by an encrypted mask instead, which hides the
// number of rows and keeps the errors of the padding out.
func (s *schedule) shrink(n *graph.Node, sum bool, chunks int) (int, *big.Rat) {
	size := n.Range().Magnitude()
	factor := big.NewRat(1, 8)
	switch {
	case sum:
		factor = graph.Mul(factor, big.NewRat(1, int64(chunks)))
	case size.Cmp(one) > 0:
		factor = graph.Mul(factor, graph.Inv(size))
	}

	var i int
	switch {
	case sum:
		value := s.ciphertext(n)
		mask := s.mask(s.settledDepth(value), graph.Float(factor))
		i = s.combine([]int{s.multiply(value, mask)}, []*big.Rat{one}, zero)
	case n.Op == graph.Linear:
		i = s.linear(n.Form.Scale(factor))
	default:
		i = s.combine([]int{s.ciphertext(n)}, []*big.Rat{factor}, zero)
	}

	// The enclave's last rescale needs a raised value.
	if !s.steps[i].raised {
		i = s.combineAt(level{depth: s.steps[i].depth, raised: true}, []int{i}, []*big.Rat{one}, zero)
	}
	s.steps[i].last = true
	s.steps[i].size = graph.Float(graph.Mul(factor, size))
	return i, factor
}

// mask returns a mask that is encrypted at the scale of the depth where it is used. It
// gets there by leaving primes out, which unlike rescaling adds no error.
func (s *schedule) mask(depth int, value float64) int {
	if i, ok := s.masks[depth]; ok {
		return i
	}
	loaded := s.load(Source{Mask: value, depth: depth})
	s.steps[loaded].depth = depth
	s.steps[loaded].size = value

	i := s.combine([]int{loaded}, []*big.Rat{one}, zero)
	s.steps[i].size = value
	s.masks[depth] = i
	return i
}
