package server

import (
	"context"
	"fmt"

	"github.com/argos/argos/fhe/internal/program"
	"github.com/argos/argos/fhe/internal/scheme"
)

// A machine runs the steps of a checked program for one job.
type machine struct {
	run   *run
	index int // of the lane
	lane  *scheme.Lane
	keys  scheme.Keys
	input []byte
}

// evaluate returns the value of each step that is an output, and nil for the others.
func (m *machine) evaluate(ctx context.Context, block int) ([]scheme.Ciphertext, error) {
	table := m.block(block)
	values := make([]scheme.Ciphertext, len(m.run.Steps))
	for i, s := range m.run.Steps {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		value, err := m.step(s, pick(values, s.Args), table[i])
		if err != nil {
			return nil, err
		}
		values[i] = value

		m.releaseIfDead(values, i, i)
		for _, arg := range s.Args {
			m.releaseIfDead(values, arg, i)
		}
	}
	return values, nil
}

// step computes one value from its operands and, if it reads the table, its plaintexts.
func (m *machine) step(s program.Step, args []scheme.Ciphertext, plaintexts []scheme.Poly) (scheme.Ciphertext, error) {
	l := m.lane
	switch s.Op {
	case program.Load:
		size := l.InputSize(m.run.Primes)
		return l.DecodeInput(m.input[s.Index*size:][:size], m.run.Primes)
	case program.Combine:
		return l.Combine(s.Primes, args, s.Weights[m.index], s.Constant[m.index]), nil
	case program.Multiply:
		return l.Multiply(args[0], args[1]), nil
	case program.Relinearize:
		return l.Relinearize(args[0], m.keys), nil
	case program.Rescale:
		return l.Rescale(args[0]), nil
	case program.Matrix:
		return l.MatrixProduct(plaintexts, args[0], m.keys), nil
	case program.AddColumn:
		return l.AddColumn(args[0], plaintexts[0]), nil
	}
	return nil, fmt.Errorf("the program has the unknown operation %d", s.Op) // Check refuses it first
}

// releaseIfDead recycles a value that no step after this one reads.
func (m *machine) releaseIfDead(values []scheme.Ciphertext, value, step int) {
	if m.run.cost.LastUse[value] == step {
		m.lane.Release(values[value]...)
		values[value] = nil
	}
}

func pick[T any](values []T, indexes []int) []T {
	picked := make([]T, len(indexes))
	for k, i := range indexes {
		picked[k] = values[i]
	}
	return picked
}
