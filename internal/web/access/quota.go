package access

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/argos/argos/internal/trusted/wire"
)

const day = 24 * time.Hour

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
	refusal := wire.Refuse(wire.QuotaExceeded, "this query counts as %d items, and %d are left of this client's quota of %d PSI items a day; it starts again at midnight UTC", items, max(limit-used, 0), limit)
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
	if !known && len(q.used) >= 16*maxClients {
		return wire.Refuse(wire.Busy, "the server has met too many PSI clients today")
	}
	// The newline comes first, to end a line that a full disk left unfinished.
	if _, err := fmt.Fprintf(q.log, "\n%d %q", items, account); err != nil {
		return wire.Refuse(wire.Busy, "the quota cannot be recorded: %v", err)
	}
	q.used[account] += items
	return nil
}

func (q *Quota) open(today time.Time) error {
	if err := os.MkdirAll(q.dir, 0o700); err != nil {
		return err
	}
	name := today.Format(time.DateOnly)
	log, err := os.OpenFile(filepath.Join(q.dir, name), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	used, lines := map[string]int64{}, bufio.NewScanner(log)
	for lines.Scan() {
		var items int64
		var account string
		if _, err := fmt.Sscanf(lines.Text(), "%d %q", &items, &account); err == nil {
			used[account] += items
		}
	}
	if err := lines.Err(); err != nil {
		log.Close()
		return err
	}
	q.log.Close()
	q.today, q.used, q.log = today, used, log
	earlier, _ := os.ReadDir(q.dir)
	for _, e := range earlier {
		if e.Name() < name {
			_ = os.Remove(filepath.Join(q.dir, e.Name()))
		}
	}
	return nil
}

// Close closes the day's file.
func (q *Quota) Close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.log.Close()
}
