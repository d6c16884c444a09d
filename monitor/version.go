package monitor

import (
	"context"
	"fmt"

	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/transcript"
)

// A load is a dataset or a delta on its way into an enclave. The monitor need
// not hash it: the enclave's statement commits to what it made of the bytes.
type load struct{ resident }

// A version is a finished load, with the statement that the enclave gave for it.
type version struct {
	resident
	statement transcript.Digest
}

func (m *monitor) startLoad(handle, parent uint64) error {
	var base resident
	if v, err := m.versions.get(parent); err == nil {
		base = v.resident
	} else if base.enclave, err = m.enclaves.get(parent); err != nil {
		return err
	}
	l := &load{resident{base.enclave, m.inner.Add(1)}}
	if err := l.control(wire.OpLoad, base.inner); err != nil {
		return err
	}
	return keep(&m.loads, handle, l)
}

func (m *monitor) write(ctx context.Context, handle uint64, chunk []byte) error {
	l, err := m.loads.get(handle)
	if err == nil {
		_, err = l.ask(ctx, wire.OpWrite, chunk)
	}
	return err
}

func (m *monitor) commit(ctx context.Context, handle uint64) ([]byte, error) {
	l, err := m.loads.take(handle)
	if err != nil {
		return nil, err
	}
	var statement transcript.Statement
	encoded, err := l.ask(ctx, wire.OpCommit, nil)
	if err == nil {
		if err = statement.UnmarshalBinary(encoded); err != nil {
			err = fmt.Errorf("the enclave's answer: %w", err)
		}
	}
	if err != nil {
		_ = l.release()
		return nil, err
	}
	return encoded, keep(&m.versions, handle, &version{l.resident, statement.Digest()})
}
