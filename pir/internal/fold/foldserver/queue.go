package foldserver

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/argos/argos/enclave"
	"github.com/argos/argos/internal/base/parallel"
	"github.com/argos/argos/internal/lattice/offheap"
	"github.com/argos/argos/pir/internal/fold/layout"
	"github.com/argos/argos/pir/internal/fold/matrix"
	"github.com/argos/argos/pir/internal/fold/scheme"
)

// A job is one query to one table.
type job struct {
	table *matrix.Version
	keys  *scheme.Keys
	query *[scheme.QuerySize]byte
	reply []byte

	ctx  context.Context
	done chan error
}

// scratchIdle is how long scratch memory outlives the last query.
const scratchIdle = time.Minute

// A queue answers jobs in passes, one at a time and each on all cores. The oldest job chooses the
// table, and the jobs that wait for the same one share its read of memory.
type queue struct {
	mu      sync.Mutex
	waiting []*job
	working bool
	idle    *time.Timer

	scratch [layout.MaxLookups][]byte // the worker's while working is set
}

// run returns when every job is over, so that the caller's version outlives them. Jobs that have not
// begun when ctx ends are dropped.
func (q *queue) run(ctx context.Context, jobs []*job) error {
	done := make(chan error, len(jobs))
	for _, j := range jobs {
		j.ctx = ctx
		j.done = done
	}
	q.mu.Lock()
	q.waiting = append(q.waiting, jobs...)
	if !q.working {
		q.working = true
		go q.work()
	}
	q.mu.Unlock()

	var first error
	for range jobs {
		err := <-done
		if first == nil {
			first = err
		}
	}
	return first
}

func (q *queue) work() {
	for table := q.nextTable(); table != nil; table = q.nextTable() {
		q.pass(table)
	}
}

// nextTable returns the oldest job's table, or ends the work.
func (q *queue) nextTable() *matrix.Version {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) > 0 {
		return q.waiting[0].table
	}
	q.working = false
	if q.idle == nil {
		q.idle = time.AfterFunc(scratchIdle, q.releaseScratch)
	}
	q.idle.Reset(scratchIdle)
	return nil
}

func (q *queue) releaseScratch() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.working {
		return
	}
	for i, memory := range q.scratch {
		offheap.Free(memory)
		q.scratch[i] = nil
	}
}

// take removes up to limit jobs that can share a pass over table, and ends those that were abandoned.
func (q *queue) take(table *matrix.Version, limit int) (taken []*job) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = slices.DeleteFunc(q.waiting, func(j *job) bool {
		if err := j.ctx.Err(); err != nil {
			j.done <- err
			return true
		}
		if len(taken) == limit || !j.table.SharesMemory(table) {
			return false
		}
		taken = append(taken, j)
		return true
	})
	return taken
}

// reserve makes the first count scratch buffers at least size bytes long.
func (q *queue) reserve(count, size int) error {
	for i, memory := range q.scratch[:count] {
		if len(memory) >= size {
			continue
		}
		offheap.Free(memory)
		q.scratch[i] = nil
		larger, err := offheap.Alloc(size)
		if err != nil {
			return fmt.Errorf("%w: %w", enclave.ErrBusy, err)
		}
		q.scratch[i] = larger
	}
	return nil
}

// pass answers the jobs that wait for a table, with one scan for all of them.
func (q *queue) pass(table *matrix.Version) {
	var evaluations [layout.MaxLookups]*scheme.Evaluation
	jobs := q.expand(table, &evaluations)
	if len(jobs) == 0 {
		return
	}

	products := make([]matrix.Product, len(jobs))
	for i, j := range jobs {
		products[i] = matrix.Product{Version: j.table, Slots: evaluations[i].Slots}
	}
	matrix.Scan(products)

	parallel.For(len(jobs), func(i int) {
		evaluations[i].Fold(jobs[i].reply)
		jobs[i].done <- nil
	})
}

// expand takes jobs and expands their queries, for as long as more arrive and the pass has room.
func (q *queue) expand(table *matrix.Version, evaluations *[layout.MaxLookups]*scheme.Evaluation) []*job {
	shape := table.Shape()
	var jobs []*job
	for {
		more := q.take(table, len(evaluations)-len(jobs))
		if len(more) == 0 {
			break
		}
		first := len(jobs)
		if err := q.reserve(first+len(more), shape.ScratchSize()); err != nil {
			for _, j := range more {
				j.done <- err
			}
			break
		}
		jobs = append(jobs, more...)
		parallel.For(len(more), func(i int) {
			scratch := offheap.Words(q.scratch[first+i])
			evaluations[first+i] = scheme.Expand(shape, more[i].keys, more[i].query, scratch)
		})
		runtime.Gosched() // on one core, calls that have arrived need to run to join the queue
	}
	return jobs
}
