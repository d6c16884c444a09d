package access

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/argos/argos/internal/trusted/wire"
)

const (
	day = 24 * time.Hour
	// maxAccounts bounds a day's table. A client has an account for each shard of each set.
	maxAccounts = 16 * maxClients
)

// A Charge is the items of one query to one shard of a private set. Each shard has
// an OPRF key of its own, and sees every item. A model's items are rows.
type Charge struct {
	Dataset string
	Shard   uint32
	Client  string
	Items   int64
	Rows    bool // whether the dataset is a model
}

// DatasetAccount names the count of all clients' items. It is how [Charge.ClientAccount] starts.
func (c Charge) DatasetAccount() string { return fmt.Sprintf("%s/%d", c.Dataset, c.Shard) }

// ClientAccount names the count of the client's items.
func (c Charge) ClientAccount() string { return c.DatasetAccount() + "/" + c.Client }

// ItemLimits are the items that a private set, and the rows that a model, may be asked
// about in a day.
type ItemLimits struct {
	Client, ClientRows   int64
	Dataset, DatasetRows int64 // by all clients together, or 0 for no limit
}

// For returns the two limits that apply to a charge.
func (l ItemLimits) For(c Charge) (client, dataset int64) {
	if c.Rows {
		return l.ClientRows, l.DatasetRows
	}
	return l.Client, l.Dataset
}

// CheckClient refuses a charge on top of what the client has used, at the time now.
func (l ItemLimits) CheckClient(c Charge, used int64, now time.Time) error {
	limit, _ := l.For(c)
	return c.check("this client's", used, limit, now)
}

// CheckDataset is [ItemLimits.CheckClient] for what all clients have used.
func (l ItemLimits) CheckDataset(c Charge, used int64, now time.Time) error {
	_, limit := l.For(c)
	if limit == 0 {
		return nil
	}
	return c.check("the whole dataset's", used, limit, now)
}

// usage is a day's items, by account.
type usage map[string]int64

// add counts items against a client's account, and against its dataset's.
func (u usage) add(clientAccount string, items int64) {
	u[clientAccount] += items
	if parts := strings.SplitN(clientAccount, "/", 3); len(parts) == 3 {
		u[parts[0]+"/"+parts[1]] += items
	}
}

// A Quota limits the PSI items that each client, and all together, may ask about in a
// UTC day, since unlimited OPRF calls would let them enumerate the set. It limits the
// rows that they send to a model in the same way.
//
// Charges are appended to a file named for the day, as lines `ITEMS "ACCOUNT"`,
// so a restart refunds nothing. A refund has negative items. A power cut can lose
// the last few seconds' lines.
type Quota struct {
	dir    string
	limits ItemLimits
	now    func() time.Time

	mu    sync.Mutex
	today time.Time
	used  usage
	log   *os.File
}

// NewQuota returns a quota that is kept in the state folder.
func NewQuota(stateDir string, limits ItemLimits) *Quota {
	return &Quota{dir: filepath.Join(stateDir, "quota.v1"), limits: limits, now: time.Now}
}

func (c Charge) check(whose string, used, limit int64, now time.Time) error {
	if used+c.Items <= limit {
		return nil
	}
	unit, rationed := "items", "PSI items"
	if c.Rows {
		unit, rationed = "rows", "rows"
	}
	refusal := wire.Refuse(wire.QuotaExceeded,
		"this query counts as %d %s, and %d are left of %s quota of %d %s a day; it starts again at midnight UTC",
		c.Items, unit, max(limit-used, 0), whose, limit, rationed)
	refusal.RetryAfter = now.Truncate(day).Add(day).Sub(now)
	return refusal
}

// Charge counts the items, or refuses them all. Call refund only if the client
// got nothing for them.
func (q *Quota) Charge(_ context.Context, c Charge) (refund func(), err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	now := q.now().UTC()
	if today := now.Truncate(day); today.After(q.today) {
		if err := q.open(today); err != nil {
			return nil, wire.Refuse(wire.Busy, "the quota cannot be read: %v", err)
		}
	}

	if err := q.check(c, now); err != nil {
		return nil, err
	}
	if err := q.record(c.ClientAccount(), c.Items); err != nil {
		return nil, wire.Refuse(wire.Busy, "the quota cannot be recorded: %v", err)
	}
	q.used.add(c.ClientAccount(), c.Items)
	charged := q.today
	return func() { q.refund(c, charged) }, nil
}

func (q *Quota) check(c Charge, now time.Time) error {
	used, known := q.used[c.ClientAccount()]
	if err := q.limits.CheckClient(c, used, now); err != nil {
		return err
	}
	if err := q.limits.CheckDataset(c, q.used[c.DatasetAccount()], now); err != nil {
		return err
	}
	if !known && len(q.used) >= maxAccounts {
		return wire.Refuse(wire.Busy, "the server has met too many clients today")
	}
	return nil
}

func (q *Quota) refund(c Charge, charged time.Time) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !charged.Equal(q.today) {
		return
	}
	_ = q.record(c.ClientAccount(), -c.Items) // at worst a restart brings the charge back
	q.used.add(c.ClientAccount(), -c.Items)
}

// record writes the newline first, to end a line that a full disk left unfinished.
func (q *Quota) record(account string, items int64) error {
	_, err := fmt.Fprintf(q.log, "\n%d %q", items, account)
	return err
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
func readCharges(r io.Reader) (usage, error) {
	used := usage{}
	lines := bufio.NewScanner(r)
	for lines.Scan() {
		var items int64
		var account string
		if _, err := fmt.Sscanf(lines.Text(), "%d %q", &items, &account); err == nil {
			used.add(account, items)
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
