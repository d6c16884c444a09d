package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/publication"
	"github.com/argos/argos/internal/serve/store"
	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/internal/web/httpwire"
)

const (
	maxUploads = 4
	// Once every shard is loaded somewhere, other replicas get as long again, or at least this.
	stragglerPatience = time.Minute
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
	err := g.change(ctx, p.Name, func(c *change, next entry) (_ entry, err error) {
		if next, err = c.sign(ctx, next, p); err != nil {
			return next, err
		}
		if err := checkPublish(p, next); err != nil || p.Mode == httpwire.ModeRenew {
			return next, err
		}
		next.Shards = cmp.Or(p.Shards, next.Shards, 1)
		if err := g.checkCoverage(p.Name, next.Shards); err != nil {
			return next, err
		}
		if next, err = c.store(ctx, next, p, body); err != nil {
			return next, err
		}
		return next, g.stage(ctx, p.Name, next)
	})
	if err != nil {
		g.conn.log.Warn("a publish failed", "dataset", p.Name, "error", err)
		return err
	}
	g.conn.log.Info("published", "dataset", p.Name, "mode", p.Mode, "commitment", p.Commitment)
	g.routines.Go(func() { g.compact(p.Name) })
	return nil
}

// Unpublish keeps the chain of notes, so that version numbers go on from there.
func (g *gateway) Unpublish(ctx context.Context, name string) error {
	return g.change(ctx, name, func(_ *change, e entry) (entry, error) {
		if !e.served() {
			return e, wire.Refuse(wire.Conflict, "%s has no published version; a worker's own file is removed from its configuration", name)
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
	c, err := g.conn.begin()
	if err != nil {
		return err
	}
	before, next := published[name], published[name]
	next.Change = c.id
	if next, err = prepare(c, next); err == nil {
		// A client that hangs up now must not leave the outcome open.
		err = g.conn.editEntry(g.ctx, name, func(e entry) (entry, error) {
			switch {
			case e.Change == c.id:
				return e, nil
			case e.Change != before.Change:
				return e, wire.Refuse(wire.Conflict, "someone else changed %s meanwhile: publish it again", name)
			case next.served() && next.Lineage == e.Lineage:
				// The parts may have been merged meanwhile.
				next := next
				next.Parts = slices.Concat(e.Parts, next.Parts[len(before.Parts):])
				return next, nil
			}
			return next, nil
		})
	}
	c.end()
	g.settle(name)
	g.routines.Go(func() { g.conn.collect(g.ctx, slices.Concat(before.stored(), c.stored)) })
	return err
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
		return wire.Refuse(wire.Conflict, "%s has %d shards: publish the whole dataset to change that", p.Name, e.Shards)
	case p.Mode == httpwire.ModeDelta && p.Base != e.commitment():
		return wire.Refuse(wire.Conflict, "the delta applies to %s, and the fleet has %s", p.Base, e.commitment())
	case p.Mode == httpwire.ModeRenew && p.Commitment != e.commitment():
		return wire.Refuse(wire.Conflict, "the fleet's version has the commitment %s, not %s", e.commitment(), p.Commitment)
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
			return wire.Refuse(wire.Busy, "no worker would hold shard %d of the %d of %s: start one with --shard %d, or publish with fewer --shards", shard, shards, name, shard)
		}
	}
	return nil
}

// sign adds the publish's notes to the chain, under a single server's rules.
func (c *change) sign(ctx context.Context, e entry, p httpwire.Publish) (entry, error) {
	chain, err := c.conn.readChain(ctx, e)
	if err != nil {
		return e, err
	}
	m := store.Manifest{Signed: e.Note != ""}
	for _, note := range publication.Split(chain) {
		m.Publications = append(m.Publications, string(note))
	}
	if m, err = m.Extend(p.Name, p.Commitment, p.Publication); err != nil || !m.Signed {
		return e, err
	}
	if e.Chain, err = c.name(ctx, "chain"); err != nil {
		return e, err
	}
	e.Note = m.Publication()
	return e, c.conn.datasets.write(ctx, e.Chain, strings.NewReader(strings.Join(m.Publications, "")))
}

// store validates a file or a delta, and splits it into JetStream as it arrives.
func (c *change) store(ctx context.Context, e entry, p httpwire.Publish, body io.Reader) (_ entry, err error) {
	added := part{Commitment: p.Commitment}
	if added.Blobs, err = c.name(ctx, "shards"); err != nil {
		return e, err
	}
	blobs, files := make([]*blobWriter, e.Shards), make([]io.WriterAt, e.Shards)
	for shard := range e.Shards {
		blobs[shard] = c.conn.datasets.create(ctx, added.blob(shard))
		files[shard] = blobs[shard]
		defer func() { _ = blobs[shard].wait() }() // after a failure, so that no chunk outlives the purge
	}
	var partition *dataset.Partition
	if p.Mode == httpwire.ModeFull {
		e.Lineage, e.Parts = c.id, nil
		partition, err = dataset.NewPartition(body, files)
	} else if partition, err = c.conn.readPartition(ctx, e); err == nil {
		partition, err = partition.Update(body, files)
	}
	switch {
	case errors.Is(err, dataset.ErrNoDelta), errors.Is(err, dataset.ErrWrongBase):
		return e, wire.AsRefusal(err, wire.Conflict)
	case err != nil:
		return e, wire.AsRefusal(err, wire.Invalid)
	case partition.Commitment() != p.Commitment:
		return e, wire.Refuse(wire.Conflict, "the fleet's version would have the commitment %s, not %s", partition.Commitment(), p.Commitment)
	}
	for _, blob := range blobs {
		if err := blob.Close(); err != nil {
			return e, err
		}
	}
	e.Parts = append(slices.Clip(e.Parts), added)
	e.Hashes, err = c.writePartition(ctx, partition)
	return e, err
}

// stage has every worker load its shard. A worker that fails does not hold the
// fleet back if a replica of its shard succeeds: it catches up when it can.
func (g *gateway) stage(ctx context.Context, name string, next entry) error {
	up, _ := g.roster.list()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var (
		all    sync.WaitGroup
		mu     sync.Mutex
		loaded = map[uint32]bool{}
		failed = map[uint32]error{}
		began  = time.Now()
	)
	for _, m := range up {
		all.Go(func() {
			shard := *m.Status.Shard % next.Shards
			_, err := g.askWorker(ctx, m.Status.ID, request{Op: opStage, Dataset: name, Next: next}, nil)
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				failed[shard] = fmt.Errorf("worker %s cannot load %s: %w", m.Status.ID, describeShard(name, shard, next.Shards), err)
				g.conn.log.Warn("a worker is left out of an update", "error", failed[shard])
			} else if loaded[shard] = true; len(loaded) == int(next.Shards) {
				time.AfterFunc(max(time.Since(began), stragglerPatience), cancel)
			}
		})
	}
	all.Wait()
	for shard := range next.Shards {
		if !loaded[shard] {
			return cmp.Or[error](failed[shard], wire.Refuse(wire.Busy, "no worker is left to hold %s", describeShard(name, shard, next.Shards)))
		}
	}
	return nil
}

// settle tells the workers to look at the catalog now, which they would soon anyway.
func (g *gateway) settle(name string) {
	ctx, cancel := context.WithTimeout(g.ctx, lookUpPatience)
	defer cancel()
	up, _ := g.roster.list()
	var all sync.WaitGroup
	for _, m := range up {
		all.Go(func() {
			// The answer is the worker's presence, so that this gateway is not behind its own change.
			if presence, err := g.askWorker(ctx, m.Status.ID, request{Op: opSettle, Dataset: name}, nil); err == nil {
				g.roster.hear(presence)
			}
		})
	}
	all.Wait()
}
