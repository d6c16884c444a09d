package onnx

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/argos/argos/fhe/internal/model"
)

// The operators here are affine, so any run of them folds into one matrix.

// each returns the row after one step on every cell. operands has one number for each
// cell, or one for all.
func (r *row) each(op operation, operands []float64) (*row, error) {
	if len(operands) != 1 && len(operands) != len(r.cells) {
		return nil, fmt.Errorf("it has %d constants for %d values", len(operands), len(r.cells))
	}
	if !r.element.isFloat() {
		return nil, fmt.Errorf("arithmetic on the type %v is %w", r.element, ErrUnsupported)
	}
	cells := make([]cell, len(r.cells))
	for i, c := range r.cells {
		s := step{operation: op, operand: operands[i%len(operands)], single: r.element == float32Type}
		if op == divide && s.operand == 0 {
			return nil, errors.New("it divides by zero")
		}
		cells[i] = c.then(s)
	}
	return r.with(cells), nil
}

func (r *row) negated() *row {
	cells := make([]cell, len(r.cells))
	for i, c := range r.cells {
		cells[i] = c.negated()
	}
	return r.with(cells)
}

func scaled(values []float64, factor float64) []float64 {
	results := make([]float64, len(values))
	for i, value := range values {
		results[i] = factor * value
	}
	return results
}

func one(r *row, err error) ([]value, error) {
	if err != nil {
		return nil, err
	}
	return []value{r}, nil
}

func negate(c *call) ([]value, error) {
	r, err := c.row(0)
	if err != nil {
		return nil, err
	}
	return []value{r.negated()}, nil
}

// arithmetic is Add, Sub, Mul and Div, between a row and a constant.
func arithmetic(c *call) ([]value, error) {
	c.ignore("broadcast")
	first, firstIsConstant := c.input(0).(*tensor)
	if second, ok := c.input(1).(*tensor); ok && firstIsConstant && c.operator == "Mul" {
		return constantProduct(first, second)
	}

	_, rowIsFirst := c.input(0).(*row)
	rowAt, constantAt := 1, 0
	if rowIsFirst {
		rowAt, constantAt = 0, 1
	}
	r, err := c.row(rowAt)
	if err != nil {
		return nil, err
	}
	if other, ok := c.input(constantAt).(*row); ok {
		if c.operator == "Div" {
			return one(c.quotient(other))
		}
		return nil, errBranches
	}
	r, operands, err := c.broadcast(r, constantAt)
	if err != nil {
		return nil, err
	}
	return one(r.combined(c.operator, operands, rowIsFirst))
}

func (r *row) combined(operator string, operands []float64, rowIsFirst bool) (*row, error) {
	switch {
	case operator == "Add":
		return r.each(add, operands)
	case operator == "Mul":
		return r.each(multiply, operands)
	case operator == "Sub" && rowIsFirst:
		return r.each(add, scaled(operands, -1))
	case operator == "Sub":
		return r.negated().each(add, operands)
	case rowIsFirst:
		return r.each(divide, operands)
	}
	return nil, errDivisor
}

// broadcast matches a row with a constant input, as NumPy does. The constant must have
// one number, or one for each cell. If the row has one cell, that is repeated.
func (c *call) broadcast(r *row, i int) (*row, []float64, error) {
	t, err := c.weights(i)
	if err != nil {
		return nil, nil, err
	}
	sizes := t.shape
	for len(sizes) > 0 && sizes[0] == 1 {
		sizes = sizes[1:]
	}
	if len(r.cells) == 1 && len(sizes) == 1 && c.isVector(r) && sizes[0] <= model.MaxOutputs {
		r = r.with(slices.Repeat(r.cells, sizes[0]))
	}

	trailing := r.shape[max(len(r.shape)-len(sizes), 0):]
	if t.size() == 0 || t.size() > 1 && (t.size() != len(r.cells) || !slices.Equal(sizes, trailing)) {
		return nil, nil, fmt.Errorf("a constant of the shape %v does not suit the shape %v", t.shape, r.shape)
	}
	wider := *r
	for len(wider.shape) < len(t.shape) {
		wider.shape = slices.Insert(slices.Clone(wider.shape), 0, 1)
	}
	return &wider, t.floats, nil
}

// times returns matrix·r, for a matrix that is stored row by row.
func (c *call) times(matrix []float64, r *row) (*row, error) {
	if len(matrix) == 0 || len(matrix)%len(r.cells) != 0 {
		return nil, fmt.Errorf("its %d weights do not suit %d values", len(matrix), len(r.cells))
	}
	results := len(matrix) / len(r.cells)
	if results > model.MaxWidth {
		return nil, errTooWide
	}
	if err := c.spend(results * (r.stage.width + countTerms(r.cells)/8)); err != nil {
		return nil, err
	}

	var cells []cell
	for weights := range slices.Chunk(matrix, len(r.cells)) {
		cells = append(cells, combine(r.cells, weights, r.stage.width))
	}
	return r.with(cells), nil
}

