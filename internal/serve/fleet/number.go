package fleet

import (
	"context"

	"github.com/argos/argos/internal/web/config"
)

const numbersKey = "workers"

// workerNumbers is the document of every worker's number, by the worker's ID.
type workerNumbers map[string]uint32

// takeNumber records a worker's number, which picks its shards. With
// [config.AnyShard] that is the one it had before or, if a running worker has
// taken that, the lowest that none has. So a replacement fills a gap by itself.
func (c *conn) takeNumber(ctx context.Context, id string, wanted int) (uint32, error) {
	var number uint32
	err := editDocument(ctx, c.catalog, numbersKey, func(numbers workerNumbers) (workerNumbers, error) {
		if numbers == nil {
			numbers = workerNumbers{}
		}
		number = c.chooseNumber(ctx, numbers, id, wanted)
		numbers[id] = number
		return numbers, nil
	})
	return number, err
}

func (c *conn) chooseNumber(ctx context.Context, numbers workerNumbers, id string, wanted int) uint32 {
	before, known := numbers[id]
	delete(numbers, id)
	if wanted != config.AnyShard {
		c.reclaimNumber(ctx, numbers, uint32(wanted)) // replicas may share it
		return uint32(wanted)
	}
	if known && c.reclaimNumber(ctx, numbers, before) {
		return before
	}

	var lowest uint32
	for !c.reclaimNumber(ctx, numbers, lowest) {
		lowest++
	}
	return lowest
}

// reclaimNumber forgets the workers that had n and are gone, and reports whether none is left.
func (c *conn) reclaimNumber(ctx context.Context, numbers workerNumbers, n uint32) (free bool) {
	free = true
	for id, number := range numbers {
		if number != n {
			continue
		}
		if c.alive(ctx, id) {
			free = false
		} else {
			delete(numbers, id)
		}
	}
	return free
}
