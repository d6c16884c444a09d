package plan

import (
	"fmt"
	"math"
	"math/big"
	"slices"

	"github.com/argos/argos/fhe/internal/compile"
	"github.com/argos/argos/fhe/internal/graph"
	"github.com/argos/argos/fhe/internal/program"
	"github.com/argos/argos/fhe/internal/scheme"
)

// fitExact takes the widest plaintext primes that the noise allows, and enough of them
// for their product to exceed the width of every output's range.
func (c *candidate) fitExact(outputs []compile.Output) error {
	widest := c.widestRange(outputs)
	for _, width := range slices.Backward(scheme.PlainWidths()) {
		primes := scheme.PlainPrimes(width)
		noise := c.outputNoise(primes[0]) // the largest prime makes the most
		if slices.ContainsFunc(noise, mayWrap) {
			continue
		}
		lanes, err := countLanes(primes, widest)
		if err != nil {
			return err
		}

		c.plainWidth = width
		c.lanes = lanes
		c.openings = make([]Opening, len(noise))
		for i, bound := range noise {
			c.openings[i].Noise = bound
		}
		return nil
	}
	return errNoise
}

// widestRange returns the largest Hi − Lo of an output. A sum counts its padding, so that
// the plan does not show the number of rows.
func (c *candidate) widestRange(outputs []compile.Output) *big.Int {
	widest := new(big.Int)
	for _, o := range outputs {
		width := new(big.Int).Set(o.Node.Range().Width().Num())
		if o.Sum {
			width.Mul(width, big.NewInt(int64(c.summands)*int64(c.slots)))
		}
		if width.Cmp(widest) > 0 {
			widest = width
		}
	}
	return widest
}

// mayWrap reports whether coefficients within a bound could fail to decrypt: whether it is
// NaN, or at least half the first prime.
func mayWrap(bound float64) bool { return !(bound < float64(scheme.Prime(0)/2)) }

// countLanes returns how many of the primes it takes for their product to exceed width.
func countLanes(primes []uint64, width *big.Int) (int, error) {
	product := big.NewInt(1)
	for i, t := range primes {
		product.Mul(product, new(big.Int).SetUint64(t))
		if product.Cmp(width) > 0 {
			return i + 1, nil
		}
	}
	return 0, fmt.Errorf("%w: they need %d bits to be exact, and at its depth there are %d; declare narrower ranges",
		ErrTooWide, width.BitLen(), product.BitLen()-1)
}

// outputNoise returns, for each output, a bound on the coefficients that the client will
// decrypt in BGV. Below half the first prime, the result is right. Only the last value
// has to be: what wraps around on the way is still right modulo the primes that remain.
func (c *candidate) outputNoise(t uint64) []float64 {
	n := scheme.Noise{N: float64(c.set.N()), T: float64(t)}
	bounds := make([]float64, len(c.steps))
	for i, s := range c.steps {
		bounds[i] = c.stepNoise(n, s, bounds)
	}

	var outputs []float64
	for _, o := range c.outputs {
		outputs = append(outputs, c.replyNoise(n, o, bounds[o.Step]))
	}
	return outputs
}

// stepNoise bounds a step's value in the canonical norm, given the bounds of earlier steps.
func (c *candidate) stepNoise(n scheme.Noise, s step, bounds []float64) float64 {
	primes := c.primes - s.depth // that remain after the step
	switch s.Op {
	case program.Load:
		return n.Fresh()
	case program.Combine:
		bound := n.T / 2 // the constant
		for k, arg := range s.Args {
			bound += c.weightBound(n.T, s, k) * bounds[arg]
		}
		return bound
	case program.Multiply:
		return bounds[s.Args[0]] * bounds[s.Args[1]]
	case program.Relinearize:
		return bounds[s.Args[0]] + n.Switch(primes)
	case program.Rescale:
		return bounds[s.Args[0]]/float64(scheme.Prime(primes)) + n.Round()
	case program.Matrix:
		return n.Matrix(bounds[s.Args[0]], len(s.Columns), primes)
	case program.AddColumn:
		return bounds[s.Args[0]] + n.Plain()
	}
	return math.Inf(1) // a step with no known bound fits no parameters
}