// product multiplies the first input by the second, which has a column for each result
// or, if transposed, a row.
func (c *call) product(transposed bool) (*row, error) {
	r, err := c.vector(0)
	if err != nil {
		return nil, err
	}
	t, err := c.weights(1)
	if err != nil {
		return nil, err
	}
	if len(t.shape) == 1 && t.size() == len(r.cells) {
		return c.dot(t.floats, r)
	}
	if len(t.shape) == 2 && !transposed {
		t = t.transposed()
	}
	if len(t.shape) != 2 || t.shape[1] != len(r.cells) {
		return nil, fmt.Errorf("a matrix of the shape %v does not suit the shape %v", c.shape(1), r.shape)
	}
	return c.times(t.floats, r)
}

// dot drops the row's last axis.
func (c *call) dot(weights []float64, r *row) (*row, error) {
	result, err := c.times(weights, r)
	if err != nil {
		return nil, err
	}
	result.shape = r.shape[:len(r.shape)-1]
	return result, nil
}

func matMul(c *call) ([]value, error) { return one(c.product(false)) }

// gemm is alpha·A·B + beta·C.
func gemm(c *call) ([]value, error) {
	c.ignore("broadcast")
	c.require("transA", 0)
	alpha, beta := c.float("alpha", 1), c.float("beta", 1)
	r, err := c.product(c.integer("transB", 0) != 0)
	if err != nil {
		return nil, err
	}
	r, err = r.each(multiply, []float64{alpha})
	if err != nil || c.input(2) == nil {
		return one(r, err)
	}
	r, bias, err := c.broadcast(r, 2)
	if err != nil {
		return nil, err
	}
	return one(r.each(add, scaled(bias, beta)))
}

// batchNormalization is (x − mean) · scale/√(variance + epsilon) + bias.
func batchNormalization(c *call) ([]value, error) {
	c.ignore("momentum", "spatial")
	c.require("is_test", 1)
	if c.integer("training_mode", 0) != 0 {
		return nil, errTraining
	}
	r, err := c.vector(0)
	if err != nil {
		return nil, err
	}
	var lists [4][]float64
	for i := range lists {
		t, err := c.weights(i + 1)
		if err != nil {
			return nil, err
		}
		if len(r.shape) != 2 || t.size() != len(r.cells) {
			return nil, fmt.Errorf("%d constants do not suit the shape %v", t.size(), r.shape)
		}
		lists[i] = t.floats
	}

	scale, bias, mean, variance := lists[0], lists[1], lists[2], lists[3]
	epsilon := c.float("epsilon", 1e-5)
	factors := make([]float64, len(scale))
	for i := range factors {
		factors[i] = scale[i] / math.Sqrt(variance[i]+epsilon)
	}
	r, err = r.standardized(mean, factors)
	if err != nil {
		return nil, err
	}
	return one(r.each(add, bias))
}

// standardized returns (r − offsets)·factors.
func (r *row) standardized(offsets, factors []float64) (*row, error) {
	r, err := r.each(add, scaled(offsets, -1))
	if err != nil {
		return nil, err
	}
	return r.each(multiply, factors)
}

// numbers returns the input of an operator of the ML domain. Those take integers too, as floats.
func (c *call) numbers() (*row, error) {
	r, err := c.vector(0)
	if err != nil || r.element.isFloat() {
		return r, err
	}
	return r.cast(float32Type), nil
}

func scaler(c *call) ([]value, error) {
	r, err := c.numbers()
	if err != nil {
		return nil, err
	}
	r, err = r.standardized(c.floats("offset"), c.floats("scale"))
	if err != nil {
		return nil, err
	}
	return []value{r.cast(float32Type)}, nil
}

func imputer(c *call) ([]value, error) {
	r, err := c.numbers()
	if err != nil {
		return nil, err
	}
	const name = "replaced_value_float"
	if !math.IsNaN(single(c, name, c.anyFloats(name), 0)) {
		return nil, errors.New("only the replacement of NaN is supported")
	}
	c.imputes = true
	return one(r.each(impute, c.floats("imputed_value_floats")))
}

// linear returns the scores of a LinearClassifier or a LinearRegressor.
func (c *call) linear() (*row, error) {
	r, err := c.numbers()
	if err != nil {
		return nil, err
	}
	r, err = c.times(c.floats("coefficients"), r)
	if err != nil {
		return nil, err
	}
	if intercepts := c.floats("intercepts"); len(intercepts) > 0 {
		return r.each(add, intercepts)
	}
	return r, nil
}

func linearRegressor(c *call) ([]value, error) {
	scores, err := c.linear()
	if err != nil {
		return nil, err
	}
	if targets := c.integer("targets", 1); targets != int64(len(scores.cells)) {
		return nil, fmt.Errorf("it has %d targets, and coefficients for %d", targets, len(scores.cells))
	}
	return c.regression(scores)
}

func linearClassifier(c *call) ([]value, error) {
	c.ignore("multi_class")
	scores, err := c.linear()
	if err != nil {
		return nil, err
	}
	return c.classification(scores, c.classLabels("classlabels_ints"))
}
