package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/argos/argos/internal/bench/figures"
	"github.com/argos/argos/internal/bench/rig"
	"github.com/argos/argos/internal/data/dataset"
)

func (r *run) pirBreakdown(ctx context.Context) (err error) {
	r.report.PIR, err = r.breakdown(ctx, lookup)
	return err
}

func (r *run) psiBreakdown(ctx context.Context) (err error) {
	r.report.PSI, err = r.breakdown(ctx, match)
	return err
}

func (r *run) breakdown(ctx context.Context, a application) (*figures.Breakdown, error) {
	empty, err := r.emptyEnclave(ctx)
	if err != nil {
		return nil, err
	}
	b := &figures.Breakdown{Records: 1 << r.LogRecords, Setup: empty.Setup, Attest: empty.Attest}
	w, err := r.workload(ctx, a, b.Records, 2)
	if err != nil {
		return nil, err
	}
	if b.Hash, err = r.median(ctx, 0, func() error { return commit(w.Dataset) }); err != nil {
		return nil, err
	}
	t, err := r.startTwins(ctx, w)
	if err != nil {
		return nil, err
	}
	defer t.stop()
	if b.Preprocessing.Baseline, err = loadTime(ctx, t.bare); err != nil {
		return nil, err
	}
	if b.Preprocessing.Argos, err = loadTime(ctx, t.server); err != nil {
		return nil, err
	}

	user, err := newRecorder(t.server)
	if err != nil {
		return nil, err
	}
	for _, q := range a.queries {
		if err := q.ask(ctx, user.client, b.Records); err != nil {
			return nil, err
		}
		if _, err := t.bare.Exchange(ctx, user.keys); err != nil {
			return nil, err
		}
		c, err := r.compare(ctx, t, replay(ctx, q.name, user.last.Inputs))
		if err != nil {
			return nil, err
		}
		b.Queries = append(b.Queries, c)
	}
	return b, nil
}

func loadTime(ctx context.Context, s rig.Side) (figures.Millis, error) {
	reading, err := rig.ReadStopwatch(ctx, s)
	return figures.Ms(reading.Load), err
}

// replay is the trial of a recorded exchange.
func replay(ctx context.Context, name string, inputs [][]byte) trial {
	evaluation := func(s rig.Side) (figures.Millis, error) {
		return evaluate(ctx, s, func() error {
			_, err := s.Rehearse(ctx, inputs)
			return err
		})
	}
	return trial{name: name, inputs: inputs, evaluation: evaluation}
}

// commit validates a dataset and computes its commitment, as every load does.
func commit(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = dataset.Load(file)
	return err
}

func (r *run) growth(ctx context.Context) error {
	for _, a := range []application{lookup, match} {
		for _, log := range slices.Compact(slices.Sorted(slices.Values(r.Growth))) {
			fmt.Fprintf(os.Stderr, "  %s, 2^%d records\n", a.name, log)
			err := r.grow(ctx, a, 1<<log)
			if errors.Is(err, errMemory) {
				r.note("growth stopped early, with %v", err)
				break
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *run) grow(ctx context.Context, a application, records int) error {
	w, err := r.workload(ctx, a, records, 1)
	if err != nil {
		return err
	}
	server, err := r.rig.StartServer(ctx, w, false)
	if err != nil {
		return err
	}
	defer server.Stop()
	user, err := newRecorder(server)
	if err != nil {
		return err
	}
	for _, q := range a.queries {
		step, err := r.step(ctx, server, func() error { return q.ask(ctx, server.Client, records) })
		if err != nil {
			return err
		}
		if err := q.ask(ctx, user.client, records); err != nil {
			return err
		}
		step.Query = q.name
		step.Records = records
		step.Up = length(user.last.Inputs)
		step.Down = length(user.last.Outputs)
		step.Keys = length(user.keys)
		r.report.Growth = append(r.report.Growth, step)
	}
	slices.SortStableFunc(r.report.Growth, func(x, y figures.Step) int { return cmp.Compare(x.Query, y.Query) })
	return nil
}

// step times a query. The first round uploads any keys, and the median leaves it out.
func (r *run) step(ctx context.Context, server *rig.Server, ask func() error) (step figures.Step, err error) {
	var evaluations, wholes []figures.Millis
	err = r.repeat(ctx, 0, func(int) error {
		evaluation, err := evaluate(ctx, server, func() error {
			whole, err := stopwatch(ask)
			wholes = append(wholes, whole)
			return err
		})
		evaluations = append(evaluations, evaluation)
		return err
	})
	if err != nil {
		return step, err
	}
	if step.Load, err = loadTime(ctx, server); err != nil {
		return step, err
	}
	step.Evaluation = figures.Median(evaluations)
	step.Whole = figures.Median(wholes)
	step.Memory, err = server.PeakMemory()
	return step, err
}
