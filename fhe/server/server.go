// Package server is the enclave half of FHE. Give [Load] to [enclave.Serve].
//
// It keeps clients' evaluation keys, and runs their compiled circuits on ciphertexts
// and, if it has one, on a table of numbers. It works out a circuit's cost, and
// refuses one past its limits, before it computes. The table is authenticated, but
// not hidden: a client can ask for any column.
package server

import (
	"bufio"
	"context"
	"errors"
	"io"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/argos/argos/enclave"
	"github.com/argos/argos/fhe/internal/program"
	"github.com/argos/argos/internal/lattice/keycache"
	"github.com/argos/argos/transcript"
)

// All versions in a process share these.
var (
	keyCache   = keycache.New[*keySet](1024, 512<<20, 30*time.Minute)
	blockCache = keycache.New[encodedBlock](1024, 256<<20, 10*time.Minute)
	jobMemory  = semaphore.NewWeighted(2 * program.MaxMemory) // jobs wait for it
	heldMemory = semaphore.NewWeighted(4 * program.MaxState)  // exchanges are refused without it
)

// Load returns the service for a table built by "argos dataset build table" or, if
// dataset is empty, for clients' inputs alone.
func Load(dataset io.Reader) (enclave.Version, error) {
	r := bufio.NewReader(dataset)
	if _, err := r.Peek(1); errors.Is(err, io.EOF) {
		return &version{statement: transcript.Statement{Application: program.Application, Scheme: program.Scheme, Shards: 1}}, nil
	}
	return loadTable(r)
}

type version struct {
	statement transcript.Statement
	size      program.Table
	columns   [][]int64
}

func (v *version) Statement() transcript.Statement { return v.statement }

func (v *version) Open() enclave.Exchange { return &exchange{version: v} }

// An exchange is an upload of keys or a run, as its first message says.
type exchange struct {
	version *version
	upload  *upload
	run     *run
	held    int64
}

func (x *exchange) Call(ctx context.Context, input []byte) ([]byte, error) {
	if x.upload == nil && x.run == nil {
		if program.IsKey(input) {
			x.upload = &upload{hold: x.hold}
		} else {
			var err error
			if x.run, input, err = x.version.start(input, x.hold); err != nil {
				return nil, err
			}
		}
	}
	if x.upload != nil {
		return nil, x.upload.add(input)
	}
	return x.run.feed(ctx, input)
}

// hold raises the memory that the exchange may keep between calls.
func (x *exchange) hold(bytes int64) error {
	if bytes > x.held {
		if !heldMemory.TryAcquire(bytes - x.held) {
			return enclave.ErrBusy
		}
		x.held = bytes
	}
	return nil
}

func (x *exchange) Close() error {
	heldMemory.Release(x.held)
	x.held = 0
	return nil
}
