package onnx

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// The fields of a TensorProto.
const (
	tensorDims     = 1
	tensorElement  = 2
	tensorFloats   = 4
	tensorInt32s   = 5
	tensorStrings  = 6
	tensorInt64s   = 7
	tensorName     = 8
	tensorRaw      = 9
	tensorDoubles  = 10
	tensorExternal = 13
	tensorLocation = 14
)

// An elementType is a TensorProto.DataType.
type elementType int64

const (
	float32Type elementType = 1
	int32Type   elementType = 6
	int64Type   elementType = 7
	stringType  elementType = 8
	boolType    elementType = 9
	float64Type elementType = 11
)

// rawSizes has the bytes that a value takes in a tensor's raw data.
var rawSizes = map[elementType]int{float32Type: 4, int32Type: 4, int64Type: 8, boolType: 1, float64Type: 8}

func (e elementType) isFloat() bool   { return e == float32Type || e == float64Type }
func (e elementType) isInteger() bool { return e == int32Type || e == int64Type }

func (e elementType) String() string {
	names := []string{
		"undefined", "float", "uint8", "int8", "uint16", "int16", "int32", "int64", "string",
		"bool", "float16", "double", "uint32", "uint64", "complex64", "complex128", "bfloat16",
	}
	if e < 0 || int(e) >= len(names) {
		return fmt.Sprintf("number %d", int64(e))
	}
	return names[e]
}

// A tensor is a constant. Its values are in the one list that suits its type.
type tensor struct {
	name    string
	element elementType
	shape   []int
	floats  []float64
	ints    []int64
	texts   []string
}

func (t *tensor) size() int { return len(t.floats) + len(t.ints) + len(t.texts) }

func (d *decoder) tensor(message []byte) *tensor {
	t := &tensor{name: string(d.only(message, tensorName))}
	var dims []int64
	var external bool
	for f := range d.fields(message) {
		switch f.number {
		case tensorDims:
			dims = d.appendInts(dims, f)
		case tensorElement:
			t.element = elementType(d.integer(f))
		case tensorExternal:
			external = true
		case tensorLocation:
			external = external || d.integer(f) != 0
		default:
			d.addValues(t, f)
		}
	}
	if external {
		d.fail(fmt.Errorf("the tensor %.60q %w", t.name, ErrExternalData))
	}
	if t.element != stringType && rawSizes[t.element] == 0 {
		d.fail(fmt.Errorf("the tensor %.60q has the type %v, which is not supported", t.name, t.element))
	}

	d.addRaw(t, d.only(message, tensorRaw))
	d.setShape(t, dims)
	d.checkValues(t)
	return t
}

func (d *decoder) addValues(t *tensor, f field) {
	switch f.number {
	case tensorFloats:
		t.floats = d.appendFloats(t.floats, f, float32Type)
	case tensorDoubles:
		t.floats = d.appendFloats(t.floats, f, float64Type)
	case tensorInt32s, tensorInt64s:
		t.ints = d.appendInts(t.ints, f)
	case tensorStrings:
		t.texts = append(t.texts, d.text(f))
		d.limit(len(t.texts), maxList, "values in a list")
	}
}

// appendFloats takes one number, or a packed run of them.
func (d *decoder) appendFloats(list []float64, f field, element elementType) []float64 {
	single := protowire.Fixed32Type
	if element == float64Type {
		single = protowire.Fixed64Type
	}
	if f.wire != single && f.wire != protowire.BytesType {
		d.fail(ErrNotONNX)
	}
	t := tensor{element: element, floats: list}
	d.addRaw(&t, f.data)
	return t.floats
}

// addRaw appends values that are in little-endian order.
func (d *decoder) addRaw(t *tensor, raw []byte) {
	if len(raw) == 0 || d.err != nil {
		return
	}
	size := rawSizes[t.element]
	if size == 0 || len(raw)%size != 0 {
		d.fail(ErrNotONNX)
		return
	}
	d.limit(t.size()+len(raw)/size, maxList, "values in a list")
	if d.err != nil {
		return
	}

	for value := range slices.Chunk(raw, size) {
		switch t.element {
		case float32Type:
			t.floats = append(t.floats, float64(math.Float32frombits(binary.LittleEndian.Uint32(value))))
		case float64Type:
			t.floats = append(t.floats, math.Float64frombits(binary.LittleEndian.Uint64(value)))
		case int32Type:
			t.ints = append(t.ints, int64(int32(binary.LittleEndian.Uint32(value))))
		case int64Type:
			t.ints = append(t.ints, int64(binary.LittleEndian.Uint64(value)))
		default:
			t.ints = append(t.ints, int64(value[0]))
		}
	}
}

func (d *decoder) setShape(t *tensor, dims []int64) {
	d.limit(len(dims), maxRank, "dimensions in a tensor")
	if d.err != nil {
		return
	}
	size := 1.0
	for _, dim := range dims {
		if dim < 0 || dim > maxList {
			d.fail(ErrNotONNX)
		}
		size *= float64(dim)
		t.shape = append(t.shape, int(dim))
	}
	if size != float64(t.size()) {
		d.fail(fmt.Errorf("the tensor %.60q has the shape %v, but %d values", t.name, dims, t.size()))
	}
}

// checkValues requires all values to be in the list of the tensor's type.
func (d *decoder) checkValues(t *tensor) {
	own := len(t.ints)
	switch {
	case t.element.isFloat():
		own = len(t.floats)
	case t.element == stringType:
		own = len(t.texts)
	}
	if own != t.size() {
		d.fail(ErrNotONNX)
	}
}

// pick returns the values at some positions, as a list.
func (t *tensor) pick(positions []int) *tensor {
	return &tensor{
		name:    t.name,
		element: t.element,
		shape:   []int{len(positions)},
		floats:  pick(t.floats, positions),
		ints:    pick(t.ints, positions),
		texts:   pick(t.texts, positions),
	}
}

func pick[T float64 | int64 | string | cell](values []T, positions []int) []T {
	if len(values) == 0 {
		return nil
	}
	picked := make([]T, len(positions))
	for i, position := range positions {
		picked[i] = values[position]
	}
	return picked
}
