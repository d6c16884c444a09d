package onnx

import (
	"errors"
	"fmt"
	"iter"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

const (
	maxParts = 1 << 14 // nodes, constants, inputs or outputs of a graph or a node
	maxList  = 1 << 24 // values in a tensor or an attribute
	maxRank  = 8
)

// The field numbers of onnx.proto that are read, by message. Others are skipped.
const (
	modelGraph = 7

	graphNode        = 1
	graphInitializer = 5
	graphInput       = 11
	graphOutput      = 12

	nodeInput     = 1
	nodeOutput    = 2
	nodeName      = 3
	nodeOperator  = 4
	nodeAttribute = 5
	nodeDomain    = 7

	attributeName    = 1
	attributeFloat   = 2
	attributeInt     = 3
	attributeString  = 4
	attributeTensor  = 5
	attributeFloats  = 7
	attributeInts    = 8
	attributeStrings = 9
	attributeType    = 20

	infoName       = 1
	infoType       = 2
	typeTensor     = 1
	typeElement    = 1
	typeShape      = 2
	shapeDimension = 1
	dimensionValue = 1
)

type graph struct {
	nodes     []node
	constants map[string]*tensor
	inputs    []port
	outputs   []port
}

type node struct {
	name, operator, domain string
	inputs, outputs        []string
	// attributes hold a single value as a list of one.
	attributes map[string]*tensor
}

// A port is an input or an output of a graph.
type port struct {
	name    string
	element elementType // zero unless it is a tensor
	shape   []int64     // with a size below 1 where it is left open
}

// A decoder keeps its first error, and then finds no more fields.
type decoder struct{ err error }

// A field is one occurrence of a field in a message.
type field struct {
	number protowire.Number
	wire   protowire.Type
	data   []byte // the value's encoding, without the length if it has one
}

func (d *decoder) fail(err error) {
	if d.err == nil {
		d.err = err
	}
}

func (d *decoder) limit(count, most int, what string) {
	if count > most {
		d.fail(fmt.Errorf("it has more than %d %s", most, what))
	}
}

func (d *decoder) fields(message []byte) iter.Seq[field] {
	return func(yield func(field) bool) {
		for rest := message; len(rest) > 0 && d.err == nil; {
			number, wire, length := protowire.ConsumeField(rest)
			if length < 0 {
				d.fail(ErrNotONNX)
				return
			}
			_, _, tagLength := protowire.ConsumeTag(rest)
			f := field{number: number, wire: wire, data: rest[tagLength:length]}
			if wire == protowire.BytesType {
				f.data, _ = protowire.ConsumeBytes(f.data)
			}
			if !yield(f) {
				return
			}
			rest = rest[length:]
		}
	}
}

// bytes returns a string's or a message's content.
func (d *decoder) bytes(f field) []byte {
	if f.wire != protowire.BytesType {
		d.fail(ErrNotONNX)
	}
	return f.data
}

func (d *decoder) text(f field) string { return string(d.bytes(f)) }

// appendInts takes one integer, or a packed run of them.
func (d *decoder) appendInts(list []int64, f field) []int64 {
	if f.wire != protowire.VarintType && f.wire != protowire.BytesType {
		d.fail(ErrNotONNX)
	}
	for rest := f.data; len(rest) > 0 && d.err == nil; {
		n, length := protowire.ConsumeVarint(rest)
		if length < 0 {
			d.fail(ErrNotONNX)
			break
		}
		list = append(list, int64(n))
		d.limit(len(list), maxList, "values in a list")
		rest = rest[length:]
	}
	return list
}

func (d *decoder) integer(f field) int64 {
	n, _ := protowire.ConsumeVarint(f.data)
	if f.wire != protowire.VarintType {
		d.fail(ErrNotONNX)
	}
	return int64(n)
}

// find returns the messages that a field holds.
func (d *decoder) find(message []byte, number protowire.Number) (found [][]byte) {
	for f := range d.fields(message) {
		if f.number == number {
			found = append(found, d.bytes(f))
			d.limit(len(found), maxParts, "nodes, constants, inputs or outputs")
		}
	}
	return found
}

// only returns the message of a field that occurs at most once. Protobuf would merge
// several, which no exporter asks for.
func (d *decoder) only(message []byte, number protowire.Number) []byte {
	found := d.find(message, number)
	if len(found) > 1 {
		d.fail(ErrNotONNX)
	}
	if len(found) == 0 {
		return nil
	}
	return found[0]
}

func decodeModel(data []byte) (*graph, error) {
	var d decoder
	message := d.only(data, modelGraph)
	g := &graph{constants: make(map[string]*tensor)}
	for _, m := range d.find(message, graphNode) {
		g.nodes = append(g.nodes, d.node(m))
	}
	for _, m := range d.find(message, graphInitializer) {
		t := d.tensor(m)
		if g.constants[t.name] != nil {
			d.fail(fmt.Errorf("it defines %.60q twice", t.name))
		}
		g.constants[t.name] = t
	}
	for _, m := range d.find(message, graphInput) {
		g.inputs = append(g.inputs, d.port(m))
	}
	for _, m := range d.find(message, graphOutput) {
		g.outputs = append(g.outputs, d.port(m))
	}
	if len(g.outputs) == 0 {
		d.fail(ErrNotONNX)
	}
	return g, d.err
}

func (d *decoder) node(message []byte) node {
	n := node{
		name:       string(d.only(message, nodeName)),
		operator:   string(d.only(message, nodeOperator)),
		domain:     string(d.only(message, nodeDomain)),
		attributes: make(map[string]*tensor),
	}
	for _, name := range d.find(message, nodeInput) {
		n.inputs = append(n.inputs, string(name))
	}
	for _, name := range d.find(message, nodeOutput) {
		n.outputs = append(n.outputs, string(name))
	}
	for _, m := range d.find(message, nodeAttribute) {
		name := string(d.only(m, attributeName))
		if n.attributes[name] != nil {
			d.fail(errors.New("a node repeats an attribute"))
		}
		n.attributes[name] = d.attribute(m, name)
	}
	return n
}

// fillZero gives an attribute of one number the zero that a writer of proto3 leaves out.
func (d *decoder) fillZero(t *tensor, attribute []byte) {
	const typeFloat, typeInt = 1, 2
	for f := range d.fields(attribute) {
		if f.number != attributeType {
			continue
		}
		switch kind := d.appendInts(nil, f); {
		case slices.Equal(kind, []int64{typeFloat}):
			t.element = float32Type
			t.floats = []float64{0}
		case slices.Equal(kind, []int64{typeInt}):
			t.element = int64Type
			t.ints = []int64{0}
		}
	}
}

func (d *decoder) attribute(message []byte, name string) *tensor {
	if m := d.only(message, attributeTensor); m != nil {
		t := d.tensor(m)
		t.name = name
		return t
	}

	t := &tensor{name: name}
	var isList bool
	for f := range d.fields(message) {
		switch f.number {
		case attributeFloat, attributeFloats:
			t.element = float32Type
			t.floats = d.appendFloats(t.floats, f, float32Type)
		case attributeInt, attributeInts:
			t.element = int64Type
			t.ints = d.appendInts(t.ints, f)
		case attributeString, attributeStrings:
			t.element = stringType
			t.texts = append(t.texts, d.text(f))
			d.limit(len(t.texts), maxList, "values in a list")
		}
		isList = isList || attributeFloats <= f.number && f.number <= attributeStrings
	}
	if t.size() == 0 {
		d.fillZero(t, message)
	}
	if isList || t.size() != 1 {
		t.shape = []int{t.size()}
	}
	d.checkValues(t)
	return t
}

func (d *decoder) port(message []byte) port {
	p := port{name: string(d.only(message, infoName))}
	tensorType := d.only(d.only(message, infoType), typeTensor)
	for f := range d.fields(tensorType) {
		if f.number == typeElement {
			p.element = elementType(d.integer(f))
		}
	}
	for _, dimension := range d.find(d.only(tensorType, typeShape), shapeDimension) {
		var size int64
		for f := range d.fields(dimension) {
			if f.number == dimensionValue {
				size = d.integer(f)
			}
		}
		p.shape = append(p.shape, size)
	}
	d.limit(len(p.shape), maxRank, "dimensions in a tensor")
	return p
}
