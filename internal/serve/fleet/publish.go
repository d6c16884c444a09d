package fleet

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/internal/web/httpwire"
)

const (
	maxUploads = 4
	// Once every shard is loaded somewhere, other replicas get as long again, or at least this.
	stragglerTimeout = time.Minute
)

// Publish rolls a new version through the fleet, in four steps:
//
//  1. The gateway checks the body, and stores it in JetStream as a blob for each shard.
//  2. Every worker loads its shard beside the present version, and serves both.
//  3. Once each shard is loaded somewhere, the gateway replaces the catalog's entry.
//  4. Workers see that, and let the old version go.
//
// Until step 3 no client is offered the new version, and after it none is offered
// the old. If the gateway fails or dies before it, the workers drop the new one.
func (g *gateway) Publish(ctx context.Context, p httpwire.Publish, body io.Reader) error {
	if err := g.uploads.Take("", 1); err != nil {
		return err
	}
	defer g.uploads.Add("", -1)

	err := g.change(ctx, p.Name, func(c *change, e entry) (entry, error) {
		return g.preparePublish(ctx, c, e, p, body)
	})
	if err != nil {
		g.conn.log.Warn("a publish failed", "dataset", p.Name, "error", err)
		return err
	}
	g.conn.log.Info("published", "dataset", p.Name, "mode", p.Mode, "commitment", p.Commitment)
	g.routines.Go(func() { g.compact(p.Name) })
	return nil
}

// preparePublish makes the first two steps, and returns the entry for the third.
func (g *gateway) preparePublish(
	ctx context.Context, c *change, e entry, p httpwire.Publish, body io.Reader,
) (entry, error) {
	e, err := c.sign(ctx, e, p)
	if err != nil {
		return entry{}, err
	}
	if err := checkPublish(p, e); err != nil {
		return entry{}, err
	}
	if p.Mode == httpwire.ModeRenew {
		return e, nil
	}

	e.Shards = cmp.Or(p.Shards, e.Shards, 1)
	if err := g.checkCoverage(p.Name, e.Shards); err != nil {
		return entry{}, err
	}
	e, err = c.store(ctx, e, p, body)
	if err != nil {
		return entry{}, err
	}
	if err := g.stage(ctx, p.Name, e); err != nil {
		return entry{}, err
	}
	return e, nil
}

// Unpublish keeps the chain of notes, so that version numbers go on from there.
func (g *gateway) Unpublish(ctx context.Context, name string) error {
	return g.change(ctx, name, func(_ *change, e entry) (entry, error) {
		if !e.served() {
			return e, wire.Refuse(wire.Conflict,
				"%s has no published version; a worker's own file is removed from its configuration", name)
		}
		return entry{Change: e.Change, Chain: e.Chain}, nil
	})
}

// change prepares a dataset's next entry, and commits it unless another came first.
func (g *gateway) change(ctx context.Context, name string, prepare func(*change, entry) (entry, error)) error {
	published, err := g.conn.readCatalog(ctx)
	if err != nil {
		return err
	}
	before := published[name]

	c, err := g.conn.begin()
	if err != nil {
		return err
	}
	defer func() {
		c.end()
		g.settle(name)
		g.routines.Go(func() { g.conn.collect(g.ctx, slices.Concat(before.stored(), c.stored)) })
	}()

	next := before
	next.Change = c.id
	next, err = prepare(c, next)
	if err != nil {
		return err
	}
	// Not ctx: a client that hangs up now must not leave the outcome open.
	return c.commit(g.ctx, name, before, next)
}

func checkPublish(p httpwire.Publish, e entry) error {
	switch {
	case p.Shards > dataset.MaxShards:
		return wire.Refuse(wire.Invalid, "a dataset has at most %d shards", dataset.MaxShards)
	case p.Mode == httpwire.ModeFull:
		return nil
	case !e.served():
		return wire.Refuse(wire.Conflict, "the fleet has no published version of %s: publish the whole dataset", p.Name)
	case p.Shards != 0 && p.Shards != e.Shards:
		return wire.Refuse(wire.Conflict,
			"%s has %d shards: publish the whole dataset to change that", p.Name, e.Shards)
	case p.Mode == httpwire.ModeDelta && p.Base != e.commitment():
		return wire.Refuse(wire.Conflict, "the delta applies to %s, and the fleet has %s", p.Base, e.commitment())
	case p.Mode == httpwire.ModeRenew && p.Commitment != e.commitment():
		return wire.Refuse(wire.Conflict,
			"the fleet's version has the commitment %s, not %s", e.commitment(), p.Commitment)
	}
	return nil
}

// checkCoverage spares an upload that no worker would serve.
func (g *gateway) checkCoverage(name string, shards uint32) error {
	up, _ := g.roster.list()
	if len(up) == 0 {
		return errNoWorkers
	}
	for shard := range shards {
		if !slices.ContainsFunc(up, func(m member) bool { return *m.Status.Shard%shards == shard }) {
			return wire.Refuse(wire.Busy, "no worker would hold shard %d of the %d of %s: "+
				"start one with --shard %d, or publish with fewer --shards", shard, shards, name, shard)
		}
	}
	return nil
}

// stage has every worker load its shard. A worker that fails does not hold the
// fleet back if a replica of its shard succeeds: it catches up when it can.
func (g *gateway) stage(ctx context.Context, name string, next entry) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	began := time.Now()

	type outcome struct {
		worker string
		shard  uint32
		err    error
	}
	outcomes := make(chan outcome)
	up, _ := g.roster.list()
	for _, m := range up {
		go func() {
			_, err := g.askWorker(ctx, m.Status.ID, request{Op: opStage, Dataset: name, Next: next}, nil)
			outcomes <- outcome{worker: m.Status.ID, shard: *m.Status.Shard % next.Shards, err: err}
		}()
	}

	loaded := map[uint32]bool{}
	failed := map[uint32]error{}
	for range up {
		o := <-outcomes
		if o.err != nil {
			what := describeShard(name, o.shard, next.Shards)
			failed[o.shard] = fmt.Errorf("worker %s cannot load %s: %w", o.worker, what, o.err)
			g.conn.log.Warn("a worker is left out of an update", "error", failed[o.shard])
			continue
		}
		loaded[o.shard] = true
		if len(loaded) == int(next.Shards) {
			time.AfterFunc(max(time.Since(began), stragglerTimeout), cancel)
		}
	}

	for shard := range next.Shards {
		if loaded[shard] {
			continue
		}
		if err := failed[shard]; err != nil {
			return err
		}
		return wire.Refuse(wire.Busy, "no worker is left to hold %s", describeShard(name, shard, next.Shards))
	}
	return nil
}

// settle tells the workers to look at the catalog now, which they would soon anyway.
func (g *gateway) settle(name string) {
	ctx, cancel := context.WithTimeout(g.ctx, lookUpTimeout)
	defer cancel()
	up, _ := g.roster.list()
	var all sync.WaitGroup
	for _, m := range up {
		all.Go(func() {
			// The answer is the worker's presence, so that this gateway is not behind its own change.
			presence, err := g.askWorker(ctx, m.Status.ID, request{Op: opSettle, Dataset: name}, nil)
			if err == nil {
				g.roster.update(presence)
			}
		})
	}
	all.Wait()
}
