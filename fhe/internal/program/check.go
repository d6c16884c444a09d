package program

import (
	"errors"
	"fmt"
	"slices"

	"github.com/argos/argos/fhe/internal/scheme"
)

// Limits of a program. Work is counted in passes over one coefficient, and a core
// with vector kernels makes about three billion a second.
const (
	MaxSize    = 4 << 20 // encoded bytes
	MaxSteps   = 1 << 14 // in each list
	MaxInputs  = 1024
	MaxOutputs = 1024
	MaxColumns = 1024 // of one matrix
	MaxChunks  = 1 << 16

	MaxCallWork   = 1 << 36
	MaxWork       = 1 << 39
	MaxMemory     = 768 << 20 // of one job
	MaxState      = 256 << 20 // that an exchange keeps between calls; also of its keys
	MaxReply      = 60 << 20  // of one call
	MaxTotalReply = 2 << 30
	MaxUpload     = 32 << 30
)

// ErrLimit is wrapped by errors about a well-formed program that costs too much.
var ErrLimit = errors.New("the circuit is past a limit of the enclave")

// A Shape is the size of a ciphertext.
type Shape struct{ Parts, Primes int }

func (s Shape) limbs() int64 { return int64(s.Parts * s.Primes) }

// Cost is what a program takes. Sizes are in bytes.
type Cost struct {
	Shapes  []Shape // of each step's value
	LastUse []int   // the last step that reads each value; len(Steps) for an output
	Keys    []int   // the steps of the evaluation keys, in order

	Jobs       int   // one for each chunk in each lane
	JobInput   int64 // the ciphertexts that one job reads
	JobReply   int64 // and those that it returns
	FinalReply int64 // the sums, after the last job
	JobWork    int64
	JobMemory  int64
	Totals     int64 // memory of the running sums
	Encoded    int64 // memory of one block of the table, ready for use
}

// Upload returns the size of all ciphertexts that the client sends.
func (c *Cost) Upload() int64 { return int64(c.Jobs) * c.JobInput }

// Reply returns the size of all outputs.
func (c *Cost) Reply() int64 { return int64(c.Jobs)*c.JobReply + c.FinalReply }

// JobsPerCall returns how many jobs one call may complete.
func (c *Cost) JobsPerCall() int {
	return int(min(MaxCallWork/c.JobWork, (MaxReply-c.FinalReply)/max(c.JobReply, 1)))
}

// Check returns the cost of running p on that many chunks, unless p is ill formed or
// past a limit. Its time is linear in the size of p.
func (p *Program) Check(chunks int, table Table) (*Cost, error) {
	if err := p.checkCounts(chunks, table); err != nil {
		return nil, err
	}

	c := &checker{Program: p, cost: Cost{Jobs: chunks * p.Lanes, LastUse: make([]int, len(p.Steps))}}
	for i, s := range p.Plain {
		if !s.plainFits(i, table) {
			return nil, fmt.Errorf("table step %d of the program is ill formed", i)
		}
		c.work += int64(2 + len(s.Args))
	}
	for i, s := range p.Steps {
		shape, ok := c.step(i, s)
		if !ok {
			return nil, fmt.Errorf("step %d of the program is ill formed", i)
		}
		c.cost.Shapes = append(c.cost.Shapes, shape)
	}
	if err := c.outputs(table); err != nil {
		return nil, err
	}

	c.total(table)
	return &c.cost, c.checkLimits()
}

// checkCounts bounds the lengths of the program's lists, before any is walked.
func (p *Program) checkCounts(chunks int, table Table) error {
	maxLanes := len(scheme.PlainPrimes(p.PlainWidth))
	if p.PlainWidth == 0 && !table.Present() {
		maxLanes = 1 // CKKS, which reads no table
	}
	if p.Lanes < 1 || p.Lanes > maxLanes {
		return fmt.Errorf("no built-in parameter set has %d plaintext primes of %d bits", p.Lanes, p.PlainWidth)
	}
	if p.Inputs < 1 || chunks < 1 {
		return errors.New("the program has no input")
	}
	return within(
		limit{"steps", int64(max(len(p.Steps), len(p.Plain))), MaxSteps},
		limit{"inputs", int64(p.Inputs), MaxInputs},
		limit{"outputs", int64(len(p.Outputs)), MaxOutputs},
		limit{"chunks", int64(chunks), MaxChunks},
	)
}

