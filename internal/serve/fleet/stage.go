package fleet

import (
	"context"
	"errors"
	"time"

	"github.com/argos/argos/internal/trusted/wire"
)

var errCalledOff = errors.New("the publish was called off")

// stage returns once the next version is loaded. The worker then serves it beside
// the present one until the catalog has it or its gateway has given it up.
func (f *follower) stage(ctx context.Context, next entry) error {
	w := f.worker
	if !next.served() {
		return wire.Refuse(wire.Invalid, "there is no version to load")
	}
	if err := f.awaitSlot(ctx); err != nil {
		return err
	}

	// The gateway's request can cancel the load, but not the wait that follows it.
	loading, cancel := context.WithCancel(w.ctx)
	detach := context.AfterFunc(ctx, cancel)
	loaded := make(chan error, 2) // only the first is read, and neither send may block
	confirm := func(statement []byte) error {
		detach()
		f.announceStaged(statement, next.Change)
		loaded <- nil
		return f.awaitCommit(next)
	}

	w.routines.Go(func() {
		defer f.releaseSlot()
		defer cancel()
		whole := len(next.Parts) == 1
		loaded <- f.load(loading, next, whole, confirm)
		f.announceStaged(nil, "")
	})
	return <-loaded
}

func (f *follower) announceStaged(statement []byte, change string) {
	f.report(func(p *progress) {
		p.staged = statement
		p.staging = change
	})
	f.worker.announce()
}

// awaitSlot does not wait for another publish, which may be waiting for this one elsewhere.
func (f *follower) awaitSlot(ctx context.Context) error {
	for {
		select {
		case f.slot <- struct{}{}:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(heartbeat):
			other := f.worker.progress()[f.name].staging
			if other != "" && f.worker.conn.alive(ctx, other) {
				return wire.Refuse(wire.Busy, "another publish of %s is under way", f.name)
			}
		}
	}
}

// awaitCommit returns nil once next is committed, and an error once it never will be.
// If that is a mistake, the worker loads it again when it sees it in the catalog.
func (f *follower) awaitCommit(next entry) error {
	w := f.worker
	missed := 0
	for {
		woken := false
		select {
		case <-f.wake:
			woken = true
		case <-time.After(heartbeat):
		case <-w.ctx.Done():
			return errCalledOff
		}

		// A change ends after its commit, so ask in this order.
		if w.conn.alive(w.ctx, next.Change) {
			missed = 0
		} else {
			missed++
		}
		published, err := w.conn.readCatalog(w.ctx)
		if err != nil {
			continue
		}

		e := published[f.name]
		if e.Lineage == next.Lineage && e.commitment() == next.commitment() {
			return nil
		}
		// A gateway wakes the workers after its change has ended, so one miss is then enough.
		if missed >= maxMissedHeartbeats || (woken && missed > 0) {
			return errCalledOff
		}
	}
}
