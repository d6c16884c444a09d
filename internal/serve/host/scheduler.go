package host

import (
	"container/list"
	"context"
	"sync"
)

// A scheduler shares out a machine's cores by round robin: across services first,
// and then across the clients of each, so that a flood from one starves no other.
// It is safe for concurrent use.
type scheduler struct {
	mu       sync.Mutex
	free     int
	waiting  int
	services roundRobin[roundRobin[list.List]] // of *waiter
}

type waiter struct {
	weight  int
	granted chan struct{}
}

// newScheduler returns a scheduler that runs work of the given total weight at once.
func newScheduler(capacity int) *scheduler { return &scheduler{free: capacity} }

// queueLength returns the number of callers that wait.
func (s *scheduler) queueLength() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.waiting
}

// acquire waits until the work may run. The caller calls release, once, when its
// work has stopped. The weight is at most the capacity.
func (s *scheduler) acquire(ctx context.Context, service, client string, weight int) (release func(), err error) {
	w := &waiter{weight: weight, granted: make(chan struct{})}
	release = func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.free += weight
		s.grant()
	}

	s.mu.Lock()
	place := s.services.join(service).join(client).PushBack(w)
	s.waiting++
	s.grant()
	s.mu.Unlock()

	select {
	case <-w.granted:
		return release, nil
	case <-ctx.Done():
	}

	// The grant may have come just as ctx ended.
	s.mu.Lock()
	defer s.mu.Unlock()
	select {
	case <-w.granted:
		s.free += weight
	default:
		s.remove(service, client, place)
	}
	s.grant()
	return nil, context.Cause(ctx)
}

// grant never passes over a heavy waiter for a light one, which would starve it.
func (s *scheduler) grant() {
	for s.waiting > 0 {
		service, clients := s.services.first()
		client, queue := clients.first()
		w := queue.Front().Value.(*waiter)
		if w.weight > s.free {
			return
		}
		s.free -= w.weight
		close(w.granted)
		s.services.rotate()
		clients.rotate()
		s.remove(service, client, queue.Front())
	}
}

func (s *scheduler) remove(service, client string, place *list.Element) {
	clients := s.services.join(service)
	queue := clients.join(client)
	queue.Remove(place)
	s.waiting--
	if queue.Len() == 0 {
		clients.leave(client)
	}
	if clients.order.Len() == 0 {
		s.services.leave(service)
	}
}

// A roundRobin is a queue of named members, in which the one just served goes to the back.
type roundRobin[T any] struct {
	order  list.List // of *member[T]
	places map[string]*list.Element
}

type member[T any] struct {
	name  string
	value T
}

// join returns the named member, which starts at the back if it is new.
func (r *roundRobin[T]) join(name string) *T {
	if r.places == nil {
		r.places = map[string]*list.Element{}
	}
	if r.places[name] == nil {
		r.places[name] = r.order.PushBack(&member[T]{name: name})
	}
	return &r.places[name].Value.(*member[T]).value
}

func (r *roundRobin[T]) leave(name string) {
	r.order.Remove(r.places[name])
	delete(r.places, name)
}

func (r *roundRobin[T]) first() (string, *T) {
	m := r.order.Front().Value.(*member[T])
	return m.name, &m.value
}

func (r *roundRobin[T]) rotate() { r.order.MoveToBack(r.order.Front()) }
