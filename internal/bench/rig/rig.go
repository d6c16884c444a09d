// Package rig starts what the benchmark measures: a workload behind a whole
// server, the same workload with no monitor, and a monitor alone.
//
// A TPM has one PCR 23, so only one [Server] or [Monitor] may run at a time.
package rig

import (
	"context"
	"encoding/json"
	"os"
	"time"

	"github.com/argos/argos/internal/base/programs"
	"github.com/argos/argos/internal/bench/plan"
	"github.com/argos/argos/internal/bench/workload"
	"github.com/argos/argos/transcript"
)

// A Rig is a TPM, a scratch folder and the paths of the programs.
type Rig struct {
	TPM, Dir                             string
	Self, Monitor, Enclave, BenchEnclave string
}

// New finds the programs.
func New(tpm, dir string) (r Rig, err error) {
	r = Rig{TPM: tpm, Dir: dir}
	if r.Self, err = os.Executable(); err != nil {
		return Rig{}, err
	}
	if r.Monitor, err = programs.Find(programs.Monitor); err != nil {
		return Rig{}, err
	}
	if r.Enclave, err = programs.Find(programs.Enclave); err != nil {
		return Rig{}, err
	}
	if r.BenchEnclave, err = programs.Find(plan.Enclave); err != nil {
		return Rig{}, err
	}
	return r, nil
}

// A Workload is one launch of argos-bench-enclave.
type Workload struct {
	Args       []string // the first names the application, and the service
	Dataset    string   // a path, or "" for none
	Commitment transcript.Digest
	Memory     uint64 // about what serving the dataset takes
}

// Name returns the name of the application, its service and its dataset.
func (w Workload) Name() string { return w.Args[0] }

// A Side is a running workload, with a monitor or without.
type Side interface {
	// Exchange makes the calls as a client would, and returns their outputs.
	Exchange(ctx context.Context, inputs [][]byte) ([][]byte, error)
	// Rehearse makes the same calls, and waits for no quote.
	Rehearse(ctx context.Context, inputs [][]byte) ([][]byte, error)
}

// ReadStopwatch asks the workload how long its own code has run.
func ReadStopwatch(ctx context.Context, s Side) (workload.Reading, error) {
	return Ask[workload.Reading](ctx, s, workload.Stopwatch)
}

// Ask makes one call that the workload answers in JSON.
func Ask[Answer workload.Reading | time.Duration](ctx context.Context, s Side, input string) (Answer, error) {
	var answer Answer
	outputs, err := s.Rehearse(ctx, [][]byte{[]byte(input)})
	if err != nil {
		return answer, err
	}
	err = json.Unmarshal(outputs[0], &answer)
	return answer, err
}
