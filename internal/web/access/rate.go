package access

import (
	"net/netip"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/time/rate"

	"github.com/argos/argos/internal/trusted/wire"
)

// maxClients bounds the tables that are kept by client.
const maxClients = 1 << 16

// Origin names the client at a remote address and port. One site has a whole
// IPv6 /64, so that counts as one client.
func Origin(remote string) (client string, loopback bool) {
	addrPort, _ := netip.ParseAddrPort(remote)
	addr := addrPort.Addr().Unmap()
	if addr.Is6() {
		return netip.PrefixFrom(addr, 64).Masked().String(), addr.IsLoopback()
	}
	return addr.String(), addr.IsLoopback()
}

// Rates limits each client's requests.
type Rates struct {
	limit rate.Limit
	burst int

	mu      sync.Mutex
	clients *simplelru.LRU[string, *rate.Limiter]
}

// NewRates allows each client perSecond requests, and burst of them at once.
func NewRates(perSecond float64, burst int) *Rates {
	clients, _ := simplelru.NewLRU[string, *rate.Limiter](maxClients, nil) // fails only on a size below 1
	return &Rates{limit: rate.Limit(perSecond), burst: burst, clients: clients}
}

// Allow counts one request, or refuses it and says when to come back.
func (r *Rates) Allow(client string, now time.Time) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	limiter, ok := r.clients.Get(client)
	if !ok {
		limiter = rate.NewLimiter(r.limit, r.burst)
		r.clients.Add(client, limiter)
	}
	if limiter.AllowN(now, 1) {
		return nil
	}
	refusal := wire.Refuse(wire.RateLimited, "this client is over its limit of %g requests a second", float64(r.limit))
	refusal.RetryAfter = time.Duration((1 - limiter.TokensAt(now)) / float64(r.limit) * float64(time.Second))
	return refusal
}

// A Budget bounds something that clients hold for a while, such as bytes or
// requests in flight, for each client and for all together.
type Budget struct {
	what        string
	each, total int64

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
	if b.held[client] += n; b.held[client] == 0 {
		delete(b.held, client)
	}
}

// Held returns what all clients hold together.
func (b *Budget) Held() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.sum
}
