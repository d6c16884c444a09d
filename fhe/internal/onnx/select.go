package onnx

import (
	"errors"
	"fmt"
	"slices"

	"github.com/argos/argos/fhe/internal/model"
)

// The operators here pick columns and join them, and do the same for the short lists
// from which exporters compute a shape.

func gather(c *call) ([]value, error) {
	if err := checkLastAxis(c.integer("axis", 0), c.shape(0)); err != nil {
		return nil, err
	}
	picked, err := arrayFeatureExtractor(c)
	if err != nil || len(c.shape(1)) == 1 {
		return picked, err
	}
	from := c.shape(0)
	c.inputs[0] = picked[0]
	return c.reshaped(slices.Concat(from[:max(len(from)-1, 0)], c.shape(1)))
}

func arrayFeatureExtractor(c *call) ([]value, error) {
	if index, ok := c.input(1).(*class); ok {
		names, err := c.constant(0)
		if err != nil {
			return nil, err
		}
		return index.lookUp(names)
	}

	length, err := c.lastLength()
	if err != nil {
		return nil, err
	}
	var positions []int
	for _, index := range c.intsOrInput("indices", 1) {
		if index < -int64(length) || index >= int64(length) {
			return nil, fmt.Errorf("it asks for position %d of %d", index, length)
		}
		positions = append(positions, (int(index)+length)%length)
	}
	return c.picked(positions)
}

func slice(c *call) ([]value, error) {
	starts, ends := c.intsOrInput("starts", 1), c.intsOrInput("ends", 2)
	axes, steps := c.intsOrInput("axes", 3), c.intsOrInput("steps", 4)
	if len(starts) != 1 || len(ends) != 1 || single(c, "steps", steps, 1) != 1 {
		return nil, errors.New("only a run of neighbouring columns is supported")
	}
	if err := checkLastAxis(single(c, "axes", axes, 0), c.shape(0)); err != nil {
		return nil, err
	}
	length, err := c.lastLength()
	if err != nil {
		return nil, err
	}
	return c.picked(span(starts[0], ends[0], length))
}

// lastLength returns the length of the first input, which must be a flat row or list.
func (c *call) lastLength() (int, error) {
	if t, ok := c.input(0).(*tensor); ok && len(t.shape) == 1 {
		return t.size(), nil
	}
	r, err := c.vector(0)
	if err != nil {
		return 0, err
	}
	return len(r.cells), nil
}

// picked follows lastLength.
func (c *call) picked(positions []int) ([]value, error) {
	if r, ok := c.input(0).(*row); ok {
		return []value{r.with(pick(r.cells, positions))}, nil
	}
	t, err := c.constant(0)
	if err != nil {
		return nil, err
	}
	return []value{t.pick(positions)}, c.spend(len(positions))
}

func concat(c *call) ([]value, error) {
	if err := checkLastAxis(c.integer("axis", 1), c.shape(0)); err != nil {
		return nil, err
	}
	if first, ok := c.input(0).(*tensor); ok {
		return concatLists(c, first.element)
	}

	var rows []*row
	var width int
	for i := range max(len(c.inputs), 1) {
		r, err := c.vector(i)
		if err != nil {
			return nil, err
		}
		rows = append(rows, r)
		width += len(r.cells)
	}
	if width > model.MaxWidth {
		return nil, errTooWide
	}
	if joined, ok := join(rows); ok {
		return []value{joined}, nil
	}
	return one(joinActivations(rows))
}

// join lays rows side by side, if they are of one stage.
func join(rows []*row) (joined *row, ok bool) {
	var cells []cell
	for _, r := range rows {
		if r.stage != rows[0].stage {
			return nil, false
		}
		cells = append(cells, r.cells...)
	}
	return rows[0].with(cells), true
}

// joinActivations makes one layer of several that have the same input and function, as
// the classifiers of one class against the rest do.
func joinActivations(rows []*row) (*row, error) {
	function := rows[0].stage.function
	var arguments []*row
	for _, r := range rows {
		positions, ok := r.positions()
		if !ok || r.stage.kind != activationStage || r.stage.function != function {
			return nil, errBranches
		}
		argument := *r
		argument.stage = r.stage.of.stage
		argument.cells = pick(r.stage.of.cells, positions)
		arguments = append(arguments, &argument)
	}
	joined, ok := join(arguments)
	if !ok {
		return nil, errBranches
	}
	return joined.through(activationStage, function), nil
}

var (
	errBranches = errors.New("it joins two branches, and only a chain of layers is supported")
	errTooWide  = fmt.Errorf("its result is longer than the limit of %d values", model.MaxWidth)
)

func concatLists(c *call, element elementType) ([]value, error) {
	result := &tensor{element: element}
	for i := range c.inputs {
		t, err := c.constant(i)
		if err != nil {
			return nil, err
		}
		if len(t.shape) != 1 || !element.isInteger() || t.element != element || result.size()+t.size() > maxRank {
			return nil, errors.New("of constants, it can only join the sizes of a shape")
		}
		result.ints = append(result.ints, t.ints...)
	}
	result.shape = []int{result.size()}
	return []value{result}, nil
}
