package onnx

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/argos/argos/fhe/internal/model"
)

const (
	maxBatch = 1 << 20
	// maxWork bounds the numbers that following a graph may store or, in eights, multiply.
	maxWork = 1 << 25
	// cellWork is what a cell counts for, beside its terms.
	cellWork = 8
)

const mlDomain = "ai.onnx.ml"

// An operator returns its node's outputs.
type operator func(*call) ([]value, error)

var operators = map[string]operator{
	"Identity":  identity,
	"Dropout":   dropout,
	"Constant":  constant,
	"Cast":      cast,
	"Shape":     shapeOf,
	"Reshape":   reshape,
	"Flatten":   flatten,
	"Squeeze":   squeeze,
	"Unsqueeze": unsqueeze,
	"Transpose": transpose,
	"Gather":    gather,
	"Slice":     slice,
	"Concat":    concat,

	"Add":                arithmetic,
	"Sub":                arithmetic,
	"Mul":                arithmetic,
	"Div":                arithmetic,
	"Neg":                negate,
	"MatMul":             matMul,
	"Gemm":               gemm,
	"BatchNormalization": batchNormalization,

	"Relu":       activation(model.ReLU),
	"Tanh":       activation(model.Tanh),
	"Sigmoid":    activation(model.Sigmoid),
	"Softmax":    softmax(softmaxStage),
	"LogSoftmax": softmax(logSoftmaxStage),
	"ArgMax":     argMax,

	"Exp":        exp,
	"Reciprocal": reciprocal,
	"Not":        not,
	"Abs":        abs,
	"ReduceSum":  reduceSum,

	mlDomain + ".ArrayFeatureExtractor":  arrayFeatureExtractor,
	mlDomain + ".Scaler":                 scaler,
	mlDomain + ".Imputer":                imputer,
	mlDomain + ".Normalizer":             normalizer,
	mlDomain + ".ZipMap":                 zipMap,
	mlDomain + ".LinearClassifier":       linearClassifier,
	mlDomain + ".LinearRegressor":        linearRegressor,
	mlDomain + ".TreeEnsembleClassifier": treeClassifier,
	mlDomain + ".TreeEnsembleRegressor":  treeRegressor,
}

func (n node) fullName() string {
	if n.domain == "" || n.domain == "ai.onnx" {
		return n.operator
	}
	return n.domain + "." + n.operator
}

// A tracer follows one row through a graph.
type tracer struct {
	values  map[string]value
	inputs  []string // as in a Model
	imputes bool
	batch   int
	work    int
}

func trace(g *graph) (*Model, error) {
	if err := checkOperators(g.nodes); err != nil {
		return nil, err
	}
	t := &tracer{values: make(map[string]value)}
	for name, constant := range g.constants {
		t.values[name] = constant
	}
	if err := t.addInputs(g); err != nil {
		return nil, err
	}
	for _, n := range g.nodes {
		if err := t.run(n); err != nil {
			return nil, fmt.Errorf("%s: %w", n.title(), err)
		}
	}
	return t.finish(g.outputs)
}

// checkOperators comes first, since an unknown operator explains whatever else is odd.
func checkOperators(nodes []node) error {
	const mostNamed = 8
	var unknown []string
	for _, n := range nodes {
		name := fmt.Sprintf("%.60q", strings.TrimPrefix(n.fullName(), mlDomain+"."))
		if operators[n.fullName()] == nil && !slices.Contains(unknown, name) && len(unknown) < mostNamed {
			unknown = append(unknown, name)
		}
	}
	switch len(unknown) {
	case 0:
		return nil
	case 1:
		return fmt.Errorf("the operator %s is %w", unknown[0], ErrUnsupported)
	}
	return fmt.Errorf("the operators %s are %w", strings.Join(unknown, ", "), ErrUnsupported)
}

func (n node) title() string {
	if n.name == "" || n.name == n.operator {
		return "the " + n.operator + " node"
	}
	return fmt.Sprintf("the %s node %.60q", n.operator, n.name)
}

