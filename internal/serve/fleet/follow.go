package fleet

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/internal/web/httpwire"
)

const (
	// pollCatalog is how soon a worker notices a change that no gateway told it of.
	pollCatalog  = 2 * time.Second
	slowestRetry = time.Minute
)

var errCalledOff = errors.New("the publish was called off")

// A follower keeps a worker's shard of one dataset at the catalog's version.
type follower struct {
	worker *worker
	name   string
	nudge  chan struct{} // wakes a hold

	// turn is taken to change the dataset, and guards the fields below it.
	turn            chan struct{}
	change, lineage string // of the entry that is being served
	wait            time.Duration
	retry           time.Time

	state progress // guarded by worker.mu
}

type progress struct {
	behind  bool
	problem string
	staged  []byte // the next version's statement
	staging string // and its change
}

func (w *worker) follower(name string) (*follower, error) {
	if err := httpwire.CheckName(name); err != nil {
		return nil, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.followers[name] == nil {
		w.followers[name] = &follower{worker: w, name: name, nudge: make(chan struct{}, 1), turn: make(chan struct{}, 1)}
	}
	return w.followers[name], nil
}

func (w *worker) progress() map[string]progress {
	w.mu.Lock()
	defer w.mu.Unlock()
	all := map[string]progress{}
	for name, f := range w.followers {
		all[name] = f.state
	}
	return all
}

func (f *follower) report(edit func(*progress)) {
	f.worker.mu.Lock()
	defer f.worker.mu.Unlock()
	edit(&f.state)
}

// followCatalog is how a worker that has booted, or missed an update, catches up.
func (w *worker) followCatalog() {
	for ok := true; ok; ok = pause(w.ctx, pollCatalog) {
		published, err := w.conn.readCatalog(w.ctx)
		for name, e := range published {
			if f, err := w.follower(name); err == nil {
				f.check(e)
			}
		}
		if err == nil {
			w.joined.Store(true)
		}
	}
}

func (f *follower) check(e entry) {
	select {
	case f.turn <- struct{}{}:
	default:
		return
	}
	if f.change == e.Change || time.Now().Before(f.retry) {
		<-f.turn
		return
	}
	f.report(func(p *progress) { p.behind = e.served() })
	f.worker.routines.Go(f.catchUp)
}

// settle returns once the worker has acted on the catalog, or ctx has ended.
func (f *follower) settle(ctx context.Context) {
	select {
	case f.nudge <- struct{}{}:
	default:
	}
	select {
	case f.turn <- struct{}{}:
		f.catchUp()
	case <-ctx.Done():
	}
}

// catchUp gives back the turn. It reads the catalog afresh, because an entry
// that was read before the turn came may be older than what is being served.
func (f *follower) catchUp() {
	defer func() { <-f.turn }()
	w := f.worker
	published, err := w.conn.readCatalog(w.ctx)
	e := published[f.name]
	switch {
	case err != nil:
		return
	case e.Change == f.change:
		f.reached(e)
	case e.served():
		err = f.load(w.ctx, e, false, nil)
	default:
		// A conflict means that the dataset is the worker's own file, which stays.
		if err = w.machine.Unpublish(w.ctx, f.name); err == nil || wire.CodeOf(err) == wire.NotFound || wire.CodeOf(err) == wire.Conflict {
			err = nil
			f.reached(e)
		}
	}
	if err != nil && w.ctx.Err() == nil {
		w.conn.log.Error("cannot load the fleet's version", "dataset", f.name, "error", err)
		f.report(func(p *progress) { p.behind, p.problem = true, err.Error() })
		f.wait = min(max(2*f.wait, beat), slowestRetry)
		f.retry = time.Now().Add(f.wait)
	}
	w.announce(true)
}

func (f *follower) reached(e entry) {
	f.change, f.lineage, f.wait = e.Change, e.Lineage, 0
	f.report(func(p *progress) { p.behind, p.problem = false, "" })
}

// load brings the machine to an entry's version: by deltas if it has an earlier
// one and whole is not set, or else from the start. Hold is as for [host.Host.Follow].
func (f *follower) load(ctx context.Context, e entry, whole bool, hold func(statement []byte) error) error {
	w := f.worker
	shard, last := w.shard%e.Shards, len(e.Parts)-1
	step := func(mode httpwire.Mode, to int, body io.Reader) error {
		p, decide := httpwire.Publish{Name: f.name, Mode: mode, Commitment: e.Parts[to].Commitment}, func([]byte) error { return nil }
		if mode == httpwire.ModeDelta {
			p.Base = e.Parts[to-1].Commitment
		}
		if to == last {
			if p.Publication = []byte(e.Note); hold != nil {
				decide = hold
			}
		}
		return w.machine.Follow(ctx, p, body, decide)
	}
	at, err := f.position(ctx, e, shard)
	switch {
	case err != nil:
	case at < 0 || whole:
		file := w.conn.openShard(ctx, e, shard)
		defer file.Close()
		err = step(httpwire.ModeFull, last, file)
	case at == last:
		err = step(httpwire.ModeRenew, last, nil)
	default:
		for to := at + 1; to <= last && err == nil; to++ {
			err = step(httpwire.ModeDelta, to, w.conn.datasets.reader(ctx, e.Parts[to].blob(shard)))
		}
	}
	if err == nil {
		f.reached(e)
	}
	return err
}

// position returns the last of the entry's parts that the machine has, or -1. It
// waits for a machine that is loading what it kept from before a restart.
func (f *follower) position(ctx context.Context, e entry, shard uint32) (int, error) {
	for ok := true; ok; ok = pause(ctx, beat/20) {
		status, _ := f.worker.machine.Status(ctx)
		services := status.Workers[0].Services
		i := slices.IndexFunc(services, func(s httpwire.ServiceStatus) bool { return s.Name == f.name })
		if i >= 0 && !services[i].Ready && services[i].Problem == "" {
			continue
		}
		if i < 0 || services[i].Shard != shard || services[i].Shards != e.Shards || f.lineage != "" && f.lineage != e.Lineage {
			return -1, nil
		}
		for at, p := range slices.Backward(e.Parts) {
			if p.Commitment == services[i].Commitment {
				return at, nil
			}
		}
		return -1, nil
	}
	return 0, ctx.Err()
}

// stage returns once the next version is loaded. The worker then serves it beside
// the present one until the catalog has it or its gateway has given it up.
func (f *follower) stage(ctx context.Context, next entry) error {
	w := f.worker
	if !next.served() {
		return wire.Refuse(wire.Invalid, "there is no version to load")
	}
	if err := f.awaitTurn(ctx); err != nil {
		return err
	}
	loading, cancel := context.WithCancel(w.ctx)
	detach, loaded := context.AfterFunc(ctx, cancel), make(chan error, 2)
	w.routines.Go(func() {
		defer func() { <-f.turn }()
		defer cancel()
		loaded <- f.load(loading, next, len(next.Parts) == 1, func(statement []byte) error {
			detach()
			f.report(func(p *progress) { p.staged, p.staging = statement, next.Change })
			w.announce(true)
			loaded <- nil
			return f.hold(next)
		})
		f.report(func(p *progress) { p.staged, p.staging = nil, "" })
		w.announce(true)
	})
	return <-loaded
}

// awaitTurn does not wait for another publish, which may be waiting for this one elsewhere.
func (f *follower) awaitTurn(ctx context.Context) error {
	for {
		select {
		case f.turn <- struct{}{}:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(beat):
			if other := f.worker.progress()[f.name].staging; other != "" && f.worker.conn.alive(ctx, other) {
				return wire.Refuse(wire.Busy, "another publish of %s is under way", f.name)
			}
		}
	}
}

// hold returns nil once next is committed, and an error once it never will be.
// If that is a mistake, the worker loads it again when it sees it in the catalog.
func (f *follower) hold(next entry) error {
	w := f.worker
	for missed := 0; ; {
		nudged := false
		select {
		case <-f.nudge:
			nudged = true
		case <-time.After(beat):
		case <-w.ctx.Done():
			return errCalledOff
		}
		// A change ends after its commit, so ask in this order.
		if missed++; w.conn.alive(w.ctx, next.Change) {
			missed = 0
		}
		published, err := w.conn.readCatalog(w.ctx)
		switch e := published[f.name]; {
		case err != nil:
		case e.Lineage == next.Lineage && e.commitment() == next.commitment():
			return nil
		case missed >= silentBeats || missed > 0 && nudged:
			return errCalledOff
		}
	}
}
