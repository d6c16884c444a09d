package onnx

import (
	"math"
	"slices"

	"github.com/argos/argos/fhe/internal/model"
)

// A value is what an edge of the graph carries: a [*tensor], a [*row] or a [*class].
type value interface{ describe() string }

func (*tensor) describe() string { return "a constant" }
func (*row) describe() string    { return "a value computed from the input" }
func (*class) describe() string  { return "a class label" }

// A row is a tensor that depends on the input. Each of its cells is an affine function
// of one stage's results.
type row struct {
	element elementType
	// shape includes the batch, whose size is 1 if the graph leaves it open. cells are
	// those of one member of the batch.
	shape []int
	stage *stage
	cells []cell
	// labels name the cells, after a ZipMap.
	labels []model.Label
}

// A class is the label of a row's greatest cell.
type class struct {
	of     *row
	labels []model.Label
}

// A stage is a step that is not affine, or else the graph's input.
type stage struct {
	kind  stageKind
	of    *row // its argument
	width int  // of its results

	function model.Function // of an activation
	trees    []*Tree
	// votes says that trees give probabilities, and regression that the stage belongs
	// to an operator for regressors.
	votes, regression bool
}

type stageKind uint8

const (
	inputStage stageKind = iota
	activationStage
	treeStage
	softmaxStage
	logSoftmaxStage
	normalizeStage // divides by the sum
	expStage
)

// A cell is constant + Σ weight·result, over some results of a stage.
type cell struct {
	terms    []term
	constant float64
	// steps lead from an input to the cell, with the graph's own rounding, unless mixed is set.
	steps []step
	mixed bool
}

type term struct {
	result int
	weight float64
}

// A step is one operation on a number. None changes direction, so a test that follows
// some steps still cuts its input at one point.
type step struct {
	operation operation
	operand   float64
	single    bool // the result is rounded to float32
}

type operation uint8

const (
	add operation = iota
	multiply
	divide
	impute // replaces a missing value
)

// maxSteps is far more than any pipeline of scalers has.
const maxSteps = 64

// results returns a stage's results, in a row of the same type and batch as like.
func (s *stage) results(like *row) *row {
	cells := make([]cell, s.width)
	for i := range cells {
		cells[i].terms = []term{{result: i, weight: 1}}
	}
	return &row{element: like.element, shape: withLast(like.shape, s.width), stage: s, cells: cells}
}

// with returns a row like r, with other cells along its last axis.
func (r *row) with(cells []cell) *row {
	shape := r.shape
	if len(cells) != len(r.cells) {
		shape = withLast(shape, len(cells))
	}
	return &row{element: r.element, shape: shape, stage: r.stage, cells: cells}
}

func withLast(shape []int, size int) []int {
	return append(slices.Clone(shape[:max(len(shape)-1, 0)]), size)
}

// isWhole reports whether the cells are the stage's results as they are.
func (r *row) isWhole() bool {
	for i, c := range r.cells {
		if !c.is(0, term{result: i, weight: 1}) {
			return false
		}
	}
	return len(r.cells) == r.stage.width
}

// positions returns the result of the stage that each cell is, if none is anything more.
func (r *row) positions() (positions []int, ok bool) {
	for _, c := range r.cells {
		if len(c.terms) != 1 || c.terms[0].weight != 1 || c.constant != 0 {
			return nil, false
		}
		positions = append(positions, c.terms[0].result)
	}
	return positions, true
}

// isComplement reports whether the cells are 1 − p and p, for the stage's one result p.
func (r *row) isComplement() bool {
	return r.stage.width == 1 && len(r.cells) == 2 && r.cells[0].is(1, term{weight: -1}) &&
		r.cells[1].is(0, term{weight: 1})
}

// isOpposite reports whether the cells are −s and s.
func (r *row) isOpposite() bool { return len(r.cells) == 2 && r.cells[0].equal(r.cells[1].negated()) }

func (r *row) equal(other *row) bool {
	return r.stage == other.stage && slices.EqualFunc(r.cells, other.cells, cell.equal)
}

func (c cell) is(constant float64, terms ...term) bool {
	return c.constant == constant && slices.Equal(c.terms, terms)
}

func (c cell) equal(other cell) bool { return c.is(other.constant, other.terms...) }

func (c cell) negated() cell { return c.then(step{operation: multiply, operand: -1}) }

// then returns the cell after one more step.
func (c cell) then(s step) cell {
	c.mixed = c.mixed || len(c.steps) == maxSteps
	if !c.mixed {
		c.steps = append(slices.Clip(c.steps), s)
	}

	exact := step{operation: s.operation, operand: s.operand}
	c.constant = exact.apply(c.constant)
	if s.operation == multiply || s.operation == divide {
		c.terms = slices.Clone(c.terms)
		for i := range c.terms {
			c.terms[i].weight = exact.apply(c.terms[i].weight)
		}
	}
	return c
}

// The conversions keep a compiler from fusing two operations, which would make a plan
// depend on the processor.
func (s step) apply(x float64) float64 {
	switch {
	case s.operation == add:
		x = float64(x + s.operand)
	case s.operation == multiply:
		x = float64(x * s.operand)
	case s.operation == divide:
		x = float64(x / s.operand)
	case math.IsNaN(x):
		x = s.operand
	}
	if s.single {
		return float64(float32(x))
	}
	return x
}

// toSingle only rounds.
var toSingle = step{operation: add, single: true}

// combine returns Σ weights[i]·cells[i], for cells of a stage with width results.
func combine(cells []cell, weights []float64, width int) cell {
	sum := cell{mixed: true}
	dense := make([]float64, width)
	for i, c := range cells {
		sum.constant += float64(weights[i] * c.constant)
		for _, t := range c.terms {
			dense[t.result] += float64(weights[i] * t.weight)
		}
	}
	for result, weight := range dense {
		if weight != 0 {
			sum.terms = append(sum.terms, term{result: result, weight: weight})
		}
	}
	return sum
}

func countTerms(cells []cell) int {
	var count int
	for _, c := range cells {
		count += len(c.terms)
	}
	return count
}
