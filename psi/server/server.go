// Package server is the enclave half of private set intersection. Give [Load] to [enclave.Serve].
//
// It draws an OPRF key for each dataset that it loads, and keeps that key through deltas. An exchange
// is one call that evaluates the OPRF on the client's blinded items, and then a number of encrypted
// queries that is fixed by the size of that call.
package server

import (
	"fmt"
	"io"
	"math"
	"runtime/debug"

	"github.com/dustin/go-humanize"

	"github.com/argos/argos/enclave"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/lattice/offheap"
	"github.com/argos/argos/psi/internal/oprf"
	"github.com/argos/argos/psi/internal/protocol"
	"github.com/argos/argos/transcript"
)

// Load reads a dataset from `argos dataset build psi`. The version is an [enclave.Updater] and an
// [io.Closer]. A set that needs more memory than the process may have is refused before any work.
func Load(file io.Reader) (enclave.Version, error) {
	reader, err := dataset.NewReader(file)
	if err != nil {
		return nil, err
	}
	layout, err := plan(reader.Header, reader.Shard)
	if err != nil {
		return nil, err
	}

	key := oprf.NewKey()
	members := newCollector(key, layout)
	state, err := reader.Read(func(r dataset.Record) error {
		members.add(&r)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return newVersion(key, state, layout, members.finish())
}

// Memory estimates the most bytes that loading and serving a set take, or says why one server cannot
// hold it. labelBytes is the stored length of the longest label, and zero for a set without labels.
// While a new version replaces an old one, both take their memory.
func Memory(items uint64, labelBytes int) (uint64, error) {
	header := dataset.Header{Kind: dataset.Set, MaxValue: uint32(min(uint64(labelBytes), math.MaxUint32))}
	if labelBytes > 0 {
		header.Columns = make([]dataset.Column, 1)
	}
	layout, err := protocol.NewLayout(header, items, 1)
	if err != nil {
		return 0, err
	}
	return layout.ServingMemory(), nil
}

// plan lays a shard out, if it fits in memory.
func plan(header dataset.Header, shard dataset.Shard) (protocol.Layout, error) {
	layout, err := protocol.NewLayout(header, shard.Records, shard.Count)
	if err != nil {
		return layout, err
	}
	trial, err := offheap.Alloc(int(min(layout.ServingMemory(), math.MaxInt)))
	if err != nil {
		return layout, fmt.Errorf(
			"serving %d items takes about %s of memory, which the enclave cannot have: "+
				"give it more, or split the set with --shards",
			shard.Records, humanize.IBytes(layout.ServingMemory()))
	}
	offheap.Free(trial)
	return layout, nil
}

type version struct {
	key     *oprf.Key
	state   *dataset.State
	members *members
	tables  *tables
}

func newVersion(key *oprf.Key, state *dataset.State, layout protocol.Layout, m *members) (enclave.Version, error) {
	tables, err := buildTables(layout, m)
	if err != nil {
		return nil, err
	}
	debug.FreeOSMemory() // of the build, so that a server's memory is steady from the start
	return &version{key: key, state: state, members: m, tables: tables}, nil
}

func (v *version) Statement() transcript.Statement {
	return v.state.Statement(protocol.Application, protocol.Scheme, v.tables.layout.Marshal())
}

func (v *version) Open() enclave.Exchange { return &exchange{version: v} }

// Update evaluates the OPRF only on what changed, but builds every table anew: a change to one slot
// changes all of a plaintext, and a few hundred items touch nearly every plaintext.
func (v *version) Update(delta io.Reader) (enclave.Version, error) {
	state, changes, err := v.state.Update(delta)
	if err != nil {
		return nil, err
	}
	layout, err := plan(state.Header, state.Shard)
	if err != nil {
		return nil, err
	}
	members := v.members.apply(changes, newCollector(v.key, layout))
	return newVersion(v.key, state, layout, members)
}

func (v *version) Close() error {
	offheap.Free(v.tables.memory)
	return nil
}
