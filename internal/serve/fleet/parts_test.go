package fleet

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/argos/argos/internal/attest/batchlog"
	"github.com/argos/argos/internal/test/testenv"
	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/internal/web/access"
	"github.com/argos/argos/internal/web/config"
	"github.com/argos/argos/internal/web/httpwire"
	"github.com/argos/argos/transcript"
)

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// startNATS runs one server in this process, and returns its URL.
func startNATS(t *testing.T, o *natsserver.Options) string {
	t.Helper()
	o.Host, o.Port, o.NoSigs, o.StoreDir = "127.0.0.1", -1, true, t.TempDir()
	s, err := natsserver.NewServer(o)
	ok(t, err)
	s.Start()
	t.Cleanup(func() {
		s.Shutdown()
		s.WaitForShutdown()
	})
	if !s.ReadyForConnections(2 * time.Minute) {
		t.Fatal("NATS did not start")
	}
	return "nats://" + s.Addr().String()
}

func dial(t *testing.T, settings config.NATS) (*conn, error) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	c, err := connect(ctx, settings, "test", slog.New(slog.DiscardHandler))
	if err == nil {
		t.Cleanup(c.nc.Close)
	}
	return c, err
}

func newConn(t *testing.T) *conn {
	c, err := dial(t, config.NATS{URL: startNATS(t, &natsserver.Options{JetStream: true})})
	ok(t, err)
	return c
}

func TestBlobs(t *testing.T) {
	t.Parallel()
	s := newConn(t).datasets
	data := make([]byte, 3*chunkSize+1)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	for _, size := range []int{0, 1, chunkSize - 1, chunkSize, chunkSize + 1, 2 * chunkSize, len(data)} {
		name := fmt.Sprint("blob", size)
		want := slices.Clone(data[:size])
		w := s.create(t.Context(), name)
		for i, piece := range slices.Collect(slices.Chunk(want, 100_000)) {
			_, err := w.WriteAt(piece, int64(i)*100_000)
			ok(t, err)
		}
		if size > 0 {
			want[0]++
			_, err := w.WriteAt(want[:1], 0)
			ok(t, err)
		}
		if _, err := w.WriteAt(want[:0:0], chunkSize+2); err == nil {
			t.Errorf("%d bytes: a write out of place was taken", size)
		}
		if _, err := s.readAll(t.Context(), name); !errors.Is(err, jetstream.ErrMsgNotFound) {
			t.Errorf("%d bytes: reading an unfinished blob gave %v", size, err)
		}
		ok(t, w.Close())
		if got, err := s.readAll(t.Context(), name); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%d bytes came back as %d, with %v", size, len(got), err)
		}
	}
}

func TestBodiesOfEverySize(t *testing.T) {
	t.Parallel()
	c := newConn(t)
	k, err := newCaller(c)
	ok(t, err)
	_, err = c.nc.Subscribe("echo", func(m *nats.Msg) {
		c.answer(t.Context(), m, func(_ context.Context, req request, body []byte) (response, []byte, error) {
			return response{Exchange: req.Client, Evidence: make([]byte, 2000)}, body, nil
		})
	})
	ok(t, err)
	for _, size := range []int{0, minPayload - 4000, minPayload - 1000, minPayload - 300, minPayload, 3 * minPayload} {
		body := bytes.Repeat([]byte{7}, size)
		resp, got, err := k.ask(t.Context(), "echo", request{Client: "a\r\nb"}, body)
		if err != nil || resp.Exchange != "a\r\nb" || !bytes.Equal(got, body) {
			t.Errorf("%d bytes came back as %d from %q, with %v", size, len(got), resp.Exchange, err)
		}
	}
	_, _, err = k.ask(t.Context(), "nobody", request{}, make([]byte, minPayload))
	if !errors.Is(err, nats.ErrNoResponders) {
		t.Errorf("asking nobody gave %v", err)
	}
	testenv.Eventually(t, "no body is left in JetStream", func() bool {
		left, err := c.bodies.list(t.Context(), ">")
		return err == nil && len(left) == 0
	})
}

