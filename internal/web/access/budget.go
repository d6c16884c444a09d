package access

import (
	"sync"

	"github.com/argos/argos/internal/trusted/wire"
)

// A Budget bounds something that clients hold for a while, such as bytes or
// requests in flight, for each client and for all together.
type Budget struct {
	what  string
	each  int64
	total int64

	mu   sync.Mutex
	sum  int64
	held map[string]int64
}

// NewBudget returns a budget of total, of which one client may hold each. The
// plural noun what names it in refusals.
func NewBudget(what string, each, total int64) *Budget {
	return &Budget{what: what, each: each, total: total, held: map[string]int64{}}
}

// Take holds n more for the client, or refuses.
func (b *Budget) Take(client string, n int64) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.held[client]+n > b.each:
		return wire.Refuse(wire.RateLimited, "this client is over its limit of %d %s", b.each, b.what)
	case b.sum+n > b.total:
		return wire.Refuse(wire.Busy, "the server is at its limit of %d %s", b.total, b.what)
	}
	b.add(client, n)
	return nil
}

// Add changes what the client holds without a check. A negative n gives back.
func (b *Budget) Add(client string, n int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.add(client, n)
}

func (b *Budget) add(client string, n int64) {
	b.sum += n
	b.held[client] += n
	if b.held[client] == 0 {
		delete(b.held, client)
	}
}

// Held returns what all clients hold together.
func (b *Budget) Held() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.sum
}
