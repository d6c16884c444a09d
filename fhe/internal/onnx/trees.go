package onnx

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/argos/argos/fhe/internal/model"
)

// A Test compares one input with a threshold, after any scalers. Over the numbers, its
// outcome changes at most once.
type Test struct {
	Input int

	steps      []step
	comparison func(x, threshold float64) bool
	threshold  float64
	missing    bool // whether NaN passes
}

// Passes takes NaN for a missing value.
func (t Test) Passes(x float64) bool {
	for _, s := range t.steps {
		x = s.apply(x)
	}
	return t.comparison(x, t.threshold) || math.IsNaN(x) && t.missing
}

const leafMode = "LEAF"

var comparisons = map[string]func(x, threshold float64) bool{
	"BRANCH_LEQ": func(x, threshold float64) bool { return x <= threshold },
	"BRANCH_LT":  func(x, threshold float64) bool { return x < threshold },
	"BRANCH_GTE": func(x, threshold float64) bool { return x >= threshold },
	"BRANCH_GT":  func(x, threshold float64) bool { return x > threshold },
}

func treeRegressor(c *call) ([]value, error) {
	targets := c.integer("n_targets", 1)
	if targets < 1 || targets > model.MaxOutputs {
		return nil, fmt.Errorf("it has %d targets; want 1 to %d", targets, model.MaxOutputs)
	}
	scores, err := c.ensemble(c.leafWeights("target"), int(targets))
	if err != nil {
		return nil, err
	}

	switch function := c.text("aggregate_function", "SUM"); function {
	case "SUM":
	case "AVERAGE":
		scores, _ = scores.each(divide, []float64{float64(len(scores.stage.trees))}) // there is a tree
	default:
		return nil, fmt.Errorf("the aggregate_function %.20q is %w", function, ErrUnsupported)
	}
	scores, err = addBase(scores, c.floats("base_values"))
	if err != nil {
		return nil, err
	}
	return c.regression(scores)
}

func treeClassifier(c *call) ([]value, error) {
	labels := c.classLabels("classlabels_int64s")
	weights := c.leafWeights("class")
	base := c.floats("base_values")
	width := len(labels)
	// A binary ensemble has one score. Exporters file it under class 0, but it is class 1's.
	if width == 2 && len(slices.Compact(slices.Clone(weights.scores))) == 1 {
		width = 1
		weights.scores = make([]int64, len(weights.scores))
		base = slices.Compact(base)
	}

	scores, err := c.ensemble(weights, max(width, 1))
	if err != nil {
		return nil, err
	}
	transform := c.attributes["post_transform"]
	untransformed := transform == nil || slices.Equal(transform.texts, []string{"NONE"})
	noBase := !slices.ContainsFunc(base, func(b float64) bool { return b != 0 })
	scores.stage.votes = untransformed && noBase && areVotes(scores.stage.trees, width)
	if scores.stage.votes && width == 1 {
		second := scores.cells[0]
		first := second.negated().then(step{operation: add, operand: 1})
		return c.classification(scores.with([]cell{first, second}), labels)
	}
	scores, err = addBase(scores, base)
	if err != nil {
		return nil, err
	}
	return c.classification(scores, labels)
}

func addBase(scores *row, base []float64) (*row, error) {
	if len(base) == 0 {
		return scores, nil
	}
	return scores.each(add, base)
}

// areVotes reports whether the trees' sums are probabilities, whichever leaves are reached.
func areVotes(trees []*Tree, width int) bool {
	const tolerance = 1e-4
	var least, most float64
	for _, t := range trees {
		low, high := t.leafTotals()
		if low < 0 {
			return false
		}
		least += low
		most += high
	}
	return most <= 1+tolerance && (width == 1 || least >= 1-tolerance)
}

