package server

import (
	"crypto/sha256"
	"fmt"

	"github.com/argos/argos/enclave"
	"github.com/argos/argos/fhe/internal/program"
	"github.com/argos/argos/fhe/internal/scheme"
	"github.com/argos/argos/internal/data/dataset"
)

func loadTable(r *dataset.Reader) (enclave.Version, error) {
	columns, state, err := program.ReadTable(r)
	if err != nil {
		return nil, err
	}
	return &version{
		statement: state.Statement(program.Application, program.Scheme, r.Header.Spelling()),
		size:      program.Table{Rows: int(r.Header.Records), Columns: len(columns)},
		columns:   columns,
	}, nil
}

// An encodedBlock holds, by step, the plaintexts that a program makes of N rows of the table.
type encodedBlock map[int][]scheme.Poly

// block encodes a block of the table, or finds it in the cache. The cache's key covers
// all that the encoding depends on.
func (m *machine) block(block int) encodedBlock {
	r := m.run
	if r.cost.Encoded == 0 {
		return nil
	}
	id := sha256.Sum256(fmt.Appendf(nil, "%s %s %d %d", r.version.statement.Commitment(), r.digest, m.index, block))
	if encoded, ok := blockCache.Get(id); ok {
		return encoded
	}

	columns := m.plainSteps(block)
	encoded := encodedBlock{}
	for i, s := range r.Steps {
		if len(s.Columns) > 0 {
			encoded[i] = m.lane.EncodeMatrix(pick(columns, s.Columns), r.cost.Shapes[i].Primes)
		}
	}
	m.lane.Release(columns)
	blockCache.Put(id, encoded, r.cost.Encoded)
	return encoded
}

// plainSteps computes on the table modulo t. Rows past its end are zero.
func (m *machine) plainSteps(block int) scheme.Poly {
	ring := m.lane.Plain
	values := m.lane.NewPoly(len(m.run.Plain))
	for i, s := range m.run.Plain {
		dst := values[i]
		switch s.Op {
		case program.Load:
			column := m.run.version.columns[s.Index][block*len(dst):]
			clear(dst)
			for j, x := range column[:min(len(column), len(dst))] {
				dst[j] = ring.Residue(x % int64(ring.Q()))
			}
		case program.Combine:
			scheme.Fill(dst, s.Constant[m.index].Residue(ring))
			for k, a := range s.Args {
				ring.MulScalarAdd(dst, values[a], s.Weights[m.index][k].Residue(ring))
			}
		case program.Multiply:
			ring.Mul(dst, values[s.Args[0]], values[s.Args[1]])
		}
	}
	return values
}
