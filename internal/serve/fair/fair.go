// Package fair hands out a machine's cores in turn: across services first, and
// then across the clients of each, so that a flood from one starves no other.
package fair

import (
	"container/list"
	"context"
	"sync"
)

// A Scheduler shares out a fixed capacity. It is safe for concurrent use.
type Scheduler struct {
	mu       sync.Mutex
	free     int
	waiting  int
	services rota[rota[list.List]] // of *waiter
}

type waiter struct {
	weight  int
	granted chan struct{}
}

// New returns a scheduler that runs work of the given total weight at once.
func New(capacity int) *Scheduler { return &Scheduler{free: capacity} }

// Waiting returns the number of callers in line.
func (s *Scheduler) Waiting() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.waiting
}

// Acquire waits for the client's turn. The caller calls release, once, when its
// work has stopped. The weight is at most the capacity.
func (s *Scheduler) Acquire(ctx context.Context, service, client string, weight int) (release func(), err error) {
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
func (s *Scheduler) grant() {
	for s.waiting > 0 {
		service, clients := s.services.first()
		client, line := clients.first()
		w := line.Front().Value.(*waiter)
		if w.weight > s.free {
			return
		}
		s.free -= w.weight
		close(w.granted)
		s.services.rotate()
		clients.rotate()
		s.remove(service, client, line.Front())
	}
}

func (s *Scheduler) remove(service, client string, place *list.Element) {
	clients := s.services.join(service)
	line := clients.join(client)
	line.Remove(place)
	s.waiting--
	if line.Len() == 0 {
		clients.leave(client)
	}
	if clients.order.Len() == 0 {
		s.services.leave(service)
	}
}

// A rota is a set of named members that take turns.
type rota[T any] struct {
	order  list.List // of *member[T]
	places map[string]*list.Element
}

type member[T any] struct {
	name  string
	value T
}

// join returns the named member, which starts at the back if it is new.
func (r *rota[T]) join(name string) *T {
	if r.places == nil {
		r.places = map[string]*list.Element{}
	}
	if r.places[name] == nil {
		r.places[name] = r.order.PushBack(&member[T]{name: name})
	}
	return &r.places[name].Value.(*member[T]).value
}

func (r *rota[T]) leave(name string) {
	r.order.Remove(r.places[name])
	delete(r.places, name)
}

func (r *rota[T]) first() (string, *T) {
	m := r.order.Front().Value.(*member[T])
	return m.name, &m.value
}

func (r *rota[T]) rotate() { r.order.MoveToBack(r.order.Front()) }
