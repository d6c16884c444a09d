package fleet

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"
)

const (
	// maxDeltas is how many deltas are stored before they are merged into the file.
	maxDeltas = 8
	// strayAge is how long the blobs of a change whose gateway died are left alone.
	strayAge = time.Hour
)

// compact merges a dataset's deltas into its file once there are many, so that a
// worker's boot stays quick. A failure loses nothing, and the next publish tries again.
func (g *gateway) compact(name string) {
	if _, busy := g.compacting.LoadOrStore(name, true); busy {
		return
	}
	defer g.compacting.Delete(name)
	if err := g.conn.mergeIfDue(g.ctx, name); err != nil && g.ctx.Err() == nil {
		g.conn.log.Warn("cannot merge the stored deltas", "dataset", name, "error", err)
	}
}

func (c *conn) mergeIfDue(ctx context.Context, name string) error {
	published, err := c.readCatalog(ctx)
	if err != nil {
		return err
	}
	old := published[name]
	if len(old.Parts) <= maxDeltas {
		return nil
	}

	work, err := c.begin()
	if err != nil {
		return err
	}
	defer func() {
		work.end()
		c.collect(ctx, slices.Concat(old.stored(), work.stored))
	}()
	merged, err := work.merge(ctx, old)
	if err != nil {
		return err
	}

	// Deltas that were published meanwhile stay. After a full publish the merge is of no use.
	return c.editEntry(ctx, name, func(e entry) (entry, error) {
		if n := len(old.Parts); len(e.Parts) >= n && slices.Equal(e.Parts[:n], old.Parts) {
			e.Parts = append([]part{merged}, e.Parts[n:]...)
		}
		return e, nil
	})
}

// merge stores all of an entry's parts as one.
func (c *change) merge(ctx context.Context, e entry) (part, error) {
	name, err := c.name(ctx, "shards")
	if err != nil {
		return part{}, err
	}
	merged := part{Blobs: name, Commitment: e.commitment()}
	for shard := range e.Shards {
		file := c.conn.openShard(ctx, e, shard)
		err := c.conn.datasets.write(ctx, merged.blob(shard), file)
		file.Close() // a pipe's reader, so it cannot fail
		if err != nil {
			return part{}, err
		}
	}
	return merged, nil
}

// collect deletes those of the named blobs, and of the strays, that the catalog
// does not list. It asks the catalog because a commit that seemed to fail may
// have taken effect. Whatever it misses becomes a stray.
func (c *conn) collect(ctx context.Context, names []string) {
	if err := c.purgeUnlisted(ctx, names); err != nil && ctx.Err() == nil {
		c.log.Warn("cannot delete an old version from JetStream", "error", err)
	}
}

func (c *conn) purgeUnlisted(ctx context.Context, names []string) error {
	published, err := c.readCatalog(ctx)
	if err != nil {
		return err
	}
	names = append(names, c.strays(ctx, published.stored())...)

	// A change may have committed just before it ended, so read the catalog again.
	published, err = c.readCatalog(ctx)
	if err != nil {
		return err
	}
	listed := published.stored()

	var failures []error
	for _, name := range names {
		if listed[name] {
			continue
		}
		if err := c.datasets.purge(ctx, name); err != nil {
			failures = append(failures, err)
		}
	}
	return errors.Join(failures...)
}

// strays returns the names of old blobs that are not listed, and whose change has ended.
func (c *conn) strays(ctx context.Context, listed map[string]bool) []string {
	var names []string
	keys, _ := c.datasets.list(ctx, "*.*"+marker) // the next change looks again
	for _, key := range keys {
		name := strings.TrimSuffix(key, marker)
		id, _, _ := strings.Cut(name, ".")
		if listed[name] || c.alive(ctx, id) {
			continue
		}
		if m, err := c.datasets.get(ctx, key); err == nil && time.Since(m.Time) > strayAge {
			names = append(names, name)
		}
	}
	return names
}
