package onnx

import (
	"errors"
	"fmt"
	"slices"
)

// The operators here move values without computing with them.

func identity(c *call) ([]value, error) {
	if c.input(0) == nil {
		return nil, c.wrongInput(0, "")
	}
	return []value{c.input(0)}, nil
}

// dropout does nothing, outside training.
func dropout(c *call) ([]value, error) {
	c.ignore("ratio", "seed")
	c.require("is_test", 1)
	if training := c.input(2); training != nil {
		if t, ok := training.(*tensor); !ok || !slices.Equal(t.ints, []int64{0}) {
			return nil, errTraining
		}
	}
	return identity(c)
}

var errTraining = errors.New("it was exported in training mode")

func constant(c *call) ([]value, error) {
	for _, name := range []string{
		"value", "value_float", "value_floats", "value_int", "value_ints", "value_string", "value_strings",
	} {
		if c.attributes[name] != nil {
			return []value{c.take(name)}, nil
		}
	}
	return nil, fmt.Errorf("its kind of value is %w", ErrUnsupported)
}

func cast(c *call) ([]value, error) {
	c.ignore("saturate", "round_mode")
	to := elementType(c.integer("to", 0))
	switch v := c.input(0).(type) {
	case *class:
		return v.cast(to)
	case *tensor:
		return c.castConstant(v, to)
	case *row:
		if to.isFloat() || to == v.element {
			return []value{v.cast(to)}, nil
		}
		if to == boolType && v.isPositive() {
			return truth(1), nil
		}
		return nil, fmt.Errorf("a cast to %v is %w", to, ErrUnsupported)
	}
	return nil, c.wrongInput(0, "")
}

func (r *row) cast(to elementType) *row {
	result := r.with(slices.Clone(r.cells))
	result.element = to
	if to == float32Type && r.element != to {
		for i, c := range r.cells {
			result.cells[i] = c.then(toSingle)
		}
	}
	return result
}

func (c *call) castConstant(t *tensor, to elementType) ([]value, error) {
	result := *t
	result.element = to
	if to == t.element || to == int64Type && t.element.isInteger() {
		return []value{&result}, nil
	}
	if !to.isFloat() || t.element == stringType {
		return nil, fmt.Errorf("a cast from %v to %v is %w", t.element, to, ErrUnsupported)
	}
	if err := c.spend(t.size()); err != nil {
		return nil, err
	}

	round := step{operation: add, single: to == float32Type}
	result.floats, result.ints = nil, nil
	for _, x := range t.floats {
		result.floats = append(result.floats, round.apply(x))
	}
	for _, n := range t.ints {
		result.floats = append(result.floats, round.apply(float64(n)))
	}
	return []value{&result}, nil
}

// shape returns that of an input. A class has one label for each member of the batch.
func (c *call) shape(i int) []int {
	switch v := c.input(i).(type) {
	case *tensor:
		return v.shape
	case *row:
		return v.shape
	}
	return []int{c.batch}
}

func shapeOf(c *call) ([]value, error) {
	shape := c.shape(0)
	rank := int64(len(shape))
	result := &tensor{element: int64Type}
	for _, axis := range span(c.integer("start", 0), c.integer("end", rank), len(shape)) {
		result.ints = append(result.ints, int64(shape[axis]))
	}
	result.shape = []int{len(result.ints)}
	return []value{result}, nil
}

// span lists the positions from start up to end, which count from the back if negative.
func span(start, end int64, length int) []int {
	clamp := func(i int64) int {
		if i < 0 {
			i += int64(length)
		}
		return int(min(max(i, 0), int64(length)))
	}
	var positions []int
	for i := clamp(start); i < clamp(end); i++ {
		positions = append(positions, i)
	}
	return positions
}

// reshaped returns the first input in another shape of the same size.
func (c *call) reshaped(shape []int) ([]value, error) {
	if len(shape) > maxRank {
		return nil, fmt.Errorf("its result has more than %d dimensions", maxRank)
	}
	switch v := c.input(0).(type) {
	case *tensor:
		result := *v
		result.shape = shape
		return []value{&result}, nil
	case *row:
		if c.batch > 1 && (len(shape) == 0 || shape[0] != c.batch) {
			return nil, errors.New("it mixes the rows of a batch")
		}
		result := *v
		result.shape = shape
		return []value{&result}, nil
	}
	return identity(c)
}

func reshape(c *call) ([]value, error) {
	c.ignore("allowzero") // it matters only for empty tensors
	from := c.shape(0)
	wanted := c.intsOrInput("shape", 1)

	rest := product(from)
	open := slices.Index(wanted, -1)
	shape := make([]int, len(wanted))
	for i, size := range wanted {
		if i == open {
			continue
		}
		if size == 0 && i < len(from) {
			size = int64(from[i])
		}
		if size < 1 || rest == 0 || int64(rest)%size != 0 {
			return nil, fmt.Errorf("the shape %v cannot become %.40s", from, fmt.Sprint(wanted))
		}
		shape[i] = int(size)
		rest /= int(size)
	}
	if open >= 0 {
		shape[open] = rest
	} else if rest != 1 {
		return nil, fmt.Errorf("the shape %v cannot become %.40s", from, fmt.Sprint(wanted))
	}
	return c.reshaped(shape)
}

func flatten(c *call) ([]value, error) {
	from := c.shape(0)
	axis := len(span(0, c.integer("axis", 1), len(from)))
	return c.reshaped([]int{product(from[:axis]), product(from[axis:])})
}

func hasAxis(axes []int64, axis, rank int) bool {
	return slices.Contains(axes, int64(axis)) || slices.Contains(axes, int64(axis-rank))
}

func squeeze(c *call) ([]value, error) {
	from := c.shape(0)
	axes := c.intsOrInput("axes", 1)
	var shape []int
	for axis, size := range from {
		if size != 1 || len(axes) > 0 && !hasAxis(axes, axis, len(from)) {
			shape = append(shape, size)
		}
	}
	return c.reshaped(shape)
}

func unsqueeze(c *call) ([]value, error) {
	shape := slices.Clone(c.shape(0))
	axes := c.intsOrInput("axes", 1)
	rank := len(shape) + len(axes)
	for axis := range min(rank, maxRank) {
		if hasAxis(axes, axis, rank) && axis <= len(shape) {
			shape = slices.Insert(shape, axis, 1)
		}
	}
	if len(shape) != rank {
		return nil, errors.New("its axes are repeated or out of range")
	}
	return c.reshaped(shape)
}

func transpose(c *call) ([]value, error) {
	t, err := c.weights(0)
	if err != nil {
		return nil, err
	}
	order := c.ints("perm")
	if len(t.shape) != 2 || len(order) > 0 && !slices.Equal(order, []int64{1, 0}) {
		return nil, errors.New("only the transpose of a matrix is supported")
	}
	return []value{t.transposed()}, c.spend(t.size())
}

func (t *tensor) transposed() *tensor {
	rows, columns := t.shape[0], t.shape[1]
	result := &tensor{name: t.name, element: t.element, shape: []int{columns, rows}}
	result.floats = make([]float64, len(t.floats))
	for i, x := range t.floats {
		result.floats[i%columns*rows+i/columns] = x
	}
	return result
}
