package plan

import (
	"math"
	"math/big"

	"github.com/argos/argos/fhe/internal/finish"
	"github.com/argos/argos/fhe/internal/graph"
	"github.com/argos/argos/fhe/internal/program"
	"github.com/argos/argos/fhe/internal/scheme"
)

// floating bounds the relative error of one step's constants and scales, and of a
// Fourier transform, all of which are worked out in float64.
const floating = 0x1p-44

// scale returns the CKKS scale of a level.
func (c *candidate) scale(l level) float64 {
	if l == unscaled {
		return 1
	}
	s := float64(scheme.Scale)
	for d := range l.depth {
		s = s * s / float64(scheme.Prime(c.primes-1-d))
	}
	if l.raised {
		return s * s
	}
	return s
}

// maxMagnitude bounds an output, in units of its scale, which is just below the last prime.
// At 1/2 it would wrap around.
const maxMagnitude = 0.49

// fitApproximate bounds the error in every slot of each output, unless an output might not
// fit the last prime.
func (c *candidate) fitApproximate() error {
	n := scheme.Noise{N: float64(c.set.N()), T: 1}
	errs := make([]float64, len(c.steps))
	for i, s := range c.steps {
		errs[i] = c.stepError(n, s, errs) + s.size*floating
	}

	c.lanes = 1
	c.openings = make([]Opening, len(c.outputs))
	for i, o := range c.outputs {
		opening, magnitude := c.opening(n, o, graph.Float(c.factors[i]), errs)
		if !(magnitude < maxMagnitude) { // also true of NaN
			return errNoise
		}
		c.openings[i] = opening
	}
	return nil
}

// stepError bounds the absolute error in a slot of a step's value, given the errors of
// earlier steps. It leaves out the rounding of the step's own scale.
func (c *candidate) stepError(n scheme.Noise, s step, errs []float64) float64 {
	scale := c.scale(s.level)
	switch s.Op {
	case program.Load:
		return n.Fresh() / scale
	case program.Combine:
		// The constant and each weight are rounded to a float64, and then to an integer.
		e := math.Abs(graph.Float(s.constant))*floating + 1/scale
		for k, arg := range s.Args {
			weight := math.Abs(graph.Float(s.weights[k]))
			e += weight*errs[arg] + (1+weight)*floating*(c.steps[arg].size+errs[arg])
		}
		return e
	case program.Multiply:
		a, b := s.Args[0], s.Args[1]
		return finish.ProductError(c.steps[a].size, errs[a], c.steps[b].size, errs[b])
	case program.Relinearize:
		return errs[s.Args[0]] + n.Switch(c.primes-s.depth)/scale
	case program.Rescale:
		return errs[s.Args[0]] + n.Round()/scale
	}
	return math.Inf(1) // the other steps read a table, which CKKS never does
}

// opening says how to read an output that was shrunk by factor. It also bounds the
// magnitude of the decrypted slots, in units of their scale.
func (c *candidate) opening(n scheme.Noise, o program.Output, factor float64, errs []float64) (Opening, float64) {
	// The enclave relinearises the step's value with two primes, and drops the second.
	s := c.steps[o.Step]
	scale := c.scale(s.level) / float64(scheme.Prime(1))
	switching := n.Switch(2) / c.scale(s.level)
	ending := switching + n.Round()/scale + floating
	magnitude := s.size + errs[o.Step] + ending
	if !o.Sum {
		return Opening{Scale: scale * factor, Error: (errs[o.Step] + ending) / factor}, magnitude
	}

	// Where the mask is zero, only its own error lets anything through.
	product := c.steps[s.Args[0]]
	value, mask := product.Args[0], product.Args[1]
	leak := errs[mask]*(c.steps[value].size+errs[value]) + 8*floating
	// A sum is N/2 times one coefficient, which the last rounding changes far less than a slot.
	sumEnding := switching + n.LastRound(program.MaxOutputs)/scale + floating
	opening := Opening{
		Scale:   scale * factor,
		Error:   errs[value] * finish.Slack,
		Padding: (leak*float64(c.summands) + sumEnding) * n.N / 2 / factor,
	}
	return opening, magnitude * float64(c.summands)
}

// fillApproximate fills in a program's constants, and brings each mask to the scale of the
// depth where it is used.
func (c *candidate) fillApproximate(p *Plan) {
	c.addLane(p.Program.Steps, c.approximateConstant)
	for i, source := range p.Sources {
		p.Sources[i].Mask *= c.scale(level{depth: source.depth}) / scheme.Scale
	}
}

// approximateConstant is the [converter] of CKKS. Its mantissas are below 2^53 in magnitude.
func (c *candidate) approximateConstant(x *big.Rat, to, from level) scheme.Constant {
	value := graph.Float(x)
	if to != from {
		value *= c.scale(to) / c.scale(from)
	}
	fraction, exponent := math.Frexp(math.Round(value))
	if exponent <= 53 {
		return scheme.Constant{Mantissa: int64(math.Round(value))}
	}
	return scheme.Constant{Mantissa: int64(math.Ldexp(fraction, 53)), Shift: uint8(exponent - 53)}
}
