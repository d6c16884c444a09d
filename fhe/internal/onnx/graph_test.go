package onnx

import (
	"encoding/binary"
	"maps"
	"math"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

// These functions write ONNX by hand. Each returns one field of the message that holds it.

func message(number protowire.Number, fields ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), slices.Concat(fields...))
}

func text(number protowire.Number, s string) []byte { return message(number, []byte(s)) }

func varints(number protowire.Number, values ...int64) (fields []byte) {
	for _, n := range values {
		fields = protowire.AppendVarint(protowire.AppendTag(fields, number, protowire.VarintType), uint64(n))
	}
	return fields
}

func packed(number protowire.Number, values ...float64) []byte {
	var raw []byte
	for _, x := range values {
		raw = binary.LittleEndian.AppendUint32(raw, math.Float32bits(float32(x)))
	}
	return message(number, raw)
}

// file returns a model from the input x, of that many floats a row, to the output y.
func file(width int64, parts ...[]byte) []byte {
	shape := message(typeShape, message(shapeDimension), message(shapeDimension, varints(dimensionValue, width)))
	floats := message(infoType, message(typeTensor, varints(typeElement, int64(float32Type)), shape))
	input := message(graphInput, text(infoName, "x"), floats)
	return message(modelGraph, input, message(graphOutput, text(infoName, "y")), slices.Concat(parts...))
}

// op returns a node, from a line such as "y = Add x b".
func op(line string, attributes ...[]byte) []byte {
	outputs, call, _ := strings.Cut(line, "=")
	words := strings.Fields(call)
	fields := [][]byte{text(nodeOperator, words[0])}
	if operators[mlDomain+"."+words[0]] != nil {
		fields = append(fields, text(nodeDomain, mlDomain))
	}
	for _, name := range words[1:] {
		fields = append(fields, text(nodeInput, name))
	}
	for name := range strings.FieldsSeq(outputs) {
		fields = append(fields, text(nodeOutput, name))
	}
	return message(graphNode, slices.Concat(fields...), slices.Concat(attributes...))
}

func intsOf(name string, values ...int64) []byte {
	return message(nodeAttribute, text(attributeName, name), varints(attributeInts, values...))
}

func floatsOf(name string, values ...float64) []byte {
	return message(nodeAttribute, text(attributeName, name), packed(attributeFloats, values...))
}

func textsOf(name string, values ...string) []byte {
	fields := text(attributeName, name)
	for _, value := range values {
		fields = append(fields, text(attributeStrings, value)...)
	}
	return message(nodeAttribute, fields)
}

func initializer(name string, element elementType, shape []int64, content []byte) []byte {
	return message(graphInitializer,
		text(tensorName, name), varints(tensorElement, int64(element)), varints(tensorDims, shape...), content)
}

func matrix(name string, columns int64, values ...float64) []byte {
	return initializer(name, float32Type, []int64{int64(len(values)) / columns, columns}, packed(tensorRaw, values...))
}

func list(name string, values ...int64) []byte {
	return initializer(name, int64Type, []int64{int64(len(values))}, varints(tensorInt64s, values...))
}

// A stump is a regressor of one tree. By default its root compares the input with 0.1,
// and its leaves 1 and 2 give 10 and 20.
type stump map[string][]byte

func (changes stump) node(line string) []byte {
	attributes := stump{
		"trees":      intsOf("nodes_treeids", 0, 0, 0),
		"nodes":      intsOf("nodes_nodeids", 0, 1, 2),
		"features":   intsOf("nodes_featureids", 0, 0, 0),
		"modes":      textsOf("nodes_modes", "BRANCH_LEQ", leafMode, leafMode),
		"thresholds": floatsOf("nodes_values", 0.1, 0, 0),
		"passes":     intsOf("nodes_truenodeids", 1, 0, 0),
		"fails":      intsOf("nodes_falsenodeids", 2, 0, 0),
		"leaves":     slices.Concat(intsOf("target_treeids", 0, 0), intsOf("target_nodeids", 1, 2)),
		"targets":    intsOf("target_ids", 0, 0),
		"weights":    floatsOf("target_weights", 10, 20),
	}
	maps.Copy(attributes, changes)
	return op(line, slices.Collect(maps.Values(attributes))...)
}

func (changes stump) file() []byte { return file(1, changes.node("y = TreeEnsembleRegressor x")) }
