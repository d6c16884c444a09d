package server

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/argos/argos/fhe/internal/program"
	"github.com/argos/argos/fhe/internal/scheme"
	"github.com/argos/argos/transcript"
)

// A run is one program, working through its stream of ciphertexts.
type run struct {
	*program.Program
	version *version
	cost    *program.Cost
	digest  transcript.Digest // of the program
	keys    transcript.Digest
	memory  int64 // of the parsed program
	reserve func(bytes, peak int64) error

	done    int    // jobs
	pending []byte // the start of the next job
	totals  []sums // by lane
}

// start checks the request at the head of a message, and returns what follows it.
func (v *version) start(message []byte, reserve func(bytes, peak int64) error) (*run, []byte, error) {
	request, rest, err := program.ParseRequest(message)
	if err != nil {
		return nil, nil, err
	}
	p, err := program.Parse(request.Program)
	if err != nil {
		return nil, nil, err
	}
	cost, err := p.Check(request.Chunks, v.size)
	if err != nil {
		return nil, nil, err
	}

	r := &run{
		Program: p,
		version: v,
		cost:    cost,
		digest:  sha256.Sum256(request.Program),
		keys:    request.Keys,
		memory:  parsedSize * int64(len(request.Program)),
		reserve: reserve,
		totals:  make([]sums, p.Lanes),
	}
	return r, rest, nil
}

// parsedSize bounds the memory of a parsed program, for each byte of its encoding.
const parsedSize = 64

// feed runs the jobs that input completes, and returns their outputs in order.
func (r *run) feed(ctx context.Context, input []byte) ([]byte, error) {
	available := len(r.pending) + len(input)
	jobs, err := r.countJobs(available)
	if err != nil {
		return nil, err
	}
	// Keys are looked up for each call, so an idle exchange keeps none alive.
	keys, err := findKeys(r.keys, r.Program, r.cost.Keys)
	if err != nil {
		return nil, err
	}
	last := r.done+jobs == r.cost.Jobs
	if !last {
		peak := r.memory + r.cost.JobInput + r.cost.Totals
		if err := r.reserve(r.keptAfter(jobs, available), peak); err != nil {
			return nil, err
		}
	}

	reply, err := r.runJobs(ctx, jobs, keys, r.takeJobs(jobs, input))
	if err != nil {
		return nil, err
	}
	r.done += jobs
	if last {
		for lane := range r.totals {
			reply = r.totals[lane].drain(reply, r.Set, keys)
		}
	}
	return reply, nil
}

// countJobs returns how many jobs the available bytes complete, if one call may do so.
func (r *run) countJobs(available int) (int, error) {
	remaining := r.cost.Jobs - r.done
	if remaining == 0 || int64(available) > int64(remaining)*r.cost.JobInput {
		return 0, errors.New("bytes follow the last ciphertext of the request")
	}
	jobs := available / int(r.cost.JobInput)
	if limit := r.cost.JobsPerCall(); jobs > limit {
		return 0, fmt.Errorf("%w: one call completes %d jobs, and the limit is %d", program.ErrLimit, jobs, limit)
	}
	return jobs, nil
}

// keptAfter returns the memory that a call leaves in use: the program, the start of the
// next job and, once a job has run, the sums.
func (r *run) keptAfter(jobs, available int) int64 {
	kept := r.memory + int64(available)%r.cost.JobInput
	if r.done+jobs > 0 {
		kept += r.cost.Totals
	}
	return kept
}

// takeJobs joins input to the pending bytes, returns those of that many jobs, and leaves
// the rest pending.
func (r *run) takeJobs(jobs int, input []byte) []byte {
	if len(r.pending) > 0 {
		input = append(r.pending, input...)
	}
	if jobs == 0 {
		r.pending = input
		return nil
	}
	end := jobs * int(r.cost.JobInput)
	r.pending = slices.Clone(input[end:]) // a copy, so that the jobs' bytes can be freed
	return input[:end]
}

// runJobs runs the next jobs in parallel. Each writes to its own part of the reply.
func (r *run) runJobs(ctx context.Context, jobs int, keys scheme.Keys, input []byte) ([]byte, error) {
	inputSize, replySize := int(r.cost.JobInput), int(r.cost.JobReply)
	reply := make([]byte, jobs*replySize)
	err := inParallel(ctx, jobs, r.cost.JobMemory, func(ctx context.Context, k int) error {
		lane := (r.done + k) % r.Lanes
		start := k * replySize
		return r.job(ctx, lane, keys, input[k*inputSize:][:inputSize], reply[start:start:start+replySize])
	})
	if err != nil {
		return nil, err
	}
	return reply, nil
}

// inParallel runs jobs on all cores. Each waits until it has that much of jobMemory.
func inParallel(ctx context.Context, jobs int, memory int64, job func(ctx context.Context, k int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for k := range jobs {
		group.Go(func() (err error) {
			// The SDK recovers only on its own goroutine.
			defer func() {
				if p := recover(); p != nil {
					err = fmt.Errorf("the program failed: %v", p)
				}
			}()
			if err := jobMemory.Acquire(ctx, memory); err != nil {
				return err
			}
			defer jobMemory.Release(memory)
			return job(ctx, k)
		})
	}
	return group.Wait()
}

// job evaluates one chunk in one lane, and fills the capacity of reply.
func (r *run) job(ctx context.Context, lane int, keys scheme.Keys, input, reply []byte) error {
	m := machine{run: r, index: lane, lane: r.Set.Lane(r.Moduli()[lane]), keys: keys, input: input}
	table := r.version.size
	totals := &r.totals[lane]
	if table.Present() {
		totals = new(sums) // each query has its own, over the table's blocks
	}
	for block := range table.Blocks(r.Set) {
		values, err := m.evaluate(ctx, block)
		if err != nil {
			return err
		}
		for i, o := range r.Outputs {
			if o.Sum {
				totals.add(r.Program, i, values[o.Step])
			} else {
				reply = r.Set.AppendOutput(reply, values[o.Step], false, keys)
			}
		}
		for _, c := range values {
			r.Set.Release(c...)
		}
	}
	if table.Present() {
		totals.drain(reply, r.Set, keys)
	}
	return nil
}

// sums are the running totals of one lane. Modular addition commutes, so the order
// in which jobs finish leaves no trace.
type sums struct {
	mu     sync.Mutex
	totals []scheme.Ciphertext // by output
}

func (s *sums) add(p *program.Program, output int, c scheme.Ciphertext) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.totals == nil {
		s.totals = make([]scheme.Ciphertext, len(p.Outputs))
	}
	if s.totals[output] == nil {
		s.totals[output] = p.Set.Clone(c)
	} else {
		p.Set.AddTo(s.totals[output], c)
	}
}

// drain appends the totals to reply, and forgets them. No job may still add to them.
func (s *sums) drain(reply []byte, set *scheme.Set, keys scheme.Keys) []byte {
	for _, c := range s.totals {
		if c != nil {
			reply = set.AppendOutput(reply, c, true, keys)
			set.Release(c...)
		}
	}
	s.totals = nil
	return reply
}
