package modelbuild

import (
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/argos/argos/fhe/internal/model"
	"github.com/argos/argos/fhe/internal/onnx"
)

const (
	// maxTrialRows bounds the rows that are compared. A longer sample gives every nth.
	maxTrialRows = 5000
	// batchRows bounds the rows whose neurons are in memory at once.
	batchRows = 250
)

// An Agreement compares a plan, run in the clear, with the exact model.
type Agreement struct {
	// Rows were compared. Outside were not, since they lack a value or leave a range.
	Rows, Outside int
	// SameLabels counts the rows to which a classifier's plan gives the model's label.
	SameLabels int
	// A row's error is the largest among its probabilities or, without those, its values.
	WorstError, MeanError float64
	// Spread is what an error is measured against: 1 for probabilities, and otherwise the
	// distance between the least and the greatest exact score.
	Spread float64
	// Close is whether the plan is as accurate as Argos aims for.
	Close bool

	// risk is the worst error that the scores' errors could have caused. Probabilities near
	// 0 and 1 hide those, and a sample may have no others.
	risk float64
}

// What counts as close, as parts of the spread. They leave room for rows that the sample lacks.
const (
	// precise is so close that no higher degree is worth trying.
	precise     = 0.004
	smoothError = 0.025
	// ReLU's corner gives an error that only halves as the degree doubles. A few rows near
	// a boundary have a large one at any degree, so its classifiers are judged by their labels.
	cornerLabels    = 0.99
	cornerMeanError = 0.01
)

// cheapDegree is the most that one hidden layer can have in the smaller ring. Up to there,
// more accuracy costs little.
const cheapDegree = 127

// suffices reports whether to stop looking.
func (a Agreement) suffices(plan *model.Plan) bool {
	switch {
	case plan.Family != model.Network, a.risk <= precise*a.Spread:
		return true
	case isJudgedByLabels(plan): // a second layer multiplies the first's error, and has the larger ring anyway
		return a.Close && plan.Hidden[0].Degree >= cheapDegree*len(plan.Hidden)
	}
	return a.risk <= smoothError*a.Spread && plan.Hidden[0].Degree >= cheapDegree
}

func (a Agreement) isClose(plan *model.Plan) bool {
	switch {
	case plan.Family != model.Network: // its plan is exact
		return true
	case isJudgedByLabels(plan):
		return float64(a.SameLabels) >= cornerLabels*float64(a.Rows) && a.MeanError <= cornerMeanError*a.Spread
	}
	return a.WorstError <= smoothError*a.Spread
}

func isJudgedByLabels(plan *model.Plan) bool {
	hasCorner := func(layer model.Layer) bool { return layer.Activation.Function == model.ReLU }
	return len(plan.Labels) > 0 && slices.ContainsFunc(plan.Layers, hasCorner)
}

// Compare runs a plan beside its model on some rows.
func Compare(m *onnx.Model, plan *model.Plan, rows [][]float64) (Agreement, error) {
	trial, err := newTrial(m, &Sample{Inputs: plan.Inputs, Rows: rows})
	if err != nil {
		return Agreement{}, err
	}
	return trial.run(plan), nil
}

// A trial is rows of the sample, with the exact model's scores.
type trial struct {
	rows, scores [][]float64
	outside      int
}

func newTrial(m *onnx.Model, sample *Sample) (*trial, error) {
	spec := model.Spec{Family: familyOf(m), Inputs: sample.Inputs}
	inside := slices.DeleteFunc(slices.Clone(sample.Rows), func(row []float64) bool {
		_, outside := spec.Features(row)
		return len(outside) > 0
	})
	if len(inside) == 0 {
		return nil, errors.New("no row of the sample has all its values, and has them within the ranges")
	}

	t := &trial{outside: len(sample.Rows) - len(inside)}
	for rows := range slices.Chunk(inside, (len(inside)+maxTrialRows-1)/maxTrialRows) {
		t.rows = append(t.rows, rows[0])
		t.scores = append(t.scores, m.Scores(rows[0]))
	}
	return t, nil
}

func (t *trial) run(plan *model.Plan) Agreement {
	// slope is the most that an answer moves with the scores.
	spread, slope := 1.0, 0.5
	if plan.Link == model.Identity {
		all := slices.Concat(t.scores...)
		spread, slope = slices.Max(all)-slices.Min(all), 1
	}

	a := Agreement{Rows: len(t.rows), Outside: t.outside, Spread: spread}
	for i, scores := range scoresOf(plan, t.rows) {
		got, want := plan.Predict(scores), plan.Predict(t.scores[i])
		if want.Label != nil && *got.Label == *want.Label {
			a.SameLabels++
		}
		gap := max(distance(got.Probabilities, want.Probabilities), distance(got.Values, want.Values))
		a.WorstError = max(a.WorstError, gap)
		a.MeanError += gap / float64(a.Rows)
		a.risk = max(a.risk, slope*distance(scores, t.scores[i]))
	}
	a.Close = a.isClose(plan)
	return a
}

func scoresOf(plan *model.Plan, rows [][]float64) [][]float64 {
	var scores [][]float64
	for batch := range slices.Chunk(rows, batchRows) {
		features := make([][]float64, len(batch))
		for i, row := range batch {
			features[i], _ = plan.Features(row)
		}
		for _, outputs := range plan.RunAll(features) {
			scores = append(scores, plan.Unscale(outputs))
		}
	}
	return scores
}

func distance(a, b []float64) float64 { return floats.Distance(a, b, math.Inf(1)) }
