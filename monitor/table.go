package monitor

import (
	"sync"

	"github.com/argos/argos/internal/trusted/wire"
)

// A table maps the caller's handles to a bounded number of things.
type table[T any] struct {
	limit int
	mu    sync.Mutex
	items map[uint64]T
}

var errGone = wire.Refuse(wire.Gone, "the monitor no longer holds this enclave, version or exchange")

func (t *table[T]) put(handle uint64, item T) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, used := t.items[handle]; used {
		return wire.Refuse(wire.Invalid, "handle %d is in use", handle)
	}
	if len(t.items) >= t.limit {
		return wire.Refuse(wire.Busy, "the monitor is full")
	}

	if t.items == nil {
		t.items = map[uint64]T{}
	}
	t.items[handle] = item
	return nil
}

func (t *table[T]) get(handle uint64) (T, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	item, ok := t.items[handle]
	if !ok {
		return item, errGone
	}
	return item, nil
}

// take is get, and frees the handle.
func (t *table[T]) take(handle uint64) (T, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	item, ok := t.items[handle]
	if !ok {
		return item, errGone
	}
	delete(t.items, handle)
	return item, nil
}

func (t *table[T]) takeAll(match func(T) bool) []T {
	t.mu.Lock()
	defer t.mu.Unlock()
	var taken []T
	for handle, item := range t.items {
		if match(item) {
			taken = append(taken, item)
			delete(t.items, handle)
		}
	}
	return taken
}
