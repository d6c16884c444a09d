// Package server is the enclave half of FHE. Give [Load] to [enclave.Serve].
//
// It keeps clients' evaluation keys, and runs their compiled circuits on ciphertexts
// and, if it has one, on a table of numbers. It works out a circuit's cost, and
// refuses one past its limits, before it computes. The table is authenticated, but
// not hidden: a client can ask for any column.
//
// Given a model instead, it answers encrypted rows with the model's scores and nothing else.
package server

import (
	"bufio"
	"context"
	"errors"
	"io"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/argos/argos/enclave"
	"github.com/argos/argos/fhe/internal/budget"
	"github.com/argos/argos/fhe/internal/program"
	"github.com/argos/argos/fhe/internal/scheme"
	"github.com/argos/argos/fhe/internal/vectors/vectorserver"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/lattice/keycache"
	"github.com/argos/argos/transcript"
)

// All versions in a process share these.
var (
	keyCache   = keycache.New[*keySet](1024, 512<<20, 30*time.Minute)
	blockCache = keycache.New[encodedBlock](1024, 256<<20, 10*time.Minute)
	jobMemory  = semaphore.NewWeighted(2 * program.MaxMemory) // jobs wait for it
	heldMemory = budget.New(4 * program.MaxState)             // what exchanges keep between calls
)

// loaders has the kinds of dataset that are not tables.
var loaders = map[dataset.Kind]func(*dataset.Reader) (enclave.Version, error){
	dataset.Model:   loadModel,
	dataset.Vectors: vectorserver.Load,
}

// Load returns the service for a dataset from "argos dataset build" or, if that is
// empty, for clients' inputs alone.
func Load(dataset io.Reader) (enclave.Version, error) { return load(bufio.NewReader(dataset)) }

func load(buffered *bufio.Reader) (enclave.Version, error) {
	if _, err := buffered.Peek(1); errors.Is(err, io.EOF) {
		statement := transcript.Statement{Application: program.Application, Scheme: program.Scheme, Shards: 1}
		return &version{statement: statement}, nil
	}

	r, err := dataset.NewReader(buffered)
	if err != nil {
		return nil, err
	}
	if load, ok := loaders[r.Header.Kind]; ok {
		return load(r)
	}
	return loadTable(r)
}

// A version serves one table, or none.
type version struct {
	statement transcript.Statement
	size      program.Table
	columns   [][]int64
}

func (v *version) Statement() transcript.Statement { return v.statement }

func (v *version) Open() enclave.Exchange {
	x := &exchange{version: v}
	x.lease = heldMemory.Lease(func() { x.upload, x.run = nil, nil })
	return x
}

// An exchange is an upload of keys or a run, as its first message says.
type exchange struct {
	version *version
	upload  *upload
	run     *run
	lease   *budget.Lease // of heldMemory
}

func (x *exchange) Call(ctx context.Context, input []byte) ([]byte, error) {
	if err := x.lease.Resume(); err != nil {
		return nil, err
	}
	defer x.lease.Pause()

	switch {
	case x.upload != nil:
		return nil, x.upload.add(input)
	case x.run != nil:
		return x.run.feed(ctx, input)
	case program.IsKey(input):
		x.upload = &upload{reserve: x.lease.Reserve, keys: scheme.Keys{}}
		return nil, x.upload.add(input)
	}

	run, ciphertexts, err := x.version.start(input, x.lease.Reserve)
	if err != nil {
		return nil, err
	}
	x.run = run
	return run.feed(ctx, ciphertexts)
}

func (x *exchange) Close() error {
	x.lease.End()
	return nil
}
