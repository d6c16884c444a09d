// Package budget shares out the memory that an enclave's exchanges keep between calls.
package budget

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/argos/argos/enclave"
)

// An exchange counts as stalled once it has been silent for minPatience plus twice its
// longest earlier pause, or for maxPatience. The first is shorter than a client's retries last.
const (
	minPatience = 2 * time.Second
	maxPatience = 30 * time.Second
)

// A Budget is the memory that exchanges may keep between calls. While there is enough,
// an exchange may pause for as long as the host lets it. When there is not, one that has
// stalled, or has more than an equal share, loses its memory and must start over. So other
// exchanges decide whether an exchange gets its outputs, but never what they are.
type Budget struct {
	Size int64
	Now  func() time.Time // tests move it

	mu     sync.Mutex
	used   int64
	leases map[*Lease]bool // those that hold memory
}

// New returns a budget of that many bytes.
func New(size int64) *Budget {
	return &Budget{Size: size, Now: time.Now, leases: map[*Lease]bool{}}
}

// A Lease is one exchange's part of a budget, whose mutex guards it.
type Lease struct {
	budget  *Budget
	discard func() // drops what the exchange keeps; never called during one of its calls

	bytes        int64
	idleSince    time.Time // zero during a call
	longestPause time.Duration
	revoked      bool
}

// Lease returns an empty lease. Discard must drop what its exchange keeps.
func (b *Budget) Lease(discard func()) *Lease { return &Lease{budget: b, discard: discard} }

// Used returns the bytes that all leases hold.
func (b *Budget) Used() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.used
}

func (l *Lease) stalled(now time.Time) bool {
	return now.Sub(l.idleSince) >= min(minPatience+2*l.longestPause, maxPatience)
}

// Resume starts a call, during which the lease cannot be revoked.
func (l *Lease) Resume() error {
	b := l.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if l.revoked {
		return enclave.ErrBusy
	}
	if !l.idleSince.IsZero() {
		l.longestPause = max(l.longestPause, b.Now().Sub(l.idleSince))
	}
	l.idleSince = time.Time{}
	return nil
}

// Pause ends a call.
func (l *Lease) Pause() {
	b := l.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	l.idleSince = b.Now()
}

// Reserve raises a lease to that many bytes, for an exchange that will never need more than peak.
func (l *Lease) Reserve(bytes, peak int64) error {
	b := l.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	extra := bytes - l.bytes
	if extra <= 0 {
		return nil
	}
	if shortage := b.used + extra - b.Size; shortage > 0 {
		if err := b.reclaim(shortage, b.revocable(l, peak)); err != nil {
			return err
		}
	}
	b.leases[l] = true
	b.used += extra
	l.bytes = bytes
	return nil
}

// revocable returns the leases that must give way to the claimant, longest idle first.
// Only an exchange that will stay within an equal share displaces one that has not stalled,
// or large ones would take turns at undoing each other's work.
func (b *Budget) revocable(claimant *Lease, peak int64) []*Lease {
	holders := int64(len(b.leases))
	if !b.leases[claimant] {
		holders++
	}
	share := b.Size / holders
	now := b.Now()

	var stalled, large []*Lease
	byIdleTime := func(x, y *Lease) int { return x.idleSince.Compare(y.idleSince) }
	for _, l := range slices.SortedFunc(maps.Keys(b.leases), byIdleTime) {
		switch {
		case l.idleSince.IsZero():
		case l.stalled(now):
			stalled = append(stalled, l)
		case peak <= share && l.bytes > share:
			large = append(large, l)
		}
	}
	return append(stalled, large...)
}

// reclaim revokes the first leases that together cover the shortage, or none if all do not.
func (b *Budget) reclaim(shortage int64, leases []*Lease) error {
	for i, l := range leases {
		shortage -= l.bytes
		if shortage > 0 {
			continue
		}
		for _, l := range leases[:i+1] {
			b.revoke(l)
		}
		return nil
	}
	return enclave.ErrBusy
}

func (b *Budget) revoke(l *Lease) {
	l.discard()
	l.revoked = true
	b.used -= l.bytes
	l.bytes = 0
	delete(b.leases, l)
}

// End returns a lease's memory once its exchange is over.
func (l *Lease) End() {
	b := l.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	b.revoke(l)
}
