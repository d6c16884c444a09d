package bench

import (
	"context"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"gonum.org/v1/gonum/floats"

	"github.com/argos/argos/internal/bench/figures"
	"github.com/argos/argos/internal/bench/rig"
)

// A crowd is clients that all replay one exchange.
type crowd struct {
	server *rig.Server
	inputs [][]byte
}

func (r *run) clients(ctx context.Context) error {
	table, err := r.workload(ctx, lookup, 1<<r.LogRecords, 1)
	if err != nil {
		return err
	}
	for _, w := range []rig.Workload{echo(0), table} {
		for _, place := range []string{figures.Outside, figures.Inside} {
			fmt.Fprintf(os.Stderr, "  %s, HTTP %s the monitor's process\n", w.Name(), place)
			if err := r.serveCrowd(ctx, w, place); err != nil {
				return err
			}
		}
	}
	return nil
}

// serveCrowd measures one workload with the HTTP side in one place.
func (r *run) serveCrowd(ctx context.Context, w rig.Workload, place string) error {
	const pirClients = 32 // several passes over memory
	server, err := r.rig.StartServer(ctx, w, place == figures.Inside)
	if err != nil {
		return err
	}
	defer server.Stop()

	c := crowd{server: server, inputs: [][]byte{make([]byte, 32)}}
	most := r.Clients
	if w.Dataset != "" {
		most = min(pirClients, most)
		if c.inputs, err = recordLookup(ctx, server, 1<<r.LogRecords); err != nil {
			return err
		}
	}
	l := figures.Load{Workload: w.Name(), HTTP: place}
	if err := r.load(ctx, c, most, &l); err != nil {
		return err
	}
	r.report.Clients = append(r.report.Clients, l)
	return nil
}

func recordLookup(ctx context.Context, server *rig.Server, records int) ([][]byte, error) {
	user, err := newRecorder(server)
	if err != nil {
		return nil, err
	}
	if err := getRecords(1)(ctx, user.client, records); err != nil {
		return nil, err
	}
	return user.last.Inputs, nil
}

// load fits batches of up to most clients, and checks the fits on other loads.
func (r *run) load(ctx context.Context, c crowd, most int, l *figures.Load) error {
	heldOut := most * 3 / 2
	sizes := []int{1, most / 8, most / 4, most / 2, most, heldOut}
	if _, err := c.batch(ctx, heldOut); err != nil { // opens the connections
		return err
	}
	// Every round takes every size, so that drift does not tilt the line.
	samples := make([][]figures.Batch, len(sizes))
	rounds := 3
	if r.Quick {
		rounds = 1
	}
	began := time.Now()
	for i := 0; i < rounds || time.Since(began) < r.Budget; i++ {
		for j, n := range sizes {
			b, err := c.batch(ctx, n)
			if err != nil {
				return err
			}
			samples[j] = append(samples[j], b)
		}
	}
	for _, s := range samples[:len(sizes)-1] {
		l.Batches = append(l.Batches, medianBatch(s))
	}
	l.Fit(r.report.Machine.Cores)
	unfitted := medianBatch(samples[len(sizes)-1])
	l.HeldOut = figures.NewCheck(heldOut, float64(l.Time.At(heldOut)), float64(unfitted.Time))

	// A client waits out the quote under way and then its own, so the TPM holds n
	// clients to n exchanges in two quotes. Twice that many fill the processor.
	rate := l.Advice.PerSecondHere
	twoQuotes := 2 * float64(r.quote.TPM) / 1000
	n := min(max(heldOut, int(2*rate*twoQuotes)), rig.MaxClients)
	predicted := min(rate, float64(n)/twoQuotes)
	measured, err := c.steady(ctx, n, max(int(r.Budget.Seconds()*predicted)/n, 1))
	l.Steady = figures.NewCheck(n, predicted, measured)
	return err
}

func medianBatch(rounds []figures.Batch) figures.Batch {
	median := func(cell func(figures.Batch) figures.Millis) figures.Millis {
		return figures.Median(column(rounds, cell))
	}
	b := figures.Batch{
		Clients:    rounds[0].Clients,
		Time:       median(func(b figures.Batch) figures.Millis { return b.Time }),
		Median:     median(func(b figures.Batch) figures.Millis { return b.Median }),
		P99:        median(func(b figures.Batch) figures.Millis { return b.P99 }),
		IO:         median(func(b figures.Batch) figures.Millis { return b.IO }),
		Processing: median(func(b figures.Batch) figures.Millis { return b.Processing }),
		ClientSide: median(func(b figures.Batch) figures.Millis { return b.ClientSide }),
	}
	b.Throughput = 1000 * float64(b.Clients) / float64(b.Time)
	return b
}

// batch has n clients start an exchange at once, and waits until all have verified.
func (c crowd) batch(ctx context.Context, n int) (figures.Batch, error) {
	before, err := c.server.Usage()
	if err != nil {
		return figures.Batch{}, err
	}
	group, ctx := errgroup.WithContext(ctx)
	latencies := make([]figures.Millis, n)
	began := time.Now()
	for i := range latencies {
		group.Go(func() error {
			_, err := c.server.Exchange(ctx, c.inputs)
			latencies[i] = figures.Ms(time.Since(began))
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return figures.Batch{}, err
	}
	after, err := c.server.Usage()
	return figures.Batch{
		Clients:    n,
		Time:       figures.Quantile(latencies, 1),
		Median:     figures.Median(latencies),
		P99:        figures.Quantile(latencies, 0.99),
		IO:         figures.Ms(after.IO - before.IO),
		Processing: figures.Ms(after.Processing - before.Processing),
		ClientSide: figures.Ms(after.Clients - before.Clients),
	}, err
}

// steady returns the exchanges a second of n clients that never pause. Answers
// come in lumps, so it sums the clients' own rates and counts in no window. Each
// client is timed once all have had an answer, and goes on until all have been timed.
func (c crowd) steady(ctx context.Context, n, timed int) (float64, error) {
	group, ctx := errgroup.WithContext(ctx)
	rates := make([]float64, n)
	var answered, finished atomic.Int64
	for i := range rates {
		group.Go(func() (err error) {
			exchangeWhile := func(more func(done int) bool) {
				for done := 0; err == nil && more(done); done++ {
					_, err = c.server.Exchange(ctx, c.inputs)
				}
			}
			exchangeWhile(func(done int) bool { return done < 1 })
			answered.Add(1)
			exchangeWhile(func(int) bool { return answered.Load() < int64(n) })
			began := time.Now()
			exchangeWhile(func(done int) bool { return done < timed })
			rates[i] = float64(timed) / time.Since(began).Seconds()
			finished.Add(1)
			exchangeWhile(func(int) bool { return finished.Load() < int64(n) })
			return err
		})
	}
	err := group.Wait()
	return floats.Sum(rates), err
}
