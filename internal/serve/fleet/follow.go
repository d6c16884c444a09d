package fleet

import (
	"context"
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

// A follower keeps a worker's shard of one dataset at the catalog's version.
type follower struct {
	worker *worker
	name   string
	wake   chan struct{} // has awaitCommit look at the catalog at once

	// slot is a lock that can be waited for with a deadline. It is taken to change the
	// dataset, and guards the fields below it.
	slot    chan struct{}
	change  string // of the entry that is being served
	lineage string // likewise
	backoff time.Duration
	retryAt time.Time

	state progress // guarded by worker.mu
}

// A progress is what the worker's announcements show of a follower.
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
		w.followers[name] = &follower{
			worker: w,
			name:   name,
			wake:   make(chan struct{}, 1),
			slot:   make(chan struct{}, 1),
		}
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

func (f *follower) releaseSlot() { <-f.slot }

// followCatalog is how a worker that has booted, or missed an update, catches up.
func (w *worker) followCatalog() {
	for {
		w.checkCatalog()
		if !sleep(w.ctx, pollCatalog) {
			return
		}
	}
}

func (w *worker) checkCatalog() {
	published, err := w.conn.readCatalog(w.ctx)
	if err != nil {
		return // until the next poll
	}
	for name, e := range published {
		if f, err := w.follower(name); err == nil {
			f.check(e)
		}
	}
	w.joined.Store(true)
}

// check begins to catch up with e, unless the follower is busy, has it or is backing off.
func (f *follower) check(e entry) {
	select {
	case f.slot <- struct{}{}:
	default:
		return
	}
	if f.change == e.Change || time.Now().Before(f.retryAt) {
		f.releaseSlot()
		return
	}
	f.report(func(p *progress) { p.behind = e.served() })
	f.worker.routines.Go(f.catchUp)
}

// settle returns once the worker has acted on the catalog, or ctx has ended.
func (f *follower) settle(ctx context.Context) {
	select {
	case f.wake <- struct{}{}:
	default:
	}
	select {
	case f.slot <- struct{}{}:
		f.catchUp()
	case <-ctx.Done():
	}
}

// catchUp releases the slot that its caller took. It reads the catalog afresh, because
// an entry that was read before the slot was taken may be older than what is being served.
func (f *follower) catchUp() {
	defer f.releaseSlot()
	w := f.worker
	published, err := w.conn.readCatalog(w.ctx)
	if err != nil {
		return
	}

	if err := f.apply(published[f.name]); err != nil && w.ctx.Err() == nil {
		w.conn.log.Error("cannot load the fleet's version", "dataset", f.name, "error", err)
		f.report(func(p *progress) {
			p.behind = true
			p.problem = err.Error()
		})
		f.backoff = min(max(2*f.backoff, heartbeat), slowestRetry)
		f.retryAt = time.Now().Add(f.backoff)
	}
	w.announce()
}

// apply makes the machine serve what a committed entry says, which may be nothing.
func (f *follower) apply(e entry) error {
	w := f.worker
	if e.Change == f.change {
		f.reached(e)
		return nil
	}
	if e.served() {
		return f.load(w.ctx, e, false, switchAtOnce)
	}

	// A conflict means that the dataset is the worker's own file, which stays.
	err := w.machine.Unpublish(w.ctx, f.name)
	if code := wire.CodeOf(err); err != nil && code != wire.NotFound && code != wire.Conflict {
		return err
	}
	f.reached(e)
	return nil
}

func (f *follower) reached(e entry) {
	f.change = e.Change
	f.lineage = e.Lineage
	f.backoff = 0
	f.report(func(p *progress) {
		p.behind = false
		p.problem = ""
	})
}

// A confirmFunc is called once a version is loaded. The machine switches to it if that returns nil.
type confirmFunc = func(statement []byte) error

func switchAtOnce([]byte) error { return nil }

// load brings the machine to an entry's version: by deltas if it has an earlier
// one and whole is not set, or else from the start.
func (f *follower) load(ctx context.Context, e entry, whole bool, confirm confirmFunc) error {
	shard := f.worker.shard % e.Shards
	at, err := f.position(ctx, e, shard)
	if err != nil {
		return err
	}

	last := len(e.Parts) - 1
	switch {
	case at < 0 || whole:
		file := f.worker.conn.openShard(ctx, e, shard)
		defer file.Close()
		err = f.worker.machine.Follow(ctx, f.stepTo(e, last, httpwire.ModeFull), file, confirm)
	case at == last:
		err = f.worker.machine.Follow(ctx, f.stepTo(e, last, httpwire.ModeRenew), nil, confirm)
	default:
		err = f.loadDeltas(ctx, e, at+1, shard, confirm)
	}
	if err != nil {
		return err
	}
	f.reached(e)
	return nil
}

// loadDeltas applies the entry's parts from one on. Only the last waits to be confirmed.
func (f *follower) loadDeltas(ctx context.Context, e entry, from int, shard uint32, confirm confirmFunc) error {
	for i := from; i < len(e.Parts); i++ {
		confirmPart := switchAtOnce
		if i == len(e.Parts)-1 {
			confirmPart = confirm
		}
		delta := f.worker.conn.datasets.reader(ctx, e.Parts[i].blob(shard))
		if err := f.worker.machine.Follow(ctx, f.stepTo(e, i, httpwire.ModeDelta), delta, confirmPart); err != nil {
			return err
		}
	}
	return nil
}

// stepTo returns the publish that leads to the entry's part i. The note is for its last part alone.
func (f *follower) stepTo(e entry, i int, mode httpwire.Mode) httpwire.Publish {
	p := httpwire.Publish{Name: f.name, Mode: mode, Commitment: e.Parts[i].Commitment}
	if mode == httpwire.ModeDelta {
		p.Base = e.Parts[i-1].Commitment
	}
	if i == len(e.Parts)-1 {
		p.Publication = []byte(e.Note)
	}
	return p
}

// position returns the last of the entry's parts that the machine has, or -1.
func (f *follower) position(ctx context.Context, e entry, shard uint32) (int, error) {
	status, found, err := f.awaitStatus(ctx)
	if err != nil {
		return 0, err
	}
	sameShard := found && status.Shard == shard && status.Shards == e.Shards
	sameLineage := f.lineage == "" || f.lineage == e.Lineage // it is unknown after a restart
	if !sameShard || !sameLineage {
		return -1, nil
	}

	for at, p := range slices.Backward(e.Parts) {
		if p.Commitment == status.Commitment {
			return at, nil
		}
	}
	return -1, nil
}

// awaitStatus returns the dataset's status on the machine. It waits for a machine
// that is loading what it kept from before a restart.
func (f *follower) awaitStatus(ctx context.Context) (_ httpwire.ServiceStatus, found bool, _ error) {
	for {
		status, _ := f.worker.machine.Status(ctx)
		services := status.Workers[0].Services
		i := slices.IndexFunc(services, func(s httpwire.ServiceStatus) bool { return s.Name == f.name })
		if i < 0 {
			return httpwire.ServiceStatus{}, false, nil
		}
		if services[i].Ready || services[i].Problem != "" {
			return services[i], true, nil
		}
		if !sleep(ctx, heartbeat/20) {
			return httpwire.ServiceStatus{}, false, ctx.Err()
		}
	}
}
