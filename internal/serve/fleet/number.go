package fleet

import (
	"context"
	"maps"

	"github.com/argos/argos/internal/web/config"
)

const numbersKey = "workers"

// takeNumber records a worker's number, which picks its shards. With
// [config.AnyShard] that is the one it had before or, if a running worker has
// taken that, the lowest that none has. So a replacement fills a gap by itself.
func (c *conn) takeNumber(ctx context.Context, id string, wanted int) (number uint32, err error) {
	err = editDocument(ctx, c.catalog, numbersKey, func(numbers map[string]uint32) (map[string]uint32, error) {
		if numbers == nil {
			numbers = map[string]uint32{}
		}
		before, known := numbers[id]
		delete(numbers, id)
		// free forgets the workers that had n and are gone.
		free := func(n uint32) bool {
			held := false
			maps.DeleteFunc(numbers, func(other string, theirs uint32) bool {
				alive := theirs != n || c.alive(ctx, other)
				held = held || theirs == n && alive
				return !alive
			})
			return !held
		}
		switch {
		case wanted != config.AnyShard:
			number = uint32(wanted)
			free(number)
		case known && free(before):
			number = before
		default:
			for number = 0; !free(number); number++ {
			}
		}
		numbers[id] = number
		return numbers, nil
	})
	return number, err
}
