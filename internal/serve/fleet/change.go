package fleet

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/publication"
	"github.com/argos/argos/internal/serve/store"
	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/internal/web/httpwire"
)

// A marker is written before a name's blobs, so that strays are cheap to list.
const marker = ".begun"

// A change is one gateway's work on a dataset. Others can ask whether it is alive.
type change struct {
	conn   *conn
	id     string
	end    func()   // makes it no longer alive
	stored []string // the names of its blobs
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
	return c.writeBlob(ctx, "hashes", data)
}

// writeBlob stores the change's one blob of a kind, and returns its name.
func (c *change) writeBlob(ctx context.Context, kind string, data []byte) (string, error) {
	name, err := c.name(ctx, kind)
	if err != nil {
		return "", err
	}
	return name, c.conn.datasets.write(ctx, name, bytes.NewReader(data))
}

// readPartition fails with a conflict if the blob is lost, since a full publish mends that.
func (c *conn) readPartition(ctx context.Context, e entry) (*dataset.Partition, error) {
	data, err := c.datasets.readAll(ctx, e.Hashes)
	if err != nil {
		return nil, wire.AsRefusal(err, wire.Conflict)
	}
	p := new(dataset.Partition)
	if err := p.UnmarshalBinary(data); err != nil {
		return nil, wire.AsRefusal(err, wire.Conflict)
	}
	return p, nil
}

// sign adds the publish's notes to the chain, under a single server's rules.
func (c *change) sign(ctx context.Context, e entry, p httpwire.Publish) (entry, error) {
	chain, err := c.conn.readChain(ctx, e)
	if err != nil {
		return entry{}, err
	}
	m := store.Manifest{Signed: e.Note != ""}
	for _, note := range publication.Split(chain) {
		m.Publications = append(m.Publications, string(note))
	}
	m, err = m.Extend(p.Name, p.Commitment, p.Publication)
	if err != nil {
		return entry{}, err
	}
	if !m.Signed {
		return e, nil
	}

	e.Note = m.Publication()
	e.Chain, err = c.writeBlob(ctx, "chain", []byte(strings.Join(m.Publications, "")))
	return e, err
}

// store validates a file or a delta, and splits it into JetStream as it arrives.
func (c *change) store(ctx context.Context, e entry, p httpwire.Publish, body io.Reader) (entry, error) {
	name, err := c.name(ctx, "shards")
	if err != nil {
		return entry{}, err
	}
	added := part{Blobs: name, Commitment: p.Commitment}
	blobs := make([]*blobWriter, e.Shards)
	files := make([]io.WriterAt, e.Shards)
	for shard := range e.Shards {
		blobs[shard] = c.conn.datasets.create(ctx, added.blob(shard))
		files[shard] = blobs[shard]
		defer func() { _ = blobs[shard].wait() }() // after a failure, so that no chunk outlives the purge
	}

	partition, err := c.split(ctx, e, p.Mode, body, files)
	switch {
	case errors.Is(err, dataset.ErrNoDelta), errors.Is(err, dataset.ErrWrongBase):
		return entry{}, wire.AsRefusal(err, wire.Conflict)
	case err != nil:
		return entry{}, wire.AsRefusal(err, wire.Invalid)
	case partition.Commitment() != p.Commitment:
		return entry{}, wire.Refuse(wire.Conflict,
			"the fleet's version would have the commitment %s, not %s", partition.Commitment(), p.Commitment)
	}
	for _, blob := range blobs {
		if err := blob.Close(); err != nil {
			return entry{}, err
		}
	}

	if p.Mode == httpwire.ModeFull {
		e.Lineage = c.id
		e.Parts = nil
	}
	e.Parts = append(slices.Clip(e.Parts), added)
	e.Hashes, err = c.writePartition(ctx, partition)
	return e, err
}

// split writes each shard's part of a file, or of a delta to e, and returns the new version's hashes.
func (c *change) split(
	ctx context.Context, e entry, mode httpwire.Mode, body io.Reader, files []io.WriterAt,
) (*dataset.Partition, error) {
	if mode == httpwire.ModeFull {
		return dataset.NewPartition(body, files)
	}
	old, err := c.conn.readPartition(ctx, e)
	if err != nil {
		return nil, err
	}
	return old.Update(body, files)
}

// commit replaces the entry before with next, unless another change has replaced it.
func (c *change) commit(ctx context.Context, name string, before, next entry) error {
	return c.conn.editEntry(ctx, name, func(current entry) (entry, error) {
		switch {
		case current.Change == c.id: // an earlier attempt took effect
			return current, nil
		case current.Change != before.Change:
			return entry{}, wire.Refuse(wire.Conflict, "someone else changed %s meanwhile: publish it again", name)
		case next.served() && next.Lineage == current.Lineage:
			// The parts may have been merged meanwhile.
			rebased := next
			rebased.Parts = slices.Concat(current.Parts, next.Parts[len(before.Parts):])
			return rebased, nil
		}
		return next, nil
	})
}
