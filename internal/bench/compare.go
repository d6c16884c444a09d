package bench

import (
	"context"
	"errors"
	"time"

	"github.com/argos/argos/internal/bench/figures"
	"github.com/argos/argos/internal/bench/papercircuit"
	"github.com/argos/argos/internal/bench/rig"
	"github.com/argos/argos/internal/bench/workload"
)

// The two sides of a comparison.
const (
	baseline = iota
	argos
)

// order alternates the side that goes first, so that drift falls on both.
func order(round int) [2]int { return [2]int{round % 2, 1 - round%2} }

// twins are one workload, running with no monitor and with one.
type twins struct {
	bare   *rig.Baseline
	server *rig.Server
}

// warm has another process touch the memory that a workload is about to take. A virtual
// machine's first touch can cost more than the load.
func (r *run) warm(ctx context.Context, w rig.Workload) error {
	_, err := r.rig.LiveBare(ctx, echo(int(w.Memory>>20)))
	return err
}

func (r *run) startTwins(ctx context.Context, w rig.Workload) (t twins, err error) {
	if err := r.warm(ctx, w); err != nil {
		return twins{}, err
	}
	if t.bare, err = r.rig.StartBaseline(ctx, w); err != nil {
		return twins{}, err
	}
	if err := r.warm(ctx, w); err != nil {
		t.bare.Stop()
		return twins{}, err
	}
	if t.server, err = r.rig.StartServer(ctx, w, false); err != nil {
		t.bare.Stop()
		return twins{}, err
	}
	return t, nil
}

func (t twins) stop() {
	t.server.Stop()
	t.bare.Stop()
}

func (t twins) side(i int) rig.Side {
	if i == baseline {
		return t.bare
	}
	return t.server
}

// evaluate returns the time that the workload's own code takes during an operation.
func evaluate(ctx context.Context, s rig.Side, operation func() error) (figures.Millis, error) {
	before, err := rig.ReadStopwatch(ctx, s)
	if err != nil {
		return 0, err
	}
	if err := operation(); err != nil {
		return 0, err
	}
	after, err := rig.ReadStopwatch(ctx, s)
	return figures.Ms(after.Evaluation - before.Evaluation), err
}

// A measurement takes one time from a side.
type measurement func(rig.Side) (figures.Millis, error)

// overhead takes one time from each side in every round.
func (r *run) overhead(ctx context.Context, t twins, budget time.Duration, m measurement) (figures.Overhead, error) {
	var times [2][]figures.Millis
	err := r.repeat(ctx, budget, func(round int) error {
		for _, side := range order(round) {
			took, err := m(t.side(side))
			if err != nil {
				return err
			}
			times[side] = append(times[side], took)
		}
		return nil
	})
	if err != nil {
		return figures.Overhead{}, err
	}
	return figures.NewOverhead(times[baseline], times[argos]), nil
}

// A trial is an exchange to replay on both sides.
type trial struct {
	name       string
	inputs     [][]byte
	evaluation measurement // times its evaluation alone
}

func (r *run) compare(ctx context.Context, t twins, x trial) (c figures.Comparison, err error) {
	var outputs [2][][]byte
	for side := range outputs {
		if outputs[side], err = t.side(side).Rehearse(ctx, x.inputs); err != nil {
			return c, err
		}
	}
	// Each process draws its own masks and OPRF key, so only sizes can agree.
	if length(outputs[baseline]) != length(outputs[argos]) {
		return c, errors.New("the baseline and the enclave answer differently")
	}
	c = figures.Comparison{Name: x.name, Up: length(x.inputs), Down: length(outputs[argos])}

	if c.Evaluation, err = r.overhead(ctx, t, r.Budget, x.evaluation); err != nil {
		return c, err
	}
	endToEnd := func(s rig.Side) (figures.Millis, error) {
		return stopwatch(func() error {
			_, err := s.Exchange(ctx, x.inputs)
			return err
		})
	}
	if c.EndToEnd, err = r.overhead(ctx, t, r.Budget/4, endToEnd); err != nil {
		return c, err
	}
	c.Crossing, c.CrossingShare, err = r.crossing(ctx, t.server, x.inputs)
	return c, err
}

// crossing is what calls spend in the monitor and the enclave besides evaluation,
// and its percentage of their time there. Both times are of the same calls, so the
// difference holds none of their noise.
func (r *run) crossing(ctx context.Context, s *rig.Server, inputs [][]byte) (figures.Millis, float64, error) {
	var times []figures.Millis
	var percents []float64
	err := r.repeat(ctx, r.Budget/4, func(int) error {
		var calls figures.Millis
		evaluation, err := evaluate(ctx, s, func() (err error) {
			calls, err = timeCalls(ctx, s, inputs)
			return err
		})
		times = append(times, calls-evaluation)
		percents = append(percents, float64(100*(calls-evaluation)/calls))
		return err
	})
	if err != nil {
		return 0, 0, err
	}
	return figures.Median(times), figures.Median(percents), nil
}

// timeCalls makes calls, and returns their time as the HTTP side sees it.
func timeCalls(ctx context.Context, s *rig.Server, inputs [][]byte) (figures.Millis, error) {
	before, err := s.CallTime(ctx)
	if err != nil {
		return 0, err
	}
	if _, err := s.Rehearse(ctx, inputs); err != nil {
		return 0, err
	}
	after, err := s.CallTime(ctx)
	return figures.Ms(after - before), err
}

func length(messages [][]byte) (total int) {
	for _, m := range messages {
		total += len(m)
	}
	return total
}

func (r *run) circuits(ctx context.Context) error {
	for _, name := range papercircuit.Names {
		t, err := r.startTwins(ctx, rig.Workload{Args: r.enclaveArgs("circuit", name)})
		if err != nil {
			return err
		}
		c, err := r.compare(ctx, t, trial{
			name:   name,
			inputs: [][]byte{make([]byte, workload.Traffic[name].Up)},
			evaluation: func(s rig.Side) (figures.Millis, error) {
				fastest, err := rig.Ask[time.Duration](ctx, s, "")
				return figures.Ms(fastest), err
			},
		})
		t.stop()
		if err != nil {
			return err
		}
		r.report.Circuits = append(r.report.Circuits, c)
	}
	return nil
}
