package inference

import (
	"fmt"
	"math"
	"math/bits"
	"slices"
	"sync"

	"github.com/tuneinsight/lattigo/v5/schemes/ckks"

	"github.com/argos/argos/fhe/internal/lattigocodec"
	"github.com/argos/argos/internal/lattice"
)

// A parameterSet is a ring and a chain of primes. A model uses as many primes as it has
// levels, and one more. Each prime is the largest unused one below a power of two.
type parameterSet struct {
	logN     int
	logScale int      // of a fresh ciphertext's values
	q        []uint64 // the first holds the reply, and each other is one level
	p        []uint64 // for switching keys

	once   sync.Once
	params ckks.Parameters
	codec  *lattigocodec.Codec
	rings  []*lattice.Ring // for q, and then p
	slots  *slotEncoder

	evaluatorsOnce sync.Once
	evaluators     sync.Pool
}

// linearSet serves linear models, which switch no keys.
var linearSet = &parameterSet{logN: 12, logScale: 58, q: []uint64{0x3ffffffffc001, 0x3fffffffcc001}}

// layeredSets serve the other models. Each takes the first that holds it.
var layeredSets = []*parameterSet{
	{
		logN: 14, logScale: 42,
		q: []uint64{
			0xfffffdf8001,
			0x3fffffa8001, 0x3ffffe80001, 0x3ffffe28001, 0x3ffffd38001, 0x3ffffd20001, 0x3ffffca0001,
			0x3ffffc30001, 0x3ffffbe0001,
		},
		p: []uint64{0x3ffffffdf0001},
	},
	{
		logN: 14, logScale: 39,
		q: []uint64{
			0x1ffffff0001,
			0x7ffffb0001, 0x7fffe60001, 0x7fffe40001, 0x7fffe10001, 0x7fffe00001, 0x7fffdb0001,
			0x7fffd80001, 0x7fffc68001, 0x7fffb40001,
		},
		p: []uint64{0x1ffffff18001},
	},
	{
		logN: 15, logScale: 41,
		q: []uint64{
			0x7ffffdb0001,
			0x1ffffff0001, 0x1fffffb0001, 0x1ffffed0001, 0x1ffffea0001, 0x1ffffe70001, 0x1ffffe30001,
			0x1ffffe10001, 0x1ffffd80001, 0x1ffffc30001, 0x1ffffbd0001, 0x1ffffb60001, 0x1ffff9b0001,
			0x1ffff960001, 0x1ffff950001, 0x1ffff770001, 0x1ffff6f0001, 0x1ffff680001,
		},
		p: []uint64{0x3ffffff70001, 0x3fffffe50001, 0x3fffffcc0001},
	},
	{
		logN: 15, logScale: 37,
		q: []uint64{
			0x7ffffb0001,
			0x1ffffe0001, 0x1ffffc0001, 0x1fffea0001, 0x1fffdd0001, 0x1fffb60001, 0x1fffaa0001,
			0x1fffa50001, 0x1fff8c0001, 0x1fff870001, 0x1fff6b0001, 0x1fff690001, 0x1fff650001,
			0x1fff510001, 0x1fff4d0001, 0x1fff3b0001, 0x1fff2d0001, 0x1fff270001, 0x1fff0c0001,
			0x1fff0b0001,
		},
		p: []uint64{0x1fffffcf0001, 0x1fffffc20001, 0x1fffffbf0001},
	},
}

// chooseSet returns the first set with that many levels and slots.
func chooseSet(levels, width int) (*parameterSet, error) {
	for _, set := range layeredSets {
		if levels <= set.levels() && width <= set.n()/2 {
			return set, nil
		}
	}
	largest := layeredSets[len(layeredSets)-1]
	if levels > largest.levels() {
		return nil, fmt.Errorf("the model takes %d multiplications in a row, and the limit without bootstrapping is %d",
			levels, largest.levels())
	}
	return nil, fmt.Errorf("a layer takes %d slots, and a ciphertext has %d", width, largest.n()/2)
}

func (s *parameterSet) name() string { return fmt.Sprintf("ckks-%d-%d", s.logN, s.logScale) }
func (s *parameterSet) n() int       { return 1 << s.logN }
func (s *parameterSet) levels() int  { return len(s.q) - 1 }

// scale multiplies the features, and the values of each hidden layer.
func (s *parameterSet) scale() float64 { return math.Ldexp(1, s.logScale) }

// outputScale multiplies the outputs. They lie in [-1, 1], and would wrap around at ±2.
func (s *parameterSet) outputScale() float64 { return math.Ldexp(1, bits.Len64(s.q[0])-2) }

// digits counts the parts into which switching a key splits a polynomial.
func (s *parameterSet) digits(level int) int { return level/len(s.p) + 1 }

func (s *parameterSet) literal() ckks.ParametersLiteral {
	return ckks.ParametersLiteral{LogN: s.logN, Q: s.q, P: s.p, LogDefaultScale: s.logScale}
}

// build makes the set's tables, and checks its security. Call it through once.
func (s *parameterSet) build() {
	s.params = must(ckks.NewParametersFromLiteral(s.literal()))
	s.codec = must(lattigocodec.New(s.params))
	s.rings = must(lattice.NewRings(s.n(), slices.Concat(s.q, s.p)...))
	s.slots = newSlotEncoder(s.n())
}

// must is for steps that only a mistake in this package can make fail.
func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