// A call that outlasts the silence of a dead worker goes on, until it is not wanted.
func TestLongCallIsCancelledOnlyByItsGateway(t *testing.T) {
	if testing.Short() {
		t.Skip("long: run without -short")
	}
	t.Parallel()
	c := newConn(t)
	cancelled := make(chan struct{})
	k, err := newCaller(c)
	ok(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	_, err = c.nc.Subscribe("slow", func(m *nats.Msg) {
		c.answer(t.Context(), m, func(ctx context.Context, _ request, _ []byte) (response, []byte, error) {
			sleep(ctx, (maxMissedHeartbeats+2)*heartbeat)
			cancel()
			<-ctx.Done()
			close(cancelled)
			return response{}, nil, ctx.Err()
		})
	})
	ok(t, err)
	if _, _, err := k.ask(ctx, "slow", request{}, nil); !errors.Is(err, context.Canceled) {
		t.Fatalf("the call ended with %v", err)
	}
	<-cancelled
}

func TestWorkersCannotOverspendAQuota(t *testing.T) {
	t.Parallel()
	c := newConn(t)
	var granted atomic.Int64
	var all sync.WaitGroup
	for range 8 {
		q := &quota{stream: c.quotas, limits: access.ItemLimits{Client: 100}}
		all.Go(func() {
			for range 10 {
				if _, err := q.charge(t.Context(), access.Charge{Dataset: "set", Client: "a", Items: 7}); err == nil {
					granted.Add(7)
				} else if wire.CodeOf(err) != wire.QuotaExceeded {
					t.Error(err)
				}
			}
		})
	}
	all.Wait()
	if granted.Load() != 98 {
		t.Errorf("%d items were granted, of 100", granted.Load())
	}
	q := &quota{stream: c.quotas, limits: access.ItemLimits{Client: 100}}
	_, err := q.charge(t.Context(), access.Charge{Dataset: "set", Client: "other", Items: 100})
	ok(t, err)
}

func TestADatasetsQuotaIsTheWholeFleets(t *testing.T) {
	t.Parallel()
	c := newConn(t)
	for i, step := range []struct {
		client string
		items  int64
		refund bool
		want   wire.Code
	}{
		{"a", 10, false, 0},
		{"a", 5, false, wire.QuotaExceeded}, // by its own limit, which costs the others nothing
		{"b", 6, false, wire.QuotaExceeded}, // by the dataset's, which costs b nothing
		{"b", 5, true, 0},
		{"b", 5, false, 0},
		{"c", 1, false, wire.QuotaExceeded},
	} {
		worker := &quota{stream: c.quotas, limits: access.ItemLimits{Client: 10, Dataset: 15}}
		refund, err := worker.charge(t.Context(), access.Charge{Dataset: "set", Client: step.client, Items: step.items})
		if wire.CodeOf(err) != step.want {
			t.Fatalf("step %d: %v", i, err)
		}
		if step.refund {
			refund()
		}
	}
}

func TestNumbers(t *testing.T) {
	c := newConn(t)
	stops := map[string]func(){}
	for _, step := range []struct {
		gone, id string
		asks     int
		want     uint32
	}{
		{"", "a", config.AnyShard, 0},
		{"", "b", 2, 2},
		{"", "c", config.AnyShard, 1},
		{"", "d", config.AnyShard, 3},
		{"a", "d", config.AnyShard, 3}, // a reboot keeps the number
		{"", "e", config.AnyShard, 0},  // a replacement fills the gap
		{"", "a", config.AnyShard, 4},  // so the one that it replaced moves on
	} {
		if step.gone != "" {
			stops[step.gone]()
		}
		var err error
		stops[step.id], err = c.stayAlive(step.id)
		ok(t, err)
		if got, err := c.takeNumber(t.Context(), step.id, step.asks); err != nil || got != step.want {
			t.Fatalf("%+v: got %d, %v", step, got, err)
		}
	}
}

func TestBatchLogPages(t *testing.T) {
	t.Parallel()
	const count = batchlog.PageBatches + 5
	l := batchLog{t.Context(), newConn(t).batches}
	m, err := batchlog.OpenMirror(t.TempDir() + "/mirror")
	ok(t, err)
	defer m.Close()
	for i := range uint64(count) {
		batch := transcript.Batch{
			Head:  transcript.Head{Sequence: i, Size: 1},
			Quote: transcript.Quote{Attest: []byte{1}, Signature: []byte{1}},
		}
		ok(t, l.Append(batch))
		if i < 3 {
			ok(t, l.Append(batch)) // as after a lost acknowledgement
		}
	}
	for p := (batchlog.Progress{More: true}); p.More; {
		if p, err = m.Step(l.Page); err != nil || p.Break != "" {
			t.Fatal(p, err)
		}
	}
	if m.Len() != count {
		t.Errorf("the mirror has %d batches, of %d", m.Len(), count)
	}
}

func TestOnlyOneOfTwoChangesCommits(t *testing.T) {
	c := newConn(t)
	g := &gateway{conn: c, roster: &roster{}, ctx: t.Context()}
	defer g.routines.Wait()
	note := func(text string) func(*change, entry) (entry, error) {
		return func(_ *change, e entry) (entry, error) {
			e.Note = text
			return e, nil
		}
	}
	err := g.change(t.Context(), "d", func(slow *change, e entry) (entry, error) {
		ok(t, g.change(t.Context(), "d", note("newer")))
		return note("older")(slow, e)
	})
	published, _ := c.readCatalog(t.Context())
	if wire.CodeOf(err) != wire.Conflict || published["d"].Note != "newer" {
		t.Errorf("the slower change gave %v, and left %+v", err, published)
	}
}

// A client's text must not become a subject, where it could be a wildcard or a command.
func TestOnlyKnownWorkersAreAddressed(t *testing.T) {
	c := newConn(t)
	k, err := newCaller(c)
	ok(t, err)
	g := &gateway{conn: c, caller: k, roster: &roster{members: map[string]member{}}}
	g.roster.update(announcement(t))
	for _, worker := range []string{"*", "w.x", "w x", "w\r\nPING"} {
		_, identity := g.Identity(t.Context(), worker)
		_, call := g.Call(t.Context(), "", httpwire.Call{Service: "d", Worker: worker})
		for _, err := range []error{identity, call} {
			if wire.CodeOf(err) != wire.NotFound || !strings.Contains(err.Error(), "no worker named") {
				t.Errorf("%q gave %v", worker, err)
			}
		}
	}
}
