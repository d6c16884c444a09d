package fhe

import (
	"errors"
	"slices"
	"testing"

	"github.com/argos/argos/client"
	"github.com/argos/argos/fhe/internal/program"
	"github.com/argos/argos/fhe/internal/scheme"
	"github.com/argos/argos/internal/test/testenv"
	"github.com/argos/argos/verifier"
)

// largestRequest starts a program of nearly the greatest size, which counts as a quarter of
// the memory that the enclave keeps for exchanges.
func largestRequest() []byte {
	const operands = 100
	p := program.Program{Set: scheme.Sets[0], Primes: 1, PlainWidth: 20, Lanes: 1, Inputs: 1}
	p.Steps = []program.Step{{Op: program.Load}}
	p.Outputs = []program.Output{{Sum: true}}
	sum := program.Step{
		Op:       program.Combine,
		Primes:   1,
		Args:     make([]int, operands),
		Weights:  [][]scheme.Constant{make([]scheme.Constant, operands)},
		Constant: make([]scheme.Constant, 1),
	}
	empty := len(p.Marshal())
	p.Steps = append(p.Steps, sum)
	count := (program.MaxSize - empty) / (len(p.Marshal()) - empty)
	p.Steps = append(p.Steps, slices.Repeat([]program.Step{sum}, count-1)...)
	return program.Request{Chunks: 1, Program: p.Marshal()}.Append(nil)
}

func TestKilledClientsDoNotKeepOthersOut(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	s := testenv.Start(t, testenv.Options{})
	request := largestRequest()

	// After a failed check a client sends nothing more, just as if it had been killed.
	startAndVanish := func(shards []*client.Target) error {
		if _, err := shards[0].Open().Call(t.Context(), request); err != nil {
			return err
		}
		return verifier.ErrFailed
	}
	for i := range 5 { // the fifth gets in once the first has stalled
		err := s.Client().Run(t.Context(), program.Application, "", startAndVanish)
		if !errors.Is(err, verifier.ErrFailed) {
			t.Fatalf("large client %d: %v", i+1, err)
		}
	}

	result, err := Run(t.Context(), s.Client(), outputs("sum(a*b)"), small)
	if err != nil || result.Outputs[0].Values[0] != "90" {
		t.Errorf("got %v, %v", result, err)
	}
}
