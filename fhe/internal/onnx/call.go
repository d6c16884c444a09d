package onnx

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

// A call is one node with its inputs. Its getters keep the first fault in err, which
// outranks whatever the operator goes on to return. An operator takes every attribute
// that it understands, and any that is left over refuses the node.
type call struct {
	*tracer
	operator   string
	inputs     []value // nil where an optional one is left out
	attributes map[string]*tensor
	err        error
}

func (c *call) fail(format string, args ...any) {
	if c.err == nil {
		c.err = fmt.Errorf(format, args...)
	}
}

// input returns nil if the node has no such input.
func (c *call) input(i int) value {
	if i >= len(c.inputs) {
		return nil
	}
	return c.inputs[i]
}

func (c *call) wrongInput(i int, want string) error {
	if c.input(i) == nil {
		return fmt.Errorf("it lacks input %d", i+1)
	}
	return fmt.Errorf("input %d is %s, and only %s is supported", i+1, c.input(i).describe(), want)
}

func (c *call) row(i int) (*row, error) {
	r, ok := c.input(i).(*row)
	if !ok {
		return nil, c.wrongInput(i, r.describe())
	}
	return r, nil
}

// vector returns a row whose cells all lie along its last axis.
func (c *call) vector(i int) (*row, error) {
	r, err := c.row(i)
	if err != nil {
		return nil, err
	}
	if !c.isVector(r) {
		return nil, fmt.Errorf("input %d has the shape %v, and only a flat row is supported", i+1, r.shape)
	}
	return r, nil
}

func (c *call) isVector(r *row) bool {
	rank := len(r.shape)
	return rank > 0 && r.shape[rank-1] == len(r.cells) && product(r.shape[:rank-1]) == c.batch
}

func (c *call) constant(i int) (*tensor, error) {
	t, ok := c.input(i).(*tensor)
	if !ok {
		return nil, c.wrongInput(i, t.describe())
	}
	return t, nil
}

// weights returns a constant of finite numbers.
func (c *call) weights(i int) (*tensor, error) {
	t, err := c.constant(i)
	if err != nil {
		return nil, err
	}
	if !t.element.isFloat() {
		return nil, fmt.Errorf("the tensor %.60q has the type %v; want float or double", t.name, t.element)
	}
	if err := c.spend(t.size() / 8); err != nil {
		return nil, err
	}
	if !allFinite(t.floats) {
		return nil, fmt.Errorf("the tensor %.60q %w", t.name, errNotFinite)
	}
	return t, nil
}

var errNotFinite = errors.New("has a value that is not finite")

func allFinite(values []float64) bool {
	return !slices.ContainsFunc(values, func(x float64) bool { return math.IsNaN(x) || math.IsInf(x, 0) })
}

// take returns an attribute, which is empty if the node lacks it.
func (c *call) take(name string) *tensor {
	t := c.attributes[name]
	delete(c.attributes, name)
	if t == nil {
		return &tensor{}
	}
	return t
}

// ignore takes attributes that have no bearing on the result.
func (c *call) ignore(names ...string) {
	for _, name := range names {
		c.take(name)
	}
}

func (c *call) checkType(t *tensor, ofType int) {
	if ofType != t.size() {
		c.fail("its attribute %q has the wrong type", t.name)
	}
}

func (c *call) ints(name string) []int64 {
	t := c.take(name)
	c.checkType(t, len(t.ints))
	return t.ints
}

func (c *call) texts(name string) []string {
	t := c.take(name)
	c.checkType(t, len(t.texts))
	return t.texts
}

// anyFloats also finds the attribute under the name that it has in double precision.
func (c *call) anyFloats(name string) []float64 {
	t := c.take(name)
	if t.size() == 0 {
		t = c.take(name + "_as_tensor")
	}
	c.checkType(t, len(t.floats))
	return t.floats
}

func (c *call) floats(name string) []float64 {
	values := c.anyFloats(name)
	if !allFinite(values) {
		c.fail("its attribute %q %w", name, errNotFinite)
	}
	return values
}

func (c *call) integer(name string, fallback int64) int64 {
	return single(c, name, c.ints(name), fallback)
}

func (c *call) float(name string, fallback float64) float64 {
	return single(c, name, c.floats(name), fallback)
}

func (c *call) text(name, fallback string) string { return single(c, name, c.texts(name), fallback) }

func single[T int64 | float64 | string](c *call, name string, values []T, fallback T) T {
	if len(values) > 1 {
		c.fail("its attribute %q is a list", name)
	}
	if len(values) == 0 {
		return fallback
	}
	return values[0]
}

// require takes an attribute of which only the default is supported.
func (c *call) require(name string, want int64) {
	if found := c.integer(name, want); found != want {
		c.fail("%s = %d is %w", name, found, ErrUnsupported)
	}
}

// intsOrInput returns integers that are an attribute in old operator sets, and an input
// in new ones.
func (c *call) intsOrInput(name string, i int) []int64 {
	if c.input(i) == nil {
		return c.ints(name)
	}
	t, ok := c.input(i).(*tensor)
	if !ok || !t.element.isInteger() || t.size() > maxParts {
		c.fail("its %s must be a short list of constant integers", name)
		return nil
	}
	return t.ints
}

// checkLastAxis requires an operator to work along a row, and not across the batch.
func checkLastAxis(axis int64, shape []int) error {
	if axis != -1 && axis != int64(len(shape)-1) {
		return fmt.Errorf("it works along axis %d of the shape %v, and only the last is supported", axis, shape)
	}
	return nil
}