// leafTotals returns the least and the greatest sum of a leaf's values. If any value
// is negative, so is low.
func (t *Tree) leafTotals() (low, high float64) {
	if t.Values == nil {
		passLow, passHigh := t.Pass.leafTotals()
		failLow, failHigh := t.Fail.leafTotals()
		return min(passLow, failLow), max(passHigh, failHigh)
	}
	for _, value := range t.Values {
		high += value
	}
	if slices.Min(t.Values) < 0 {
		return -1, high
	}
	return high, high
}

// A nodeID names a node of an ensemble.
type nodeID struct{ tree, node int64 }

// A nodeTable is an ensemble's nodes as ONNX lists them, with an entry in each column.
type nodeTable struct {
	trees, nodes, features []int64
	passes, fails, missing []int64
	modes                  []string
	thresholds             []float64
}

// A weightTable is what each leaf adds to each score.
type weightTable struct {
	trees, nodes, scores []int64
	weights              []float64
}

func (c *call) leafWeights(prefix string) weightTable {
	return weightTable{
		trees:   c.ints(prefix + "_treeids"),
		nodes:   c.ints(prefix + "_nodeids"),
		scores:  c.ints(prefix + "_ids"),
		weights: c.floats(prefix + "_weights"),
	}
}

func (c *call) nodeTable() (nodeTable, error) {
	c.ignore("nodes_hitrates", "nodes_hitrates_as_tensor")
	t := nodeTable{
		trees:    c.ints("nodes_treeids"),
		nodes:    c.ints("nodes_nodeids"),
		features: c.ints("nodes_featureids"),
		passes:   c.ints("nodes_truenodeids"),
		fails:    c.ints("nodes_falsenodeids"),
		missing:  c.ints("nodes_missing_value_tracks_true"),
		modes:    c.texts("nodes_modes"),
		// scikit-learn sets missing values apart with an infinite threshold.
		thresholds: c.anyFloats("nodes_values"),
	}
	if len(t.missing) == 0 {
		t.missing = make([]int64, len(t.nodes))
	}
	if !sameLength(len(t.trees), len(t.nodes), len(t.features), len(t.passes), len(t.fails), len(t.missing),
		len(t.modes), len(t.thresholds)) {
		return nodeTable{}, errors.New("its lists of nodes are empty, or differ in length")
	}
	return t, nil
}

func sameLength(lengths ...int) bool { return lengths[0] > 0 && len(slices.Compact(lengths)) == 1 }

// ensemble returns the sums of the leaves that the first input reaches.
func (c *call) ensemble(weights weightTable, width int) (*row, error) {
	input, err := c.numbers()
	if err != nil {
		return nil, err
	}
	table, err := c.nodeTable()
	if err != nil {
		return nil, err
	}
	if err := c.spend(len(table.nodes) * (32 + width)); err != nil {
		return nil, fmt.Errorf("%w: its trees have %d nodes", err, len(table.nodes))
	}

	nodes, err := table.build(input, width)
	if err != nil {
		return nil, err
	}
	roots, err := table.link(nodes)
	if err != nil {
		return nil, err
	}
	if err := weights.addTo(nodes); err != nil {
		return nil, err
	}
	s := &stage{kind: treeStage, of: input, width: width, trees: roots}
	return s.results(input), nil
}

func (t nodeTable) id(i int) nodeID { return nodeID{tree: t.trees[i], node: t.nodes[i]} }

// build makes each node, without its children.
func (t nodeTable) build(input *row, width int) (map[nodeID]*Tree, error) {
	nodes := make(map[nodeID]*Tree, len(t.nodes))
	for i, mode := range t.modes {
		id := t.id(i)
		if nodes[id] != nil {
			return nil, fmt.Errorf("tree %d lists node %d twice", id.tree, id.node)
		}
		if mode == leafMode {
			nodes[id] = &Tree{Values: make([]float64, width)}
			continue
		}
		test, err := t.test(i, input)
		if err != nil {
			return nil, fmt.Errorf("tree %d: %w", id.tree, err)
		}
		nodes[id] = &Tree{Test: test}
	}
	return nodes, nil
}

