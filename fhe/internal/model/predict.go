package model

import (
	"math"
	"slices"
)

// tiedVotes is the gap below which two of a forest's probabilities count as equal.
// Votes do tie, the first class then wins, and noise must not decide otherwise.
const tiedVotes = 1.5e-5

// A Prediction is a model's answer for one row.
type Prediction struct {
	// Label is nil for a regressor.
	Label *Label
	// Probabilities follow the order of the labels.
	Probabilities []float64
	// Values are a regressor's results, or the margins of a classifier that gives
	// no probabilities.
	Values []float64
}

// Features turns a row, with a value for each input, into what a plan takes. NaN is a
// missing value, which only trees have a rule for. A value that is missing or outside
// its range is clipped, and its position is listed in outside.
func (s *Spec) Features(row []float64) (features []float64, outside []int) {
	features = make([]float64, 0, s.featureCount())
	for i, input := range s.Inputs {
		if s.Family == Trees {
			features = appendTests(features, input.Cuts, row[i])
			continue
		}
		feature, inside := input.Range.feature(row[i])
		features = append(features, feature)
		if !inside {
			outside = append(outside, i)
		}
	}
	return features, outside
}

func appendTests(features []float64, cuts []Cut, x float64) []float64 {
	for _, cut := range cuts {
		var passed float64
		if x <= cut.Threshold || math.IsNaN(x) && cut.Missing {
			passed = 1
		}
		features = append(features, passed)
	}
	return features
}

func (r Range) feature(x float64) (feature float64, inside bool) {
	if math.IsNaN(x) {
		return 0, false
	}
	feature = (x - r.Center()) / r.Radius()
	return min(max(feature, -1), 1), r.Low <= x && x <= r.High
}

// Run evaluates the plan in the clear.
func (p *Plan) Run(features []float64) (outputs []float64) { return p.RunAll([][]float64{features})[0] }

// RunAll is [Plan.Run] for the features of many rows. It is much faster for trees, whose
// zero weights it passes only once.
func (p *Plan) RunAll(rows [][]float64) [][]float64 {
	for _, layer := range p.Layers {
		rows = layer.apply(rows)
	}
	return rows
}

func (l Layer) apply(rows [][]float64) [][]float64 {
	results := make([][]float64, len(rows))
	var used []int
	for j, weights := range l.Weights {
		used = used[:0]
		for i, weight := range weights {
			if weight != 0 {
				used = append(used, i)
			}
		}
		for r, values := range rows {
			sum := l.Bias[j]
			for _, i := range used {
				sum += weights[i] * values[i]
			}
			if l.Polynomial != nil {
				sum = evaluate(l.Polynomial, sum)
			}
			results[r] = append(results[r], sum)
		}
	}
	return results
}

// Unscale turns a plan's outputs into scores.
func (s *Spec) Unscale(outputs []float64) []float64 {
	scores := make([]float64, len(s.Scores))
	for i, r := range s.Scores {
		scores[i] = r.Center() + r.Radius()*outputs[i]
	}
	return scores
}

// Predict turns scores into the answer.
func (s *Spec) Predict(scores []float64) Prediction { return s.Link.Apply(scores, s.Labels) }

// Apply turns scores into the answer. labels is empty for a regressor.
func (l Link) Apply(scores []float64, labels []Label) Prediction {
	if len(labels) == 0 {
		return Prediction{Values: l.values(scores)}
	}
	if len(scores) == 1 {
		scores = []float64{l.firstScore(scores[0]), scores[0]}
	}

	label := labels[l.winner(scores)]
	if l == Identity {
		return Prediction{Label: &label, Values: scores}
	}
	return Prediction{Label: &label, Probabilities: l.probabilities(scores)}
}

func (l Link) values(scores []float64) []float64 {
	if l == Logistic {
		return mapped(scores, Sigmoid.At)
	}
	return scores
}

// firstScore returns the score of a binary classifier's first class.
func (l Link) firstScore(second float64) float64 {
	if l == Votes {
		return 1 - second
	}
	return -second
}

func (l Link) winner(scores []float64) int {
	best := slices.Max(scores)
	if l == Votes {
		best -= tiedVotes
	}
	return max(0, slices.IndexFunc(scores, func(score float64) bool { return score >= best }))
}

func (l Link) probabilities(scores []float64) []float64 {
	switch l {
	case Votes:
		return mapped(scores, func(share float64) float64 { return min(max(share, 0), 1) })
	case Logistic:
		return softmax(mapped(scores, logSigmoid))
	}
	return softmax(scores)
}

func logSigmoid(x float64) float64 { return min(x, 0) - math.Log1p(math.Exp(-math.Abs(x))) }

func softmax(scores []float64) []float64 {
	top := slices.Max(scores)
	powers := mapped(scores, func(score float64) float64 { return math.Exp(score - top) })
	var sum float64
	for _, power := range powers {
		sum += power
	}
	return mapped(powers, func(power float64) float64 { return power / sum })
}

func mapped(values []float64, f func(float64) float64) []float64 {
	results := make([]float64, len(values))
	for i, value := range values {
		results[i] = f(value)
	}
	return results
}
