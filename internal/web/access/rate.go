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

// Origin names the client at a remote address and port.
func Origin(remote string) (client string, loopback bool) {
	addr := parseHop(remote)
	return clientAt(addr), addr.IsLoopback()
}

// clientAt counts an IPv6 /64 as one client, since one site has all of it.
func clientAt(addr netip.Addr) string {
	if addr.Is6() {
		return netip.PrefixFrom(addr, 64).Masked().String()
	}
	return addr.String()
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

	perSecond := float64(r.limit)
	secondsLeft := (1 - limiter.TokensAt(now)) / perSecond
	refusal := wire.Refuse(wire.RateLimited, "this client is over its limit of %g requests a second", perSecond)
	refusal.RetryAfter = time.Duration(secondsLeft * float64(time.Second))
	return refusal
}
