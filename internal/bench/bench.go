// Package bench takes the measurements of `argos bench`. docs/reference/benchmark.md has the method.
package bench

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/argos/argos/internal/bench/figures"
	"github.com/argos/argos/internal/bench/plan"
	"github.com/argos/argos/internal/bench/rig"
	"github.com/argos/argos/internal/bench/workload"
	"github.com/argos/argos/internal/lattice/simd"
	"github.com/argos/argos/internal/trusted/sandbox"
)

// A run is a plan under way.
type run struct {
	plan.Plan
	rig    rig.Rig
	report figures.Report
	memory uint64 // available at the start
	rounds int    // the fewest of a measurement, whatever its budget

	quote figures.Quote
	empty *figures.Enclave // once it has been measured
}

// Run measures the plan's sections, and prints the report. After a failure it
// still prints the sections that were finished.
func Run(ctx context.Context, p plan.Plan) error {
	r, err := newRun(ctx, p)
	if err != nil {
		return err
	}
	failure := r.measure(ctx)
	if failure != nil {
		r.note("the run stopped at %v", failure)
	}
	return errors.Join(failure, r.print())
}

func (r *run) measure(ctx context.Context) error {
	sections := map[string]func(context.Context) error{
		"quote":    r.signing,
		"enclave":  r.fixedCosts,
		"circuits": r.circuits,
		"pir":      r.pirBreakdown,
		"psi":      r.psiBreakdown,
		"live-pir": r.livePIR,
		"live-psi": r.livePSI,
		"clients":  r.clients,
		"growth":   r.growth,
	}
	for _, name := range plan.Sections {
		if !slices.Contains(r.Sections, name) {
			continue
		}
		fmt.Fprintln(os.Stderr, "measuring", name)
		if err := sections[name](ctx); err != nil {
			if ctx.Err() != nil {
				return fmt.Errorf("%s: interrupted", name)
			}
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

func newRun(ctx context.Context, p plan.Plan) (r *run, err error) {
	r = &run{Plan: p, rounds: 7}
	if p.Quick {
		r.rounds = 3
	}
	if p.Kernels != "" {
		if err := workload.HoldKernels(p.Kernels); err != nil {
			return nil, err
		}
	}
	if r.rig, err = rig.New(p.Reach, p.Dir); err != nil {
		return nil, err
	}
	r.report = figures.Report{Version: figures.Version, Quick: p.Quick, Machine: figures.Machine{
		Cores:    runtime.GOMAXPROCS(0),
		Kernels:  simd.Current().String(),
		Go:       runtime.Version(),
		TPM:      p.TPM,
		TPMDelay: figures.Ms(p.TPMDelay),
	}}
	if r.report.Machine.Processor, r.memory, err = rig.Describe(); err != nil {
		return nil, err
	}
	for _, lack := range sandbox.Lacks() {
		r.note("enclaves ran without %s", lack)
	}
	return r, r.timeSigning(ctx)
}

// enclaveArgs returns the arguments of a workload that uses the kernels.
func (r *run) enclaveArgs(args ...string) []string {
	if r.Kernels == "" {
		return args
	}
	return append(args, workload.KernelsFlag, r.Kernels)
}

func (r *run) note(format string, args ...any) {
	r.report.Notes = append(r.report.Notes, fmt.Sprintf(format, args...))
}

func (r *run) print() (err error) {
	if r.JSON {
		out := json.NewEncoder(os.Stdout)
		out.SetIndent("", "  ")
		err = out.Encode(r.report)
	} else {
		err = r.report.WriteText(os.Stdout)
	}
	if err != nil || r.Plots == "" {
		return err
	}
	paths, err := r.report.WritePlots(r.Plots)
	for _, path := range paths {
		fmt.Fprintln(os.Stderr, "wrote", path)
	}
	return err
}

// repeat runs rounds until there are enough and the budget is spent.
func (r *run) repeat(ctx context.Context, budget time.Duration, round func(i int) error) error {
	began := time.Now()
	for i := 0; i < r.rounds || time.Since(began) < budget; i++ {
		if err := round(i); err != nil {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}

// median repeats an operation, and returns its median time.
func (r *run) median(ctx context.Context, budget time.Duration, operation func() error) (figures.Millis, error) {
	var times []figures.Millis
	err := r.repeat(ctx, budget, func(int) error {
		took, err := stopwatch(operation)
		times = append(times, took)
		return err
	})
	return figures.Median(times), err
}

func stopwatch(operation func() error) (figures.Millis, error) {
	began := time.Now()
	err := operation()
	return figures.Ms(time.Since(began)), err
}

func column[T figures.Batch | rig.Life](rows []T, cell func(T) figures.Millis) []figures.Millis {
	times := make([]figures.Millis, len(rows))
	for i, row := range rows {
		times[i] = cell(row)
	}
	return times
}
