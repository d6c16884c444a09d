package model

import (
	"io"
	"slices"

	"golang.org/x/crypto/cryptobyte"

	"github.com/argos/argos/internal/data/dataset"
)

// The private part of a plan is one string of bytes, cut into records and padded with
// zeros. Its length follows from the spec.
//
// A layer is its weights row by row, and then its biases. A hidden one goes on with a
// uint8 function, its gain, and its polynomial's coefficients.
//
// Trees follow each other, each in preorder. A test is its uint16 feature, the tree for
// a row that passes, and the tree for one that fails. A leaf is leafMark and its values.
const (
	recordSize = 1024
	leafMark   = 0xffff
)

func (s *Spec) weightBytes() int {
	if s.Family == Trees {
		leaves := s.Hidden[0].Width
		tests := leaves - s.Trees
		return 2*tests + (2+8*len(s.Scores))*leaves
	}
	widths := s.Widths()
	var size int
	for i := range len(widths) - 1 {
		size += 8 * (widths[i] + 1) * widths[i+1]
	}
	for _, shape := range s.Hidden {
		size += 1 + 8 + 8*(shape.Degree+1)
	}
	return size
}

// Write makes the plan's dataset. The salt keeps its commitment from revealing the weights.
func (p *Plan) Write(file io.WriterAt, salt dataset.Salt) (*dataset.State, error) {
	if err := p.Validate(); err != nil {
		return nil, err
	}
	h := p.Header()
	w, err := dataset.NewWriter(file, h, salt)
	if err != nil {
		return nil, err
	}

	data := p.marshalWeights()
	if len(data) != p.weightBytes() {
		return nil, invalid("its layers do not match its description")
	}
	data = append(data, make([]byte, int(h.Bytes)-len(data))...)
	for value := range slices.Chunk(data, recordSize) {
		if err := w.Add(dataset.Record{Value: value}); err != nil {
			return nil, err
		}
	}
	return w.Close()
}

func (p *Plan) marshalWeights() []byte {
	var b cryptobyte.Builder
	if p.Family == Trees {
		for _, tree := range p.forest {
			addTree(&b, tree)
		}
		return b.BytesOrPanic()
	}
	for _, layer := range p.Layers {
		addLayer(&b, layer)
	}
	return b.BytesOrPanic()
}

func addTree(b *cryptobyte.Builder, t *Tree) {
	if t.isLeaf() {
		b.AddUint16(leafMark)
		addNumbers(b, t.Values...)
		return
	}
	b.AddUint16(uint16(t.Feature))
	addTree(b, t.Pass)
	addTree(b, t.Fail)
}

func addLayer(b *cryptobyte.Builder, layer Layer) {
	for _, row := range layer.Weights {
		addNumbers(b, row...)
	}
	addNumbers(b, layer.Bias...)
	if layer.Polynomial != nil {
		b.AddUint8(uint8(layer.Activation.Function))
		addNumbers(b, layer.Activation.Gain)
		addNumbers(b, layer.Polynomial...)
	}
}

// Load reads the rest of a model's dataset. The plan is well formed, but is not safe to
// evaluate until [Plan.Check] has passed.
func Load(r *dataset.Reader) (*Plan, *dataset.State, error) {
	spec, err := ParseSpec(r.Header)
	if err != nil {
		return nil, nil, err
	}
	var data []byte
	state, err := r.Read(func(record dataset.Record) error {
		data = append(data, record.Value...)
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	plan, err := parseWeights(*spec, data)
	if err != nil {
		return nil, nil, err
	}
	return plan, state, nil
}

func parseWeights(spec Spec, data []byte) (*Plan, error) {
	size := spec.weightBytes()
	if len(data) < size || slices.ContainsFunc(data[size:], func(b byte) bool { return b != 0 }) {
		return nil, invalid("its records do not end where its description says")
	}
	d := &decoder{data: data[:size]}
	if spec.Family == Trees {
		return parseForest(spec, d)
	}
	return parseLayers(spec, d)
}

func parseLayers(spec Spec, d *decoder) (*Plan, error) {
	plan := &Plan{Spec: spec}
	widths := spec.Widths()
	for i := range len(widths) - 1 {
		var layer Layer
		for range widths[i+1] {
			layer.Weights = append(layer.Weights, d.numbers(widths[i]))
		}
		layer.Bias = d.numbers(widths[i+1])
		if i < len(spec.Hidden) {
			layer.Activation = d.activation()
			layer.Polynomial = d.numbers(spec.Hidden[i].Degree + 1)
		}
		plan.Layers = append(plan.Layers, layer)
	}
	if d.failed {
		return nil, invalid("a weight is not finite, or an activation is unknown")
	}
	return plan, nil
}

func parseForest(spec Spec, d *decoder) (*Plan, error) {
	features := spec.featureCount()
	var readTree func(depth int) *Tree
	readTree = func(depth int) *Tree {
		feature := d.uint16()
		if feature == leafMark {
			return &Tree{Values: d.numbers(len(spec.Scores))}
		}
		d.require(feature < features && depth < MaxDepth)
		if d.failed {
			return nil
		}
		return &Tree{Feature: feature, Pass: readTree(depth + 1), Fail: readTree(depth + 1)}
	}

	trees := make([]*Tree, spec.Trees)
	for i := range trees {
		trees[i] = readTree(0)
	}
	if d.failed || Measure(trees...) != spec.Hidden[0] {
		return nil, invalid("its trees do not match its description, or have a value that is not finite")
	}
	return NewForest(spec, trees), nil
}

func (d *decoder) numbers(count int) []float64 {
	numbers := make([]float64, count)
	for i := range numbers {
		numbers[i] = d.number()
	}
	return numbers
}

func (d *decoder) activation() Activation {
	a := Activation{Function: Function(d.uint8()), Gain: d.number()}
	d.require(ReLU <= a.Function && a.Function <= Sigmoid && 0 < a.Gain && a.Gain <= MaxGain)
	return a
}