// weightBound bounds the magnitude of a Combine's k-th weight, centred modulo t. It is at
// most t/2. A small integer stays small only if no level's factor is folded into it.
func (c *candidate) weightBound(t float64, s step, k int) float64 {
	w := s.weights[k]
	sameFactor := c.steps[s.Args[k]].level == s.level || s.depth == 0
	if sameFactor && w.IsInt() && w.Num().IsInt64() {
		return min(t/2, math.Abs(float64(w.Num().Int64())))
	}
	return t / 2
}

// replyNoise follows the bound of an output's step through what the enclave does last:
// summing, relinearising, and dropping every prime but the first.
func (c *candidate) replyNoise(n scheme.Noise, o program.Output, bound float64) float64 {
	s := c.steps[o.Step]
	primes := c.primes - s.depth
	if o.Sum {
		bound *= float64(c.summands)
	}
	if s.parts == 3 {
		bound += n.Switch(primes)
	}
	for last := primes - 1; last > 0; last-- {
		bound /= float64(scheme.Prime(last))
		if last > 1 {
			bound += n.Round()
		} else {
			bound += n.LastRound(program.MaxTotalReply / float64(c.set.LimbSize()))
		}
	}
	return bound
}

// fillExact fills in the lane of t in a program, and in its outputs' corrections.
func (c *candidate) fillExact(p *Plan, t uint64) {
	f := newLevelFactors(graph.Modulo(t), c.primes)
	c.addLane(p.Program.Steps, f.constant)
	c.addPlainLane(p.Program.Plain, f.constant)

	// A correction undoes the level's factor, and the division by each prime that is dropped.
	for i, o := range c.outputs {
		at := c.steps[o.Step].level
		correction := f.lookup(f.inverses, at)
		for last := c.primes - at.depth - 1; last > 0; last-- {
			correction = f.mul(correction, scheme.Prime(last)%t)
		}
		p.Openings[i].Corrections = append(p.Openings[i].Corrections, correction)
	}
}

// levelFactors holds the factors S[d] of each [level] in BGV, as residues in [1, t).
type levelFactors struct {
	t        graph.Modulo
	settled  []uint64 // S[d]
	inverses []uint64 // 1/S[d]
}

func newLevelFactors(t graph.Modulo, primes int) levelFactors {
	f := levelFactors{t: t, settled: []uint64{1}, inverses: []uint64{1}}
	s := uint64(1)
	for last := primes - 1; last > 0; last-- {
		s = f.mul(f.mul(s, s), f.invert(scheme.Prime(last)))
		f.settled = append(f.settled, s)
		f.inverses = append(f.inverses, f.invert(s))
	}
	return f
}

// mul returns a·b in [0, t), for a and b in [0, t).
func (f levelFactors) mul(a, b uint64) uint64 { return f.t.MulAdd(a, b, 0) }

// invert returns 1/x in [1, t), for x below 2^63 and not a multiple of t.
func (f levelFactors) invert(x uint64) uint64 { return f.t.Of(big.NewRat(1, int64(x))) }

// lookup returns a level's factor from f.settled, or its inverse from f.inverses.
func (f levelFactors) lookup(byDepth []uint64, l level) uint64 {
	switch {
	case l == unscaled:
		return 1
	case l.raised:
		return f.mul(byDepth[l.depth], byDepth[l.depth])
	}
	return byDepth[l.depth]
}

// constant is the [converter] of BGV. Its results are centred, in (-t/2, t/2).
func (f levelFactors) constant(x *big.Rat, to, from level) scheme.Constant {
	ratio := f.mul(f.lookup(f.settled, to), f.lookup(f.inverses, from))
	residue := int64(f.mul(f.t.Of(x), ratio))
	if t := int64(f.t); residue > t/2 {
		residue -= t
	}
	return scheme.Constant{Mantissa: residue}
}