func (t nodeTable) test(i int, input *row) (Test, error) {
	comparison := comparisons[t.modes[i]]
	feature := t.features[i]
	switch {
	case comparison == nil:
		return Test{}, fmt.Errorf("the test %.20q is %w, and neither are categorical splits",
			t.modes[i], ErrUnsupported)
	case math.IsNaN(t.thresholds[i]):
		return Test{}, errors.New("a threshold is not finite")
	case feature < 0 || feature >= int64(len(input.cells)):
		return Test{}, fmt.Errorf("it tests input %d of %d", feature, len(input.cells))
	case input.stage.kind != inputStage || input.cells[feature].mixed:
		return Test{}, errors.New("it tests a mixture of inputs, and trees can only follow scalers")
	}
	c := input.cells[feature]
	return Test{
		Input:      c.terms[0].result,
		steps:      c.steps,
		comparison: comparison,
		threshold:  t.thresholds[i],
		missing:    t.missing[i] != 0,
	}, nil
}

// link gives each test its children, and returns the roots. The nodes form trees if none
// has two parents, and one root in each tree reaches them all.
func (t nodeTable) link(nodes map[nodeID]*Tree) ([]*Tree, error) {
	hasParent := make(map[*Tree]bool, len(nodes))
	for i, mode := range t.modes {
		if mode == leafMode {
			continue
		}
		parent := nodes[t.id(i)]
		parent.Pass = nodes[nodeID{tree: t.trees[i], node: t.passes[i]}]
		parent.Fail = nodes[nodeID{tree: t.trees[i], node: t.fails[i]}]
		for _, child := range []*Tree{parent.Pass, parent.Fail} {
			if child == nil {
				return nil, fmt.Errorf("in tree %d, node %d leads to one that does not exist", t.trees[i], t.nodes[i])
			}
			if hasParent[child] {
				return nil, fmt.Errorf("tree %d is cyclic, or two of its branches meet", t.trees[i])
			}
			hasParent[child] = true
		}
	}
	return t.roots(nodes, hasParent)
}

func (t nodeTable) roots(nodes map[nodeID]*Tree, hasParent map[*Tree]bool) ([]*Tree, error) {
	var roots []*Tree
	unreached := make(map[int64]int)
	rooted := make(map[int64]bool)
	for i, tree := range t.trees {
		unreached[tree]++
		root := nodes[t.id(i)]
		if hasParent[root] || rooted[tree] {
			continue
		}
		size, ok := root.size(model.MaxDepth)
		if !ok {
			return nil, fmt.Errorf("tree %d is too deep: the limit is %d levels", tree, model.MaxDepth)
		}
		unreached[tree] -= size
		rooted[tree] = true
		roots = append(roots, root)
	}
	for _, tree := range t.trees {
		if unreached[tree] != 0 {
			return nil, fmt.Errorf("tree %d is cyclic, or has nodes that its root does not reach", tree)
		}
	}
	return roots, nil
}

// size counts the nodes, unless a leaf lies below more than depth tests.
func (t *Tree) size(depth int) (nodes int, ok bool) {
	if t.Values != nil {
		return 1, true
	}
	if depth == 0 {
		return 0, false
	}
	passed, passOK := t.Pass.size(depth - 1)
	failed, failOK := t.Fail.size(depth - 1)
	return 1 + passed + failed, passOK && failOK
}

func (w weightTable) addTo(nodes map[nodeID]*Tree) error {
	if !sameLength(len(w.trees), len(w.nodes), len(w.scores), len(w.weights)) {
		return errors.New("its lists of weights are empty, or differ in length")
	}
	for i, weight := range w.weights {
		leaf := nodes[nodeID{tree: w.trees[i], node: w.nodes[i]}]
		if leaf == nil || w.scores[i] < 0 || w.scores[i] >= int64(len(leaf.Values)) {
			return fmt.Errorf("in tree %d, a weight belongs to no leaf or to no score", w.trees[i])
		}
		leaf.Values[w.scores[i]] += weight
	}
	return nil
}
