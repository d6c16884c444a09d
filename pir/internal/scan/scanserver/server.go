// Package scanserver is the enclave's half of the scheme rlwe-scan/1. Package pir/server calls [Load]
// and [Memory], with a Keyed, an Indexed or a Hashes dataset.
package scanserver

import (
	"context"
	"io"
	"runtime/debug"

	"github.com/argos/argos/enclave"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/pir/internal/request"
	"github.com/argos/argos/pir/internal/scan/layout"
	"github.com/argos/argos/pir/internal/scan/scheme"
	"github.com/argos/argos/transcript"
)

// Load validates a dataset's records and prepares them for queries. The version accepts deltas, and
// must be closed to release its memory.
func Load(r *dataset.Reader) (enclave.Version, error) {
	load := loadIndexed
	switch r.Header.Kind {
	case dataset.Keyed:
		load = loadKeyed
	case dataset.Hashes:
		load = loadHashes
	}
	c, err := load(r)
	if err != nil {
		return nil, err
	}
	debug.FreeOSMemory() // an idle enclave would keep what loading left behind for minutes
	return &version{contents: c, queue: new(queue)}, nil
}

// contents are the records of one version.
type contents struct {
	state  *dataset.State
	layout layout.Layout
	tables []*table
}

// newContents seals a draft of each table.
func newContents(state *dataset.State, drafts ...*draft) (*contents, error) {
	sealer, err := scheme.NewSealer()
	if err != nil {
		return nil, err
	}
	defer sealer.Close()

	c := &contents{state: state}
	for i, d := range drafts {
		c.layout = append(c.layout, d.shape)
		c.tables = append(c.tables, d.seal(sealer, i))
	}
	return c, nil
}

// A version shares its queue with those that deltas make from it.
type version struct {
	*contents
	queue *queue
}

func (v *version) Statement() transcript.Statement {
	return v.state.Statement(request.Application, scheme.Name, v.layout.Marshal(v.state.Header))
}

func (v *version) Update(delta io.Reader) (enclave.Version, error) {
	c, err := v.update(delta)
	if err != nil {
		return nil, err
	}
	debug.FreeOSMemory()
	return &version{contents: c, queue: v.queue}, nil
}

func (c *contents) update(delta io.Reader) (*contents, error) {
	if c.state.Header.Kind == dataset.Hashes {
		return c.updateHashes(delta)
	}
	state, changes, err := c.state.Update(delta)
	if err != nil {
		return nil, err
	}
	if state.Header.Kind == dataset.Keyed {
		return c.updateKeyed(state, changes)
	}
	return c.updateIndexed(state, changes)
}

func (v *version) Close() error {
	for _, t := range v.tables {
		t.close()
	}
	return nil
}

func (v *version) Open() enclave.Exchange { return exchange{v} }

// An exchange has no state: each call stands alone.
type exchange struct{ v *version }

func (x exchange) Call(ctx context.Context, input []byte) ([]byte, error) {
	lookups, err := x.v.layout.SplitCall(input)
	if err != nil {
		return nil, err
	}
	size := x.v.layout.ReplySize()
	output := make([]byte, len(lookups)*size)
	var jobs []job
	for i, lookup := range lookups {
		jobs, err = x.v.appendJobs(jobs, lookup, output[i*size:][:size])
		if err != nil {
			return nil, err
		}
	}
	if err := x.v.queue.run(ctx, jobs); err != nil {
		return nil, err
	}
	return output, nil
}

// appendJobs decodes a lookup, and appends a job for each block of each table.
func (c *contents) appendJobs(jobs []job, lookup, reply []byte) ([]job, error) {
	keys, err := scheme.ParseKeys((*[scheme.KeysSize]byte)(lookup))
	if err != nil {
		return nil, err
	}
	lookup = lookup[scheme.KeysSize:]
	for _, t := range c.tables {
		query := scheme.ParseQuery(lookup[:t.shape.QuerySize()], t.shape, keys)
		lookup = lookup[t.shape.QuerySize():]
		for _, block := range t.blocks {
			jobs = append(jobs, job{block: block, query: query, reply: reply[:scheme.BlockReplySize]})
			reply = reply[scheme.BlockReplySize:]
		}
	}
	return jobs, nil
}
