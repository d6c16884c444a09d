package inference

import (
	"math"
	"time"

	"github.com/argos/argos/fhe/internal/keyupload"
	"github.com/argos/argos/fhe/internal/model"
	"github.com/argos/argos/internal/data/apps"
	"github.com/argos/argos/transcript"
)

// A Cost is what a query of one row takes.
type Cost struct {
	Query, Reply, Keys int    // bytes
	Rows               int    // that can share the query's one ciphertext
	KeyRows            int    // that wear a key out
	Memory             uint64 // at the server, for the model, one client's keys and one batch
	// Time is a rough guess at the server's, on one core with AVX2.
	Time time.Duration
}

// Estimate returns an error, with the reason, if no parameter set holds the model.
func Estimate(spec *model.Spec) (Cost, error) {
	s, err := NewShape(spec)
	if err != nil {
		return Cost{}, err
	}
	request := len(apps.AppendRows(nil, 1)) + len(transcript.Digest{}) + s.set.codec.FreshSize(replyLevel)
	cost := Cost{
		Query:  request + s.BatchSize(),
		Reply:  s.replySize(1),
		Rows:   s.packing.capacity(),
		Memory: uint64(s.modelMemory() + s.keyMemory() + s.BatchMemory()),
		Time:   time.Duration(float64(s.transforms()*s.set.n()) * nanosecondsPerCoefficient),
	}
	if keys := s.Keys(); keys != nil {
		cost.Keys = int(keyupload.Size(s.set.codec, keys))
		cost.KeyRows = int(min(1/s.Wear(1), math.MaxInt32))
	}
	return cost, nil
}

// nanosecondsPerCoefficient is the time of an NTT, with the work that goes with one.
const nanosecondsPerCoefficient = 8

// transforms counts, roughly, the NTTs in one batch.
func (s *Shape) transforms() (count int) {
	const perLinearOutput = 20
	if len(s.layers) == 0 {
		return perLinearOutput * s.packing.results()
	}
	keySwitch := func(level int) int { return (s.set.digits(level) + 2) * (level + 1 + len(s.set.p)) }
	for _, g := range s.layers {
		count += g.diagonals() * (g.level + 1)
		count += (g.babySteps() + g.giantSteps() + len(g.folds())) * keySwitch(g.level)
		count += g.powers() * keySwitch(g.level-g.depth/2)
	}
	return count
}

// powers bounds the ciphertexts that a layer's polynomial keeps at once.
func (g geometry) powers() int {
	if g.last() {
		return 0
	}
	return int(2*math.Sqrt(float64(int(1)<<g.depth))) + g.depth
}

// limbMemory returns the bytes of that many polynomials modulo one prime.
func (s *Shape) limbMemory(limbs int) int64 { return 8 * int64(limbs) * int64(s.set.n()) }

// modelMemory counts the weights, as they were read and as they are encoded.
func (s *Shape) modelMemory() (bytes int64) {
	widths := s.spec.Widths()
	for i := range len(widths) - 1 {
		bytes += 8 * int64(widths[i]) * int64(widths[i+1])
	}
	if len(s.layers) == 0 {
		return bytes + s.limbMemory(len(s.set.q)*s.packing.results())
	}
	for _, g := range s.layers {
		bytes += s.limbMemory(g.diagonals())
	}
	return bytes
}

// RequestMemory is what a [Request] takes.
func (s *Shape) RequestMemory() int64 { return s.limbMemory(2 * (replyLevel + 1)) }

// BatchMemory bounds what [Model.Evaluate] uses.
func (s *Shape) BatchMemory() int64 {
	const evaluator = 24 // ciphertexts' worth of lattigo's buffers
	ciphertexts, plaintexts := evaluator, 0
	for _, g := range s.layers {
		ciphertexts = max(ciphertexts, evaluator+g.babySteps()+g.powers())
		if g.last() {
			plaintexts = g.diagonals()
		}
	}
	return s.limbMemory(2*(s.level+1)*ciphertexts+plaintexts) + int64(s.batchTraffic())
}
