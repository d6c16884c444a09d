package onnx

import (
	"errors"
	"fmt"
	"slices"

	"github.com/argos/argos/fhe/internal/model"
)

// The operators here divide probabilities by their sum. scikit-learn has a Normalizer
// for that, and spells it out for a model in double precision or of one class against the rest.

func normalizer(c *call) ([]value, error) {
	r, err := c.vector(0)
	if err != nil {
		return nil, err
	}
	if norm := c.text("norm", "MAX"); norm != "L1" {
		return nil, fmt.Errorf("the norm %.20q is %w", norm, ErrUnsupported)
	}
	return []value{r.through(normalizeStage, 0)}, nil
}

func abs(c *call) ([]value, error) {
	r, err := c.row(0)
	if err != nil {
		return nil, err
	}
	if r.stage.function != model.Sigmoid || !r.isWhole() {
		return nil, errors.New("it is supported only on probabilities")
	}
	return []value{r}, nil
}

func reduceSum(c *call) ([]value, error) {
	c.require("keepdims", 1)
	r, err := c.vector(0)
	if err != nil {
		return nil, err
	}
	if err := checkLastAxis(single(c, "axes", c.intsOrInput("axes", 1), 0), r.shape); err != nil {
		return nil, err
	}
	return one(c.sum(r))
}

func (c *call) sum(r *row) (*row, error) {
	return c.times(slices.Repeat([]float64{1}, len(r.cells)), r)
}

// quotient is Div between two rows.
func (c *call) quotient(divisor *row) (*row, error) {
	r, err := c.vector(0)
	if err != nil {
		return nil, err
	}
	sum, err := c.sum(r)
	if err != nil {
		return nil, err
	}
	if !divisor.equal(sum) {
		return nil, errDivisor
	}
	return r.through(normalizeStage, 0), nil
}

var errDivisor = errors.New("it divides by a value computed from the input")
