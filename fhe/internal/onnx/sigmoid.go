package onnx

import (
	"errors"
	"fmt"
	"slices"

	"github.com/argos/argos/fhe/internal/model"
)

// The operators here are how scikit-learn exports an SGDClassifier of several classes. It
// spells each sigmoid as 1/(1 + exp(-x)), and guards against their sum being zero.

var errExp = fmt.Errorf(`the operator "Exp" is %w, except as part of a sigmoid`, ErrUnsupported)

func exp(c *call) ([]value, error) {
	r, err := c.row(0)
	if err != nil {
		return nil, err
	}
	return []value{r.through(expStage, 0)}, nil
}

func reciprocal(c *call) ([]value, error) {
	r, err := c.row(0)
	if err != nil {
		return nil, err
	}
	powers, err := r.each(add, []float64{-1})
	if err != nil || r.stage.kind != expStage || !powers.isWhole() {
		return nil, errDivisor
	}
	return []value{r.stage.of.negated().through(activationStage, model.Sigmoid)}, nil
}

// isPositive reports whether the row is one sum of sigmoids.
func (r *row) isPositive() bool {
	sum := r.cells[0]
	return len(r.cells) == 1 && r.stage.function == model.Sigmoid && sum.constant == 0 && len(sum.terms) > 0 &&
		!slices.ContainsFunc(sum.terms, func(t term) bool { return t.weight <= 0 })
}

func truth(n int64) []value { return []value{&tensor{element: boolType, ints: []int64{n}}} }

func not(c *call) ([]value, error) {
	t, err := c.constant(0)
	if err != nil {
		return nil, err
	}
	if t.element != boolType || t.size() != 1 {
		return nil, errors.New("only the negation of one Boolean is supported")
	}
	return truth(1 - t.ints[0]), nil
}

// constantProduct is Mul between two constants.
func constantProduct(a, b *tensor) ([]value, error) {
	if len(a.floats) != 1 || len(b.floats) != 1 {
		return nil, errors.New("of constants, it can only multiply two numbers")
	}
	product := step{operation: multiply, operand: b.floats[0], single: a.element == float32Type}
	return []value{&tensor{element: a.element, floats: []float64{product.apply(a.floats[0])}}}, nil
}
