package access

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/argos/argos/internal/trusted/wire"
)

const (
	day = 24 * time.Hour
	// maxAccounts bounds a day's table. A client has an account for each shard of each set.
	maxAccounts = 16 * maxClients
)

// A Quota limits the PSI items that each account may ask about in a UTC day,
// since unlimited OPRF calls would let a client enumerate the set.
//
// Charges are appended to a file named for the day, as lines `ITEMS "ACCOUNT"`,
// so a restart refunds nothing. A power cut can lose the last few seconds'.
type Quota struct {
	dir   string
	limit int64
	now   func() time.Time

	mu    sync.Mutex
	today time.Time
	used  map[string]int64
	log   *os.File
}

// NewQuota returns a quota of limit items a day, kept in the state folder.
func NewQuota(stateDir string, limit int64) *Quota {
	return &Quota{dir: filepath.Join(stateDir, "quota.v1"), limit: limit, now: time.Now}
}

// CheckQuota refuses a charge of items on top of used, at the time now.
func CheckQuota(used, items, limit int64, now time.Time) error {
	if used+items <= limit {
		return nil
	}
	refusal := wire.Refuse(wire.QuotaExceeded,
		"this query counts as %d items, and %d are left of this client's quota of %d PSI items a day; "+
			"it starts again at midnight UTC",
		items, max(limit-used, 0), limit)
	refusal.RetryAfter = now.Truncate(day).Add(day).Sub(now)
	return refusal
}

// Charge counts items against the account, for good, or refuses them all.
func (q *Quota) Charge(_ context.Context, account string, items int64) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	now := q.now().UTC()
	if today := now.Truncate(day); today.After(q.today) {
		if err := q.open(today); err != nil {
			return wire.Refuse(wire.Busy, "the quota cannot be read: %v", err)
		}
	}

	used, known := q.used[account]
	if err := CheckQuota(used, items, q.limit, now); err != nil {
		return err
	}
	if !known && len(q.used) >= maxAccounts {
		return wire.Refuse(wire.Busy, "the server has met too many PSI clients today")
	}

	// The newline comes first, to end a line that a full disk left unfinished.
	if _, err := fmt.Fprintf(q.log, "\n%d %q", items, account); err != nil {
		return wire.Refuse(wire.Busy, "the quota cannot be recorded: %v", err)
	}
	q.used[account] += items
	return nil
}

// open switches to a day's file, with the charges that it already has.
func (q *Quota) open(today time.Time) error {
	if err := os.MkdirAll(q.dir, 0o700); err != nil {
		return err
	}
	name := today.Format(time.DateOnly)
	log, err := os.OpenFile(filepath.Join(q.dir, name), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	used, err := readCharges(log)
	if err != nil {
		log.Close()
		return err
	}

	q.log.Close()
	q.log = log
	q.today = today
	q.used = used
	q.removeDaysBefore(name)
	return nil
}

// readCharges sums the charges by account. It passes over lines that were left unfinished.
func readCharges(r io.Reader) (map[string]int64, error) {
	used := map[string]int64{}
	lines := bufio.NewScanner(r)
	for lines.Scan() {
		var items int64
		var account string
		if _, err := fmt.Sscanf(lines.Text(), "%d %q", &items, &account); err == nil {
			used[account] += items
		}
	}
	return used, lines.Err()
}

// removeDaysBefore ignores failures, since the next day tries again.
func (q *Quota) removeDaysBefore(name string) {
	days, _ := os.ReadDir(q.dir)
	for _, e := range days {
		if e.Name() < name {
			_ = os.Remove(filepath.Join(q.dir, e.Name()))
		}
	}
}

// Close closes the day's file.
func (q *Quota) Close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.log.Close()
}
