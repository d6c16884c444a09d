package server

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

// A budget shares out the memory that exchanges keep between calls. While there is enough,
// an exchange may pause for as long as the host lets it. When there is not, one that has
// stalled, or has more than an equal share, loses its memory and must start over. So other
// exchanges decide whether an exchange gets its outputs, but never what they are.
type budget struct {
	size int64
	now  func() time.Time

	mu     sync.Mutex
	used   int64
	leases map[*lease]bool // those that hold memory
}

func newBudget(size int64) *budget {
	return &budget{size: size, now: time.Now, leases: map[*lease]bool{}}
}

// A lease is one exchange's part of a budget, whose mutex guards it.
type lease struct {
	discard func() // drops what the exchange keeps; never called during one of its calls

	bytes        int64
	idleSince    time.Time // zero during a call
	longestPause time.Duration
	revoked      bool
}

func (l *lease) stalled(now time.Time) bool {
	return now.Sub(l.idleSince) >= min(minPatience+2*l.longestPause, maxPatience)
}

// resume starts a call, during which the lease cannot be revoked.
func (b *budget) resume(l *lease) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if l.revoked {
		return enclave.ErrBusy
	}
	if !l.idleSince.IsZero() {
		l.longestPause = max(l.longestPause, b.now().Sub(l.idleSince))
	}
	l.idleSince = time.Time{}
	return nil
}

// pause ends a call.
func (b *budget) pause(l *lease) {
	b.mu.Lock()
	defer b.mu.Unlock()
	l.idleSince = b.now()
}

// reserve raises a lease to that many bytes, for an exchange that will never need more than peak.
func (b *budget) reserve(l *lease, bytes, peak int64) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	extra := bytes - l.bytes
	if extra <= 0 {
		return nil
	}
	if shortage := b.used + extra - b.size; shortage > 0 {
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
func (b *budget) revocable(claimant *lease, peak int64) []*lease {
	holders := int64(len(b.leases))
	if !b.leases[claimant] {
		holders++
	}
	share := b.size / holders
	now := b.now()

	var stalled, large []*lease
	byIdleTime := func(x, y *lease) int { return x.idleSince.Compare(y.idleSince) }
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
func (b *budget) reclaim(shortage int64, leases []*lease) error {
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

func (b *budget) revoke(l *lease) {
	l.discard()
	l.revoked = true
	b.used -= l.bytes
	l.bytes = 0
	delete(b.leases, l)
}

// end returns a lease's memory once its exchange is over.
func (b *budget) end(l *lease) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.revoke(l)
}
