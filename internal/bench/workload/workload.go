// Package workload is the benchmark's enclave: PIR, PSI, the paper's circuits and
// an echo, each inside a stopwatch that the benchmark reads with a call.
package workload

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/argos/argos/enclave"
	"github.com/argos/argos/internal/bench/papercircuit"
	"github.com/argos/argos/internal/lattice/simd"
	pir "github.com/argos/argos/pir/server"
	psi "github.com/argos/argos/psi/server"
)

// Stopwatch is the input that is answered with a [Reading] in JSON.
const Stopwatch = "argos-bench: read the stopwatch"

// A Reading is time spent inside the application's own code.
type Reading struct {
	Load       time.Duration
	Evaluation time.Duration // all calls so far
	Kernels    string        // the family that did the work
}

// KernelsFlag comes before the name of a family of kernels. An enclave has no environment.
const KernelsFlag = "--kernels"

// HoldKernels makes this process use the named family from now on.
func HoldKernels(name string) error {
	level, err := simd.Parse(name)
	if err != nil {
		return err
	}
	simd.Force(level)
	return nil
}

// Serve runs the workload that args name: pir, psi, echo MEBIBYTES or circuit NAME.
// [KernelsFlag] may follow.
func Serve(args []string) error {
	if at := len(args) - 2; at > 0 && args[at] == KernelsFlag {
		if err := HoldKernels(args[at+1]); err != nil {
			return err
		}
		args = args[:at]
	}
	var load func(io.Reader) (enclave.Version, error)
	switch command := strings.Join(args, " "); {
	case command == "pir":
		load = pir.Load
	case command == "psi":
		load = psi.Load
	case len(args) == 2 && args[0] == "echo":
		load = func(io.Reader) (enclave.Version, error) { return newEcho(args[1]) }
	case len(args) == 2 && args[0] == "circuit" && slices.Contains(papercircuit.Names, args[1]):
		load = func(io.Reader) (enclave.Version, error) { return newCircuit(args[1]) }
	default:
		return errors.New("run `argos bench`, which starts this program")
	}
	return enclave.Serve(func(dataset io.Reader) (enclave.Version, error) {
		began := time.Now()
		version, err := load(dataset)
		if err != nil {
			return nil, err
		}
		return &timed{Version: version, load: time.Since(began)}, nil
	})
}

// timed is never closed: each process serves one version, and ends with it.
type timed struct {
	enclave.Version
	load       time.Duration
	evaluation atomic.Int64
}

func (t *timed) Open() enclave.Exchange { return timedExchange{t, t.Version.Open()} }

type timedExchange struct {
	version *timed
	inner   enclave.Exchange
}

func (x timedExchange) Call(ctx context.Context, input []byte) ([]byte, error) {
	if string(input) == Stopwatch {
		return json.Marshal(Reading{
			Load:       x.version.load,
			Evaluation: time.Duration(x.version.evaluation.Load()),
			Kernels:    simd.Current().String(),
		})
	}
	began := time.Now()
	output, err := x.inner.Call(ctx, input)
	x.version.evaluation.Add(int64(time.Since(began)))
	return output, err
}

func (x timedExchange) Close() error {
	if c, ok := x.inner.(io.Closer); ok {
		return c.Close()
	}
	return nil
}
