// Package foldserver is the enclave's half of the scheme rlwe-fold/1. Package pir/server calls [Load]
// and [Memory], with a Keyed or an Indexed dataset.
package foldserver

import (
	"context"
	"errors"
	"io"
	"runtime/debug"
	"sync"
	"time"

	"github.com/argos/argos/enclave"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/lattice/keycache"
	"github.com/argos/argos/pir/internal/fold/layout"
	"github.com/argos/argos/pir/internal/fold/scheme"
	"github.com/argos/argos/pir/internal/request"
	"github.com/argos/argos/transcript"
)

// How many clients' evaluation keys are kept, and for how long after their last use. They are kept
// encoded, at two fifths of their size, since expanding them is a small part of a call.
const (
	cachedKeys = 512
	keysIdle   = 30 * time.Minute
)

// Load validates a dataset's records and prepares them for queries. The version accepts deltas, and
// must be closed to release its memory.
func Load(r *dataset.Reader) (enclave.Version, error) {
	load := loadIndexed
	if r.Header.Kind == dataset.Keyed {
		load = loadKeyed
	}
	c, err := load(r)
	if err != nil {
		return nil, err
	}
	debug.FreeOSMemory() // an idle enclave would keep what loading left behind for minutes
	keys := keycache.New[[]byte](cachedKeys, cachedKeys*int64(scheme.KeysSize()), keysIdle)
	return &version{contents: c, keys: keys, queue: new(queue)}, nil
}

// A version shares its keys and queue with those that deltas make from it.
type version struct {
	*contents
	keys  *keycache.Cache[[]byte]
	queue *queue
}

func (v *version) Statement() transcript.Statement {
	return v.state.Statement(request.Application, scheme.Name, v.layout.Marshal(v.state.Header))
}

func (v *version) Update(delta io.Reader) (enclave.Version, error) {
	state, changes, err := v.state.Update(delta)
	if err != nil {
		return nil, err
	}
	update := v.updateIndexed
	if state.Header.Kind == dataset.Keyed {
		update = v.updateKeyed
	}
	c, err := update(state, changes)
	if err != nil {
		return nil, err
	}
	debug.FreeOSMemory()
	return &version{contents: c, keys: v.keys, queue: v.queue}, nil
}

func (v *version) Close() error {
	v.close()
	return nil
}

func (v *version) Open() enclave.Exchange { return exchange{v} }

// An exchange has no state: each call stands alone.
type exchange struct{ v *version }

func (x exchange) Call(ctx context.Context, input []byte) ([]byte, error) {
	switch {
	case len(input) > 0 && input[0] == layout.CallKeys:
		return x.v.storeKeys(input)
	case len(input) > 0 && input[0] == layout.CallLookups:
		return x.v.lookUp(ctx, input[1:])
	default:
		return nil, errors.New("the call is neither evaluation keys nor lookups")
	}
}

var expandedKeys = sync.Pool{New: func() any { return scheme.NewKeys() }}

func (v *version) storeKeys(input []byte) ([]byte, error) {
	encoded := input[1:]
	keys := expandedKeys.Get().(*scheme.Keys)
	defer expandedKeys.Put(keys)
	if err := keys.Parse(encoded); err != nil {
		return nil, err
	}
	digest := request.KeysDigest(input)
	v.keys.Put(digest, encoded, int64(len(encoded)))
	return digest[:], nil
}

func (v *version) lookUp(ctx context.Context, body []byte) ([]byte, error) {
	digest, queries, err := v.layout.ParseLookups(body)
	if err != nil {
		return nil, err
	}
	encoded, ok := v.keys.Get(digest)
	if !ok {
		return nil, enclave.ErrKeysMissing
	}
	keys := expandedKeys.Get().(*scheme.Keys)
	defer expandedKeys.Put(keys)
	if err := keys.Parse(encoded); err != nil {
		return nil, err
	}

	size := v.layout.Shape().ReplySize()
	output := make([]byte, len(queries)*size)
	jobs := make([]*job, len(queries))
	for i, query := range queries {
		jobs[i] = &job{
			table: v.tables[i%len(v.tables)],
			keys:  keys,
			query: query,
			reply: output[i*size:][:size],
		}
	}
	if err := v.queue.run(ctx, jobs); err != nil {
		return nil, err
	}
	return output, nil
}
