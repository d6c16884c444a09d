package inference

import (
	"math"
	"math/rand/v2"

	"github.com/argos/argos/fhe/internal/model"
	"github.com/argos/argos/internal/lattice"
)

// A decrypted value's noise depends on the secret key, and results get shared. So a key that
// is kept for later queries has its results flooded with noise of the client's own, and is
// retired once they could have revealed most of one bit of it.

// Wear returns the share of a key's life that the results of that many rows use up. If it is
// all of it, as for every linear model, they need a secret of their own.
//
// A value with noise of deviation d, under a flood of deviation f, carries at most
// (d/f)²/2 nats about that noise. A key's life is Σ(d/f)² = 1.
func (s *Shape) Wear(rows int) float64 {
	if len(s.layers) == 0 {
		return 1
	}
	var perRow float64
	for _, score := range s.spec.Scores {
		ratio := s.spec.Deviation / flood(s.spec, score)
		perRow += ratio * ratio
	}
	// Counting the padding keeps the moment of retirement from showing the true number of rows.
	return min(perRow*float64(s.Pad(rows)), 1)
}

// flood returns the deviation of the flood on an output. It is as large as the family's
// accuracy allows, both against the score's range and, for a logit, in absolute terms.
func flood(spec *model.Spec, score model.Range) float64 {
	var ofRange, ofLogit float64
	switch spec.Family {
	case model.Linear: // never flooded, but rounded to match
		ofRange, ofLogit = 1e-9, 1e-7
	case model.Trees:
		ofRange, ofLogit = 2.5e-6, 1.5e-5
	case model.Network:
		ofRange, ofLogit = 2e-5, 2e-3
	}
	if spec.Link == model.Logistic || spec.Link == model.Softmax {
		return min(ofRange, ofLogit/score.Radius())
	}
	return ofRange
}

// A score is rounded to the largest power of ten that is at most floodsPerStep deviations.
// The flood itself is cut at floodCut of them.
const (
	floodsPerStep = 10
	floodCut      = 8
)

// releaseError bounds what [Shape.Release] adds to an output.
func releaseError(spec *model.Spec) (bound float64) {
	for _, score := range spec.Scores {
		bound = max(bound, (floodCut+floodsPerStep/2)*flood(spec, score))
	}
	return bound
}

// Release turns the decrypted outputs of each row into scores that may be shown, in place.
// It floods them if their key will be used again.
func (s *Shape) Release(rows [][]float64, keyIsKept bool) {
	random := rand.New(lattice.NewStream(lattice.NewSeed(), "inference/flood"))
	for _, outputs := range rows {
		for i, score := range s.spec.Scores {
			deviation := flood(s.spec, score)
			if keyIsKept {
				outputs[i] += deviation * max(-floodCut, min(random.NormFloat64(), floodCut))
			}
			value := score.Center() + float64(score.Radius()*outputs[i])
			outputs[i] = roundDecimal(value, floodsPerStep*deviation*score.Radius())
		}
	}
}

// roundDecimal rounds x to a multiple of the largest power of ten that is at most step.
func roundDecimal(x, step float64) float64 {
	const finest = 1e-300
	if step < finest {
		return x
	}
	exponent := int(math.Floor(math.Log10(step)))
	unit := math.Pow10(max(exponent, -exponent)) // exact, where its inverse is not
	if exponent < 0 {
		return math.RoundToEven(x*unit)/unit + 0 // the sum turns -0 into 0
	}
	return math.RoundToEven(x/unit)*unit + 0
}
