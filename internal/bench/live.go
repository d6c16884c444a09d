package bench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/argos/argos/internal/bench/figures"
	"github.com/argos/argos/internal/bench/rig"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/lattice/offheap"
)

// A lookupKind is PIR by index or by keyword, in one scheme.
type lookupKind struct {
	title string
	application
	get func(n int) ask
}

func (r *run) lookupKinds() (kinds []lookupKind) {
	for _, scheme := range []dataset.Scheme{dataset.Fold, dataset.Scan} {
		if !slices.Contains(r.Schemes, scheme.String()) {
			continue
		}
		for _, kind := range []lookupKind{{"by index", lookup, getRecords}, {"by keyword", keyedLookup, getRows}} {
			kind.scheme = scheme
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

func (r *run) livePIR(ctx context.Context) error {
	for _, log := range r.Live {
		for _, kind := range r.lookupKinds() {
			fmt.Fprintf(os.Stderr, "  %s %s, 2^%d records\n", kind.scheme, kind.title, log)
			err := r.liveLookup(ctx, kind, 1<<log)
			if errors.Is(err, errMemory) {
				r.note("%s %s was left out, with %v", kind.scheme, kind.title, err)
				continue
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *run) liveLookup(ctx context.Context, kind lookupKind, records int) error {
	s, err := r.startLive(ctx, kind.application, records)
	if err != nil {
		return err
	}
	defer s.Stop()

	l := figures.LiveLookup{Scheme: kind.scheme.String(), Data: records * recordSize}
	one := query{kind.title, kind.get(1)}
	if l.Live, err = r.liveQuery(ctx, s, one); err != nil {
		return err
	}
	if l.Read, err = r.plainRead(ctx, l.Data); err != nil {
		return err
	}
	// A replay lets the four start together, which their own encrypting on these cores would not.
	replay := crowd{server: s.Server, inputs: s.user.last.Inputs}
	l.FourClients, _, err = r.serverTime(ctx, s, func() error {
		_, err := replay.batch(ctx, 4)
		return err
	})
	if err != nil {
		return err
	}
	l.FourKeys, _, err = r.serverTime(ctx, s, func() error { return kind.get(4)(ctx, s.user.client, records) })
	if err != nil {
		return err
	}
	if err := s.readMemory(&l.Live); err != nil {
		return err
	}
	r.report.LivePIR = append(r.report.LivePIR, l)
	return nil
}

func (r *run) livePSI(ctx context.Context) error {
	s, err := r.startLive(ctx, match, 1<<r.LogRecords)
	if err != nil {
		return err
	}
	defer s.Stop()
	for _, q := range match.queries {
		l, err := r.liveQuery(ctx, s, q)
		if err != nil {
			return err
		}
		if err := s.readMemory(&l); err != nil {
			return err
		}
		r.report.LivePSI = append(r.report.LivePSI, l)
	}
	return nil
}

// A liveServer has just loaded its dataset, and has one user.
type liveServer struct {
	*rig.Server
	user    *recorder
	records int
	load    figures.Millis
}

func (r *run) startLive(ctx context.Context, a application, records int) (liveServer, error) {
	w, err := r.workload(ctx, a, records, 1)
	if err != nil {
		return liveServer{}, err
	}
	if err := r.warm(ctx, w); err != nil {
		return liveServer{}, err
	}
	server, err := r.rig.StartServer(ctx, w, false)
	if err != nil {
		return liveServer{}, err
	}
	used, usageErr := server.Usage()
	user, userErr := newRecorder(server)
	if err := errors.Join(usageErr, userErr); err != nil {
		server.Stop()
		return liveServer{}, err
	}
	return liveServer{Server: server, user: user, records: records, load: figures.Ms(used.IO + used.Processing)}, nil
}

func (s liveServer) readMemory(l *figures.Live) (err error) {
	if l.Memory, err = s.PeakMemory(); err != nil {
		return err
	}
	l.OtherMemory, err = s.OthersPeakMemory()
	return err
}

func (r *run) liveQuery(ctx context.Context, s liveServer, q query) (figures.Live, error) {
	reading, err := rig.ReadStopwatch(ctx, s)
	if err != nil {
		return figures.Live{}, err
	}
	l := figures.Live{Query: q.name, Records: s.records, Kernels: reading.Kernels, Load: s.load}
	l.One, l.Enclave, err = r.serverTime(ctx, s, func() error { return q.ask(ctx, s.user.client, s.records) })
	if err != nil {
		return figures.Live{}, err
	}
	l.Up = length(s.user.last.Inputs)
	l.Down = length(s.user.last.Outputs)
	l.Keys = length(s.user.keys)
	return l, nil
}

// serverTime returns the processor time that an operation costs all the server's processes, and
// the enclave alone. It takes the mean, since a median would leave out the garbage collector. The
// first rounds, which upload any keys and grow the heaps, do not count.
func (r *run) serverTime(ctx context.Context, s liveServer, op func() error) (all, enclave figures.Millis, err error) {
	for began := time.Now(); ; {
		if err := op(); err != nil {
			return 0, 0, err
		}
		if time.Since(began) >= r.Budget/4 {
			break
		}
	}
	before, err := s.Usage()
	if err != nil {
		return 0, 0, err
	}
	var rounds figures.Millis
	err = r.repeat(ctx, r.Budget, func(int) error {
		rounds++
		return op()
	})
	if err != nil {
		return 0, 0, err
	}
	after, err := s.Usage()
	enclave = figures.Ms(after.Processing-before.Processing) / rounds
	return enclave + figures.Ms(after.IO-before.IO)/rounds, enclave, err
}

// plainRead returns the processor time in which one core reads memory like an enclave's, by
// searching it with the runtime's vector code for a byte that is not there.
func (r *run) plainRead(ctx context.Context, size int) (figures.Millis, error) {
	memory, err := offheap.Alloc(size)
	if err != nil {
		return 0, err
	}
	defer offheap.Free(memory)
	for i := 0; i < size; i += os.Getpagesize() {
		memory[i] = 1 // untouched pages would all be one page of zeros
	}

	var times []figures.Millis
	err = r.repeat(ctx, r.Budget/4, func(int) error {
		before, err := rig.OwnTime()
		if err != nil {
			return err
		}
		if bytes.IndexByte(memory, 2) >= 0 {
			return errors.New("fresh memory was not clear")
		}
		after, err := rig.OwnTime()
		times = append(times, figures.Ms(after-before))
		return err
	})
	if err != nil {
		return 0, err
	}
	return figures.Median(times), nil
}
