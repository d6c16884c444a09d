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
	base, err := m.baseOfLoad(parent)
	if err != nil {
		return err
	}
	l := &load{m.newResident(base.enclave)}
	if err := l.control(wire.OpLoad, base.inner); err != nil {
		return err
	}
	return keep(&m.loads, handle, l)
}

// baseOfLoad finds a load's parent: the version that a delta applies to, or for
// a whole dataset an enclave, whose inner handle is 0.
func (m *monitor) baseOfLoad(parent uint64) (resident, error) {
	if v, err := m.versions.get(parent); err == nil {
		return v.resident, nil
	}
	e, err := m.enclaves.get(parent)
	if err != nil {
		return resident{}, err
	}
	return resident{enclave: e}, nil
}

func (m *monitor) write(ctx context.Context, handle uint64, chunk []byte) error {
	l, err := m.loads.get(handle)
	if err != nil {
		return err
	}
	_, err = l.ask(ctx, wire.OpWrite, chunk)
	return err
}

// commit turns a load into a version, and returns its encoded statement.
func (m *monitor) commit(ctx context.Context, handle uint64) ([]byte, error) {
	l, err := m.loads.take(handle)
	if err != nil {
		return nil, err
	}

	encoded, err := l.ask(ctx, wire.OpCommit, nil)
	if err != nil {
		_ = l.release()
		return nil, err
	}
	var statement transcript.Statement
	if err := statement.UnmarshalBinary(encoded); err != nil {
		_ = l.release()
		return nil, fmt.Errorf("the enclave's answer: %w", err)
	}

	v := &version{resident: l.resident, statement: statement.Digest()}
	if err := keep(&m.versions, handle, v); err != nil {
		return nil, err
	}
	return encoded, nil
}
