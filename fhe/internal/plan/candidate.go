package plan

import (
	"fmt"
	"math/big"

	"github.com/argos/argos/fhe/internal/compile"
	"github.com/argos/argos/fhe/internal/program"
	"github.com/argos/argos/fhe/internal/scheme"
)

// A candidate is a schedule under one choice of parameters.
type candidate struct {
	*schedule
	set      *scheme.Set
	primes   int // of a fresh ciphertext
	slots    int
	chunks   int
	summands int // ciphertexts in a sum
	outputs  []program.Output
	factors  []*big.Rat // by which CKKS outputs were shrunk

	// These are set by fit.
	plainWidth int
	lanes      int
	cost       *program.Cost
	openings   []Opening
}

// newCandidate schedules a circuit, with the fewest primes that its depth allows.
func newCandidate(
	circuit *compile.Compiled, set *scheme.Set, rows int, table program.Table, small *big.Rat,
) *candidate {
	c := &candidate{
		schedule: newSchedule(circuit.Graph, table.Present(), small),
		set:      set,
		primes:   1,
		slots:    set.N(),
	}
	if c.g.Approximate {
		c.slots /= 2
	}
	if table.Present() {
		c.chunks = scheme.Period(rows) // queries are padded to a power of two
		c.summands = table.Blocks(set)
	} else {
		c.chunks = (rows + c.slots - 1) / c.slots
		c.summands = c.chunks
	}

	for _, o := range circuit.Outputs {
		c.outputs = append(c.outputs, program.Output{Step: c.scheduleOutput(o), Sum: o.Sum})
	}
	if len(c.sources) == 0 {
		c.load(Source{}) // jobs are counted by their inputs
	}
	return c
}

// scheduleOutput returns an output's step, and makes sure of the primes that it needs: one
// for each rescale, one to decrypt with and, in CKKS, one for a last rescale.
func (c *candidate) scheduleOutput(o compile.Output) int {
	if !c.g.Approximate {
		i := c.ciphertext(o.Node)
		c.primes = max(c.primes, c.steps[i].depth+1)
		return i
	}
	i, factor := c.shrink(o.Node, o.Sum, c.chunks)
	c.factors = append(c.factors, factor)
	c.primes = max(c.primes, c.steps[i].depth+2)
	return i
}

// fit chooses the plaintext moduli and works out the cost, or says why the candidate
// cannot hold the circuit.
func (c *candidate) fit(circuit *compile.Compiled, table program.Table) (err error) {
	if c.primes > c.set.MaxPrimes {
		return fmt.Errorf("it is too deep: it needs %d levels, and the largest set has %d", c.primes, c.set.MaxPrimes)
	}
	if c.g.Approximate {
		err = c.fitApproximate()
	} else {
		err = c.fitExact(circuit.Outputs)
	}
	if err != nil {
		return err
	}
	c.cost, err = c.program().Check(c.chunks, table)
	return err
}

// price weighs traffic against work. Keys count half, as they are often kept.
func (c *candidate) price() int64 {
	const workPerByte = 32
	keys := int64(len(c.cost.Keys) * c.set.KeySize(c.primes) / 2)
	traffic := c.cost.Upload() + c.cost.Reply() + keys
	return workPerByte*traffic + int64(c.cost.Jobs)*c.cost.JobWork
}

// program returns the program without its constants.
func (c *candidate) program() *program.Program {
	p := &program.Program{
		Set:        c.set,
		Primes:     c.primes,
		PlainWidth: c.plainWidth,
		Lanes:      c.lanes,
		Inputs:     len(c.sources),
		Outputs:    c.outputs,
	}
	for _, s := range c.plain {
		p.Plain = append(p.Plain, s.Step)
	}
	for _, s := range c.steps {
		switch {
		case s.last:
			s.Primes = 2
		case s.Op == program.Combine:
			s.Primes = c.primes - s.depth
		}
		p.Steps = append(p.Steps, s.Step)
	}
	return p
}

// plan fills in the constants of a candidate that fits, and encodes its program.
func (c *candidate) plan() (*Plan, error) {
	p := &Plan{
		Program:  c.program(),
		Cost:     c.cost,
		Chunks:   c.chunks,
		Slots:    c.slots,
		Depth:    c.multiplicativeDepth(),
		Sources:  c.sources,
		Openings: c.openings,
	}
	if c.g.Approximate {
		c.fillApproximate(p)
	} else {
		for _, t := range p.Program.Moduli() {
			c.fillExact(p, t)
		}
	}

	p.Encoded = p.Program.Marshal()
	if size := len(p.Encoded); size > program.MaxSize {
		return nil, fmt.Errorf("%w: its program has %d bytes, and the limit is %d", ErrNoFit, size, program.MaxSize)
	}
	return p, nil
}

// multiplicativeDepth returns the longest chain of products of ciphertexts.
func (c *candidate) multiplicativeDepth() int {
	deepest := 0
	depths := make([]int, len(c.steps))
	for i, s := range c.steps {
		for _, arg := range s.Args {
			depths[i] = max(depths[i], depths[arg])
		}
		if s.Op == program.Multiply {
			depths[i]++
		}
		deepest = max(deepest, depths[i])
	}
	return deepest
}

// A converter turns a number that takes a value from one level to another into a constant
// of the program.
type converter func(x *big.Rat, to, from level) scheme.Constant

// addLane gives each Combine of ciphertexts one more lane of weights, and its constant.
func (c *candidate) addLane(steps []program.Step, convert converter) {
	for i, s := range c.steps {
		if s.Op != program.Combine {
			continue
		}
		weights := make([]scheme.Constant, len(s.Args))
		for k, arg := range s.Args {
			weights[k] = convert(s.weights[k], s.level, c.steps[arg].level)
		}
		steps[i].Weights = append(steps[i].Weights, weights)
		steps[i].Constant = append(steps[i].Constant, convert(s.constant, s.level, unscaled))
	}
}

// addPlainLane is [candidate.addLane] for the steps on the table, whose operands carry no
// factor.
func (c *candidate) addPlainLane(steps []program.Step, convert converter) {
	for i, s := range c.plain {
		if s.Op != program.Combine {
			continue
		}
		weights := make([]scheme.Constant, len(s.Args))
		for k := range s.Args {
			weights[k] = convert(s.weights[k], s.factor, unscaled)
		}
		steps[i].Weights = append(steps[i].Weights, weights)
		steps[i].Constant = append(steps[i].Constant, convert(s.constant, s.factor, unscaled))
	}
}
