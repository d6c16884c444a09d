// Package vectorserver is the enclave's half of rlwe-search/1. Start with [Load].
//
// It holds no secrets: it sees only encrypted queries, and anyone may read the vectors through it.
package vectorserver

import (
	"context"
	"io"

	"github.com/argos/argos/enclave"
	"github.com/argos/argos/fhe/internal/program"
	"github.com/argos/argos/fhe/internal/vectors"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/transcript"
)

// Load validates the rest of a dataset of vectors, and prepares it for queries. The version accepts
// deltas, and must be closed to release its memory.
func Load(r *dataset.Reader) (enclave.Version, error) {
	d, err := vectors.Describe(r.Header)
	if err != nil {
		return nil, err
	}

	b := newBuilder(d.Layout(r.Shard.Index, r.Shard.Count))
	state, err := r.Read(b.addRecord)
	if err != nil {
		b.matrix.release()
		return nil, err
	}
	return &version{state: state, matrix: b.matrix}, nil
}

// Memory estimates the bytes that an enclave needs to hold the vectors, and to answer one call.
func Memory(l vectors.Layout) uint64 {
	const runtime = 32 << 20
	total := uint64(runtime + 4*l.Count)
	for first := 0; first < l.Blocks(); first += tileBlocks {
		total += uint64(tileSize(l, first))
	}
	// A query takes a mask beside each body, in words. The collector lets all of that double.
	call := l.Batch()*(l.QuerySize()+l.ReplySize(l.Part(0))) + 2*8*vectors.N*l.Chunks()
	return total + 2*uint64(call)
}

// A version serves one state of the vectors.
type version struct {
	state  *dataset.State
	matrix *matrix
}

func (v *version) Statement() transcript.Statement {
	return v.state.Statement(program.Application, vectors.Scheme, nil)
}

func (v *version) Open() enclave.Exchange { return exchange{v.matrix} }

func (v *version) Close() error {
	v.matrix.release()
	return nil
}

func (v *version) Update(delta io.Reader) (enclave.Version, error) {
	state, changes, err := v.state.Update(delta)
	if err != nil {
		return nil, err
	}
	d, err := vectors.Describe(state.Header)
	if err != nil {
		return nil, err
	}

	b := newBuilder(d.Layout(state.Shard.Index, state.Shard.Count))
	if err := b.addChanged(v.matrix, changes); err != nil {
		b.matrix.release()
		return nil, err
	}
	return &version{state: state, matrix: b.matrix}, nil
}

// An exchange keeps nothing between calls.
type exchange struct{ matrix *matrix }

func (x exchange) Call(ctx context.Context, input []byte) ([]byte, error) {
	l := x.matrix.layout
	part, queries, err := l.ParseCall(input)
	if err != nil {
		return nil, err
	}

	size := l.ReplySize(l.Part(part))
	output := make([]byte, len(queries)*size)
	query := newQuery(l)
	for i, encoded := range queries {
		if err := vectors.DecodeQuery(encoded, query.set); err != nil {
			return nil, err
		}
		if err := x.matrix.scan(ctx, output[i*size:], query, part); err != nil {
			return nil, err
		}
	}
	return output, nil
}