// addInputs lays the graph's inputs side by side, as one row.
func (t *tracer) addInputs(g *graph) error {
	input := &stage{kind: inputStage}
	for _, p := range g.inputs {
		if g.constants[p.name] != nil { // old exporters list the weights too
			continue
		}
		if err := t.addInput(p, input); err != nil {
			return fmt.Errorf("the input %.60q %w", p.name, err)
		}
	}
	if input.width == 0 {
		return errors.New("it has no input")
	}
	return nil
}

func (t *tracer) addInput(p port, input *stage) error {
	if !p.element.isFloat() && !p.element.isInteger() {
		return fmt.Errorf("has the type %v, and only numbers are supported", p.element)
	}
	shape, batch, err := inputShape(p.shape, model.MaxInputs-input.width)
	if err != nil {
		return err
	}
	if t.values[p.name] != nil || t.batch != 0 && t.batch != batch {
		return errors.New("has the name of another, or a batch of another size")
	}
	t.batch = batch

	r := &row{element: p.element, shape: shape, stage: input}
	for range product(shape) / batch {
		c := cell{terms: []term{{result: input.width, weight: 1}}}
		if p.element == float32Type {
			c = c.then(toSingle)
		}
		r.cells = append(r.cells, c)
		t.inputs = append(t.inputs, "")
		input.width++
	}
	if len(r.cells) == 1 {
		t.inputs[input.width-1] = p.name
	}
	t.values[p.name] = r
	return nil
}

// inputShape takes the first axis as the batch, unless it is the only one.
func inputShape(declared []int64, room int) (shape []int, batch int, err error) {
	if len(declared) == 0 {
		return nil, 0, errors.New("does not declare its shape")
	}
	batch = 1
	features := declared
	if len(declared) > 1 || declared[0] < 1 {
		if declared[0] > maxBatch {
			return nil, 0, fmt.Errorf("has a batch of more than %d rows", maxBatch)
		}
		batch = int(max(declared[0], 1))
		shape = []int{batch}
		features = declared[1:]
	}

	width := int64(1)
	for _, size := range features {
		if size < 1 {
			return nil, 0, errors.New("leaves the length of a row open, and only the number of rows may be")
		}
		width *= min(size, model.MaxInputs+1)
		if width > int64(room) {
			break
		}
		shape = append(shape, int(size))
	}
	if width > int64(room) {
		return nil, 0, fmt.Errorf("makes a row longer than the limit of %d values", model.MaxInputs)
	}
	return shape, batch, nil
}

func product(sizes []int) int {
	result := 1
	for _, size := range sizes {
		result *= size
	}
	return result
}

func (t *tracer) run(n node) error {
	c := &call{tracer: t, operator: n.operator, attributes: n.attributes}
	for _, name := range n.inputs {
		if name != "" && t.values[name] == nil {
			return fmt.Errorf("no earlier node gives its input %.60q: the graph is cyclic, or out of order", name)
		}
		c.inputs = append(c.inputs, t.values[name])
	}

	outputs, err := operators[n.fullName()](c)
	if c.err != nil {
		return c.err
	}
	if err != nil {
		return err
	}
	if len(c.attributes) > 0 {
		return fmt.Errorf("its attribute %.60q is %w", slices.Min(slices.Collect(maps.Keys(c.attributes))),
			ErrUnsupported)
	}

	for i, output := range outputs[:min(len(outputs), len(n.outputs))] {
		if err := t.define(n.outputs[i], output); err != nil {
			return err
		}
	}
	return nil
}

func (t *tracer) define(name string, v value) error {
	if name == "" {
		return nil
	}
	if t.values[name] != nil {
		return fmt.Errorf("it defines %.60q again", name)
	}
	t.values[name] = v
	if r, ok := v.(*row); ok {
		if len(r.cells) == 0 {
			return errors.New("its result is empty")
		}
		return t.spend(cellWork*len(r.cells) + countTerms(r.cells)/4)
	}
	return nil
}

// spend accounts for work, and is called before any that is not in proportion to its input.
func (t *tracer) spend(work int) error {
	t.work += work
	if t.work > maxWork {
		return errors.New("the model is too large")
	}
	return nil
}
