package scanserver

import (
	"context"
	"runtime"
	"slices"
	"sync"

	"github.com/argos/argos/pir/internal/request"
	"github.com/argos/argos/pir/internal/scan/scheme"
)

// A job is one query to one block.
type job struct {
	block *scheme.Block
	query *scheme.Query
	reply []byte

	ctx  context.Context
	done chan error
}

// A queue answers jobs in passes, one at a time and each on all cores. The oldest job chooses the
// block, and the jobs that wait for the same one share its read of memory. A lookup that arrives while
// another is under way therefore joins it at the next block.
type queue struct {
	mu      sync.Mutex
	waiting []job
	working bool
}

// run returns when every job is over, so that the caller's version outlives them. Jobs that have not
// begun when ctx ends are dropped.
func (q *queue) run(ctx context.Context, jobs []job) error {
	done := make(chan error, len(jobs))
	q.mu.Lock()
	for _, j := range jobs {
		j.ctx = ctx
		j.done = done
		q.waiting = append(q.waiting, j)
	}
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
	for {
		runtime.Gosched() // on one core, calls that have arrived need to run to join the queue
		jobs := q.take()
		if len(jobs) == 0 {
			return
		}
		pass(jobs)
	}
}

// take removes the jobs of the next pass, and ends those that were abandoned. If there are none, the
// work is over.
func (q *queue) take() (taken []job) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = slices.DeleteFunc(q.waiting, func(j job) bool {
		if len(taken) == request.MaxLookups || len(taken) > 0 && j.block != taken[0].block {
			return false
		}
		if err := j.ctx.Err(); err != nil {
			j.done <- err
			return true
		}
		taken = append(taken, j)
		return true
	})
	q.working = len(taken) > 0
	return taken
}

func pass(jobs []job) {
	replies := make([][]byte, len(jobs))
	queries := make([]*scheme.Query, len(jobs))
	for i, j := range jobs {
		replies[i] = j.reply
		queries[i] = j.query
	}
	jobs[0].block.Answer(replies, queries)
	for _, j := range jobs {
		j.done <- nil
	}
}
