package fleet

import (
	"context"
	"crypto/sha256"
	"fmt"
	"sync"
	"time"

	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/internal/web/access"
)

const day = 24 * time.Hour

// A quota is [access.Quota] for a fleet: one count of each account's PSI items in
// a UTC day, whichever gateway and replica they pass through.
type quota struct {
	stream *stream
	limit  int64
	locks  [256]sync.Mutex // by the account's hash, so that this worker's own charges do not race
}

// charge refuses while JetStream is down: an uncounted query could enumerate the set.
func (q *quota) charge(ctx context.Context, account string, items int64) error {
	now := time.Now().UTC()
	hash := sha256.Sum256([]byte(account))
	lock := &q.locks[hash[0]]
	lock.Lock()
	defer lock.Unlock()

	key := fmt.Sprintf("%s.%x", now.Format(time.DateOnly), hash)
	err := editDocument(ctx, q.stream, key, func(used int64) (int64, error) {
		return used + items, access.CheckQuota(used, items, q.limit, now)
	})
	if err != nil {
		return wire.AsRefusal(err, wire.Busy)
	}
	return nil
}