type limit struct {
	what       string
	need, most int64
}

func within(limits ...limit) error {
	for _, l := range limits {
		if l.need > l.most {
			return fmt.Errorf("%w: it needs %d %s, and the limit is %d", ErrLimit, l.need, l.what, l.most)
		}
	}
	return nil
}

func allBelow(indexes []int, n int) bool {
	return !slices.ContainsFunc(indexes, func(i int) bool { return i >= n })
}

// plainFits reports whether s is well formed as step i of [Program.Plain].
func (s Step) plainFits(i int, table Table) bool {
	if !table.Present() || !allBelow(s.Args, i) || len(s.Columns) > 0 || s.Primes != 0 {
		return false
	}
	switch s.Op {
	case Load:
		return s.Index < table.Columns
	case Combine:
		return true
	case Multiply:
		return len(s.Args) == 2
	}
	return false
}

// A checker counts work and memory in limbs: polynomials modulo one prime.
type checker struct {
	*Program
	cost    Cost
	work    int64 // of one run through the steps
	encoded int64 // memory of the table's plaintexts
	scratch int64 // memory of rotations and of sums over the table
}

// bytes returns the memory of that many limbs.
func (c *checker) bytes(limbs int64) int64 { return limbs * 8 << c.Set.LogN }

// transform is the work of an NTT, with the passes that prepare its input.
const transform = 6

// switchKey counts key switches, and notes that the key of the step is needed.
func (c *checker) switchKey(step, primes int, times int64) {
	if !slices.Contains(c.cost.Keys, step) {
		c.cost.Keys = append(c.cost.Keys, step)
	}
	c.work += times * int64((primes+1)*(primes+3)*(transform+2))
}

// step counts the cost of step i. It returns the shape of its value, and whether the step
// is well formed.
func (c *checker) step(i int, s Step) (Shape, bool) {
	if !allBelow(s.Args, i) || !allBelow(s.Columns, len(c.Plain)) {
		return Shape{}, false
	}
	hasColumns := len(s.Columns) > 0
	takesColumns := s.Op == Matrix || s.Op == AddColumn
	if hasColumns != takesColumns {
		return Shape{}, false
	}

	c.cost.LastUse[i] = i
	var args []Shape
	for _, a := range s.Args {
		c.cost.LastUse[a] = i
		args = append(args, c.cost.Shapes[a])
		c.work += 2 * c.cost.Shapes[a].limbs()
	}

	switch {
	case s.Op == Load:
		c.work += int64(c.Primes) * 2 * transform
		return Shape{2, c.Primes}, s.Index < c.Inputs
	case s.Op == Combine:
		return c.combine(args, s.Primes)
	case s.Op == Multiply && len(args) == 2:
		return Shape{3, args[0].Primes}, args[0] == args[1] && args[0].Parts == 2
	case len(args) == 1:
		return c.unary(s, args[0])
	}
	return Shape{}, false
}

// combine is [checker.step] for a Combine, which may leave primes out but regains none.
func (c *checker) combine(args []Shape, primes int) (Shape, bool) {
	out := Shape{2, primes}
	for _, a := range args {
		if a.Primes < primes {
			return Shape{}, false
		}
		out.Parts = max(out.Parts, a.Parts)
	}
	c.work += out.limbs()
	return out, primes >= 1 && primes <= c.Primes
}

// unary is [checker.step] for a step of one operand.
func (c *checker) unary(s Step, a Shape) (Shape, bool) {
	switch s.Op {
	case Relinearize:
		c.switchKey(scheme.Relinearization, a.Primes, 1)
		return Shape{2, a.Primes}, a.Parts == 3
	case Rescale:
		c.work += a.limbs() * transform
		return Shape{2, a.Primes - 1}, a.Parts == 2 && a.Primes > 1
	case Matrix:
		c.matrix(len(s.Columns), a)
		return a, a.Parts == 2 && scheme.Period(len(s.Columns)) <= MaxColumns
	case AddColumn:
		c.matrix(len(s.Columns), a)
		return a, len(s.Columns) == 1
	}
	return Shape{}, false
}

