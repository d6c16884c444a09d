package fleet

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/trusted/wire"
)

const (
	// maxDeltas is how many deltas are stored before they are merged into the file.
	maxDeltas = 8
	// strayAge is how long the blobs of a change whose gateway died are left alone.
	strayAge = time.Hour
	// A marker is written before a name's blobs, so that strays are cheap to list.
	marker = ".begun"
)

// A change is one gateway's work on a dataset. Others can ask whether it is alive.
type change struct {
	conn   *conn
	id     string
	end    func()
	stored []string
}

func (c *conn) begin() (*change, error) {
	id := rand.Text()
	end, err := c.stayAlive(id)
	return &change{conn: c, id: id, end: end}, err
}

// name returns a name for the change's blobs of one kind.
func (c *change) name(ctx context.Context, kind string) (string, error) {
	name := c.id + "." + kind
	c.stored = append(c.stored, name)
	return name, c.conn.datasets.put(ctx, name+marker, nil)
}

func (c *change) writePartition(ctx context.Context, p *dataset.Partition) (string, error) {
	data, err := p.MarshalBinary()
	if err != nil {
		return "", err
	}
	name, err := c.name(ctx, "hashes")
	if err != nil {
		return "", err
	}
	return name, c.conn.datasets.write(ctx, name, bytes.NewReader(data))
}

// readPartition fails with a conflict if the blob is lost, since a full publish mends that.
func (c *conn) readPartition(ctx context.Context, e entry) (*dataset.Partition, error) {
	p := new(dataset.Partition)
	data, err := c.datasets.readAll(ctx, e.Hashes)
	if err == nil {
		err = p.UnmarshalBinary(data)
	}
	if err != nil {
		return nil, wire.AsRefusal(err, wire.Conflict)
	}
	return p, nil
}

// collect deletes those of the named blobs, and of the strays, that the catalog
// does not list. It asks the catalog because a commit that seemed to fail may
// have taken effect. Whatever it misses becomes a stray.
func (c *conn) collect(ctx context.Context, names []string) {
	published, err := c.readCatalog(ctx)
	if err == nil {
		names = append(names, c.strays(ctx, published.stored())...)
		published, err = c.readCatalog(ctx) // a change may have committed just before it ended
	}
	if err == nil {
		listed := published.stored()
		for _, name := range names {
			if !listed[name] {
				err = errors.Join(err, c.datasets.purge(ctx, name))
			}
		}
	}
	if err != nil && ctx.Err() == nil {
		c.log.Warn("cannot delete an old version from JetStream", "error", err)
	}
}

func (c *conn) strays(ctx context.Context, listed map[string]bool) (names []string) {
	keys, _ := c.datasets.list(ctx, "*.*"+marker)
	for _, key := range keys {
		name := strings.TrimSuffix(key, marker)
		if id, _, _ := strings.Cut(name, "."); !listed[name] && !c.alive(ctx, id) {
			if m, err := c.datasets.get(ctx, key); err == nil && time.Since(m.Time) > strayAge {
				names = append(names, name)
			}
		}
	}
	return names
}

// compact merges a dataset's deltas into its file once there are many, so that a
// worker's boot stays quick. A failure loses nothing, and the next publish tries again.
func (g *gateway) compact(name string) {
	if _, busy := g.compacting.LoadOrStore(name, true); busy {
		return
	}
	defer g.compacting.Delete(name)
	published, err := g.conn.readCatalog(g.ctx)
	if err == nil && len(published[name].Parts) > maxDeltas {
		err = g.conn.merge(g.ctx, name, published[name])
	}
	if err != nil && g.ctx.Err() == nil {
		g.conn.log.Warn("cannot merge the stored deltas", "dataset", name, "error", err)
	}
}

func (c *conn) merge(ctx context.Context, name string, old entry) error {
	work, err := c.begin()
	if err != nil {
		return err
	}
	defer func() {
		work.end()
		c.collect(ctx, slices.Concat(old.stored(), work.stored))
	}()
	merged := part{Commitment: old.commitment()}
	if merged.Blobs, err = work.name(ctx, "shards"); err != nil {
		return err
	}
	for shard := range old.Shards {
		file := c.openShard(ctx, old, shard)
		if err := errors.Join(c.datasets.write(ctx, merged.blob(shard), file), file.Close()); err != nil {
			return err
		}
	}
	return c.editEntry(ctx, name, func(e entry) (entry, error) {
		if n := len(old.Parts); len(e.Parts) >= n && slices.Equal(e.Parts[:n], old.Parts) {
			e.Parts = append([]part{merged}, e.Parts[n:]...)
		}
		return e, nil
	})
}
