// Package inference evaluates a [model.Plan] on encrypted rows, in CKKS.
//
// Both halves start from the [Shape] of a model's public spec, which fixes the parameter
// set, the packing, the keys and the size of every message. A client makes a [Query]. An
// enclave loads the plan with [NewModel], and answers with [Model.Evaluate]. Whoever builds
// a plan asks [Estimate], [Noise] and [Deviation]. docs/spec/inference.md has the bytes.
package inference

import (
	"fmt"
	"maps"
	"math/bits"
	"slices"

	"github.com/argos/argos/fhe/internal/keyupload"
	"github.com/argos/argos/fhe/internal/lattigocodec"
	"github.com/argos/argos/fhe/internal/model"
	"github.com/argos/argos/internal/lattice"
)

// Scheme names this protocol in a statement.
const Scheme = "ckks-model/1"

const (
	// replyLevel is where the last matrix runs. One rescaling follows it.
	replyLevel = 1
	// maxBabySteps bounds the rotated copies of a ciphertext that are kept at once.
	maxBabySteps = 64

	// A call takes no further batch beyond this many bytes, or diagonals of one matrix.
	callTraffic   = 8 << 20
	callDiagonals = 1 << 13

	exchangeTraffic = 2 << 30
)

// A Shape is all that client and enclave derive from a model's spec.
type Shape struct {
	spec    *model.Spec
	set     *parameterSet
	level   int // of a fresh ciphertext
	packing packing
	layers  []geometry // none for a linear model
}

// NewShape returns an error if no parameter set holds the model.
func NewShape(spec *model.Spec) (*Shape, error) {
	widths := spec.Widths()
	if len(spec.Hidden) == 0 {
		linearSet.once.Do(linearSet.build)
		packing := coefficientPacking{set: linearSet, inputs: widths[0], outputs: widths[1]}
		return &Shape{spec: spec, set: linearSet, level: replyLevel, packing: packing}, nil
	}

	periods := []int{ceilPowerOfTwo((widths[0] + 1) / 2)}
	for _, width := range widths[1:] {
		periods = append(periods, ceilPowerOfTwo(width))
	}
	layers := geometries(periods, spec.Hidden)
	width := slices.Max(periods)
	set, err := chooseSet(layers[0].level, width)
	if err != nil {
		return nil, err
	}
	set.once.Do(set.build)

	s := &Shape{spec: spec, set: set, level: layers[0].level, layers: layers}
	s.packing = slotPacking{
		set:          set,
		stride:       set.n() / 2 / width,
		inputPeriod:  periods[0],
		outputPeriod: periods[len(periods)-1],
		outputs:      len(spec.Scores),
	}
	if memory := s.keyMemory(); memory > keyupload.MaxMemory {
		return nil, fmt.Errorf("one client's keys for the model take %d MiB, and the limit is %d MiB",
			memory>>20, keyupload.MaxMemory>>20)
	}
	return s, nil
}

// A geometry is the public form of one layer.
type geometry struct {
	in, out int // the periods of its inputs and results, which are powers of two
	level   int // of its matrix
	depth   int // the levels of its polynomial; zero in the last layer
}

func geometries(periods []int, hidden []model.Shape) []geometry {
	layers := make([]geometry, len(hidden)+1)
	level := 0
	for i := range slices.Backward(layers) {
		layers[i] = geometry{in: periods[i], out: periods[i+1]}
		if i < len(hidden) {
			layers[i].depth = bits.Len(uint(hidden[i].Degree))
		}
		level += 1 + layers[i].depth
		layers[i].level = level
	}
	return layers
}

func (g geometry) last() bool     { return g.level == replyLevel }
func (g geometry) diagonals() int { return min(g.in, g.out) }

// babySteps times giantSteps is the number of diagonals.
func (g geometry) babySteps() int {
	return min(1<<(bits.Len(uint(g.diagonals()))/2), maxBabySteps)
}

func (g geometry) giantSteps() int { return g.diagonals() / g.babySteps() }

// folds returns the rotations that add up the partial sums of a matrix with more inputs
// than results. The last layer needs none: see [slotPacking.positions].
func (g geometry) folds() (steps []int) {
	for step := g.out; step < g.in && !g.last(); step *= 2 {
		steps = append(steps, step)
	}
	return steps
}

// rotations returns the steps by which the layer turns a row's values.
func (g geometry) rotations() []int {
	steps := g.folds()
	if g.babySteps() > 1 {
		steps = append(steps, 1)
	}
	if g.giantSteps() > 1 {
		steps = append(steps, g.babySteps())
	}
	return steps
}

// Codec returns the codec of the shape's parameter set.
func (s *Shape) Codec() *lattigocodec.Codec { return s.set.codec }

// Keys returns the evaluation keys, each at the highest level that uses it. A linear model has none.
func (s *Shape) Keys() []lattigocodec.KeySpec {
	if len(s.layers) == 0 {
		return nil
	}
	levels := map[uint64]int{s.set.params.GaloisElementForComplexConjugation(): s.level}
	for _, g := range s.layers {
		for _, step := range g.rotations() {
			element := s.set.params.GaloisElement(step * s.packing.capacity())
			levels[element] = max(levels[element], g.level)
		}
	}

	keys := []lattigocodec.KeySpec{s.set.codec.RelinearizationKey(s.level - 1)}
	for _, element := range slices.Sorted(maps.Keys(levels)) {
		keys = append(keys, s.set.codec.GaloisKey(element, levels[element]))
	}
	return keys
}

// Parameters names the parameter set.
func (s *Shape) Parameters() string { return s.set.name() }

func (s *Shape) keyMemory() (bytes int64) {
	for _, key := range s.Keys() {
		bytes += s.set.codec.KeyMemory(key)
	}
	return bytes
}

// MaxRows is the most rows that one exchange takes.
func (s *Shape) MaxRows() int { return exchangeTraffic / s.batchTraffic() * s.packing.capacity() }

// Pad returns the number of rows that a client declares: a power of two while they fit
// in one batch, and otherwise whole batches.
func (s *Shape) Pad(rows int) int {
	capacity := s.packing.capacity()
	if rows <= capacity {
		return min(ceilPowerOfTwo(rows), capacity)
	}
	return (rows + capacity - 1) / capacity * capacity
}

// NextCall returns the rows of each batch in the next call, when that many rows remain.
func (s *Shape) NextCall(remaining int) (batches []int) {
	for remaining > 0 && len(batches) < s.batchesPerCall() {
		rows := min(remaining, s.packing.capacity())
		batches = append(batches, rows)
		remaining -= rows
	}
	return batches
}

func (s *Shape) batchesPerCall() int {
	batches := callTraffic / s.batchTraffic()
	for _, g := range s.layers {
		batches = min(batches, callDiagonals/g.diagonals())
	}
	return max(batches, 1)
}

// BatchSize returns the bytes of an encrypted batch.
func (s *Shape) BatchSize() int { return s.set.codec.FreshSize(s.level) }

// replySize returns the bytes that answer a batch of that many rows.
func (s *Shape) replySize(rows int) int {
	body := lattice.PackedSize(len(s.packing.positions(rows)), s.set.rings[0].Bits())
	return s.packing.results() * (s.set.rings[0].EncodedSize() + body)
}

func (s *Shape) batchTraffic() int { return s.BatchSize() + s.replySize(s.packing.capacity()) }

func ceilPowerOfTwo(n int) int { return 1 << bits.Len(uint(max(n, 1)-1)) }