// matrix counts the encoding of that many columns, and their product with a vector.
func (c *checker) matrix(columns int, vector Shape) {
	period := scheme.Period(columns)
	baby, _ := scheme.Steps(period)
	for _, step := range scheme.Rotations(columns) {
		c.switchKey(step, vector.Primes, int64(baby))
	}
	c.work += int64(period*(vector.Primes+2)) * 2 * transform
	c.encoded += int64(period * vector.Primes)
	c.scratch = max(c.scratch, int64(baby)*vector.limbs())
}

// outputs counts the work of bringing the outputs down to one prime, and the replies.
func (c *checker) outputs(table Table) error {
	cost := &c.cost
	for _, o := range c.Outputs {
		if o.Step >= len(c.Steps) {
			return errors.New("an output of the program names no step")
		}
		shape := cost.Shapes[o.Step]
		cost.LastUse[o.Step] = len(c.Steps)
		if shape.Parts == 3 {
			c.switchKey(scheme.Relinearization, shape.Primes, 1)
		}
		c.work += int64(shape.Primes*(shape.Primes+1)) * transform

		size := int64(c.Set.OutputSize(o.Sum))
		switch {
		case !o.Sum:
			cost.JobReply += size * int64(table.Blocks(c.Set))
		case table.Present():
			cost.JobReply += size
			c.scratch += shape.limbs()
		default:
			cost.FinalReply += size * int64(c.Lanes)
			cost.Totals += c.bytes(shape.limbs() * int64(c.Lanes))
		}
	}

	slices.Sort(cost.Keys)
	if len(cost.Keys) > 0 && !c.Set.Switches {
		return fmt.Errorf("the program needs evaluation keys, and parameter set %s has none", c.Set.Name())
	}
	return nil
}

// peakLimbs returns the most memory that the steps' values take at one time.
func (c *checker) peakLimbs() int64 {
	var live, peak int64
	freed := make([]int64, len(c.Steps)+1) // after each step
	for i, shape := range c.cost.Shapes {
		live += shape.limbs()
		freed[c.cost.LastUse[i]] += shape.limbs()
		peak = max(peak, live)
		live -= freed[i]
	}
	return peak
}

// total turns the counts of limbs into the cost of a job.
func (c *checker) total(table Table) {
	// Bringing an output down to one prime holds every stage at once.
	stages := (c.Primes + 10) * (c.Primes + 1)
	limbs := c.peakLimbs() + c.scratch + c.encoded + int64(len(c.Plain)+stages)

	cost := &c.cost
	cost.JobInput = int64(c.Inputs) * int64(c.Set.InputSize(c.Primes))
	cost.JobWork = (c.work + 1) * int64(table.Blocks(c.Set)) << c.Set.LogN
	cost.JobMemory = c.bytes(limbs) + cost.JobReply
	cost.Encoded = c.bytes(c.encoded)
}

// checkLimits bounds one job first, so that the products for all jobs cannot overflow.
func (c *checker) checkLimits() error {
	cost := &c.cost
	err := within(
		limit{"units of work for one chunk", cost.JobWork, MaxCallWork},
		limit{"bytes of memory", cost.JobMemory, MaxMemory},
		limit{"bytes for one chunk and the sums", cost.JobInput + cost.Totals, MaxState},
		limit{"bytes of keys", int64(len(cost.Keys)) * c.Set.KeyMemory(c.Primes), MaxState},
		limit{"bytes in one reply", cost.JobReply + cost.FinalReply, MaxReply},
	)
	if err != nil {
		return err
	}
	return within(
		limit{"units of work", int64(cost.Jobs) * cost.JobWork, MaxWork},
		limit{"bytes of ciphertexts", cost.Upload(), MaxUpload},
		limit{"bytes of results", cost.Reply(), MaxTotalReply},
	)
}
