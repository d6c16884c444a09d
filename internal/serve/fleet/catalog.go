package fleet

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/argos/argos/internal/serve/store"
	"github.com/argos/argos/transcript"
)

const catalogKey = "datasets"

// A catalog says which version of each published dataset the fleet serves. It is
// one document, and replacing it is the one step that switches a version.
// Gateways read it from its leader each time, so none goes back to an older one.
type catalog map[string]entry

// An entry is one dataset's state. Its blobs are in the stream of datasets.
type entry struct {
	// Change names the publish, renewal or removal that made this state.
	Change string `json:"change"`
	// Lineage is the Change of the last full publish.
	Lineage string `json:"lineage,omitempty"`
	Shards  uint32 `json:"shards,omitempty"`
	// Parts are a file and the deltas since, or none once the dataset is removed.
	Parts []part `json:"parts,omitempty"`
	// Hashes is the blob of the dataset.Partition, which splits the next delta.
	Hashes string `json:"hashes,omitempty"`
	// Chain is the blob of the publisher's notes. Note is its last, if that is for this version.
	Chain string `json:"chain,omitempty"`
	Note  string `json:"note,omitempty"`
}

// A part is a blob for each shard, and the commitment that they lead to.
type part struct {
	Blobs      string            `json:"blobs"`
	Commitment transcript.Digest `json:"commitment"`
}

func (p part) blob(shard uint32) string { return fmt.Sprint(p.Blobs, ".", shard) }

func (e entry) served() bool { return len(e.Parts) > 0 && e.Shards > 0 }

func (e entry) commitment() transcript.Digest {
	if !e.served() {
		return transcript.Digest{}
	}
	return e.Parts[len(e.Parts)-1].Commitment
}

// stored returns the names under which the entry has blobs.
func (e entry) stored() []string {
	names := []string{e.Hashes, e.Chain}
	for _, p := range e.Parts {
		names = append(names, p.Blobs)
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

func (c *conn) readCatalog(ctx context.Context) (catalog, error) {
	if !c.nc.IsConnected() {
		return nil, errCutOff
	}
	all, _, err := readDocument[catalog](ctx, c.catalog, catalogKey)
	return all, err
}

func (c *conn) editEntry(ctx context.Context, name string, edit func(entry) (entry, error)) error {
	return editDocument(ctx, c.catalog, catalogKey, func(all catalog) (catalog, error) {
		edited, err := edit(all[name])
		if err != nil {
			return nil, err
		}
		if all == nil {
			all = catalog{}
		}
		all[name] = edited
		return all, nil
	})
}

// openShard streams one shard's file, with the deltas merged into it.
func (c *conn) openShard(ctx context.Context, e entry, shard uint32) io.ReadCloser {
	var parts []io.Reader
	for _, p := range e.Parts {
		parts = append(parts, c.datasets.reader(ctx, p.blob(shard)))
	}
	return store.Merge(parts)
}

func (c *conn) readChain(ctx context.Context, e entry) ([]byte, error) {
	if e.Chain == "" {
		return nil, nil
	}
	return c.datasets.readAll(ctx, e.Chain)
}

// stored returns the names under which any entry has blobs.
func (c catalog) stored() map[string]bool {
	names := map[string]bool{}
	for _, e := range c {
		for _, name := range e.stored() {
			names[name] = true
		}
	}
	return names
}
