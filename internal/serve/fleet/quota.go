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

// A quota is [access.Quota] for a fleet: one count of each account's items or rows in
// a UTC day, whichever gateway and replica they pass through.
type quota struct {
	stream *stream
	limits access.ItemLimits
	locks  [256]sync.Mutex // by the account's hash, so that this worker's own charges do not race
}

// charge refuses while JetStream is down: an uncounted query could enumerate the set.
// It also counts the dataset's items, but only while those have a limit.
func (q *quota) charge(ctx context.Context, c access.Charge) (refund func(), err error) {
	now := time.Now().UTC()
	refundClient, err := q.take(ctx, c.ClientAccount(), c, now, q.limits.CheckClient)
	if _, datasetLimit := q.limits.For(c); err != nil || datasetLimit == 0 {
		return refundClient, err
	}

	// The client's comes first, so that one who is over its own quota cannot touch the others'.
	refundDataset, err := q.take(ctx, c.DatasetAccount(), c, now, q.limits.CheckDataset)
	if err != nil {
		refundClient()
		return nil, err
	}
	return func() {
		refundDataset()
		refundClient()
	}, nil
}

// take counts a charge against one account, if check allows. A refund that fails leaves it counted.
func (q *quota) take(
	ctx context.Context, account string, c access.Charge, now time.Time,
	check func(c access.Charge, used int64, now time.Time) error,
) (refund func(), err error) {
	err = q.edit(ctx, account, now, func(used int64) (int64, error) { return used + c.Items, check(c, used, now) })
	if err != nil {
		return nil, wire.AsRefusal(err, wire.Busy)
	}
	return func() {
		giveBack := func(used int64) (int64, error) { return max(used-c.Items, 0), nil }
		_ = q.edit(context.WithoutCancel(ctx), account, now, giveBack)
	}, nil
}

func (q *quota) edit(ctx context.Context, account string, now time.Time, edit func(used int64) (int64, error)) error {
	hash := sha256.Sum256([]byte(account))
	lock := &q.locks[hash[0]]
	lock.Lock()
	defer lock.Unlock()
	return editDocument(ctx, q.stream, fmt.Sprintf("%s.%x", now.Format(time.DateOnly), hash), edit)
}
