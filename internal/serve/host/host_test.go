//go:build linux

package host_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/serve/server"
	"github.com/argos/argos/internal/test/swtpmtest"
	"github.com/argos/argos/internal/test/testenv"
	"github.com/argos/argos/internal/trusted/sandbox"
	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/internal/web/config"
	"github.com/argos/argos/internal/web/httpwire"
	"github.com/argos/argos/transcript"
)

func TestMain(m *testing.M) {
	sandbox.Init()
	os.Exit(m.Run())
}

// The host runs in this process here, so that the race detector sees it. Package
// e2e tests it through the built programs.
func TestExchangesRaceWithUpdates(t *testing.T) {
	if testing.Short() {
		t.Skip("long: run without -short")
	}
	t.Setenv("PATH", testenv.Bin(t)+":"+os.Getenv("PATH"))
	c := config.Default()
	c.State = t.TempDir()
	c.TPM = swtpmtest.Start(t, swtpmtest.Options{}).Spec()
	m, err := server.StartMachine(c, server.Options{Log: slog.New(slog.DiscardHandler), Metrics: server.NewMetrics()})
	if err != nil {
		t.Fatal(err)
	}
	defer m.Close()

	var publishers, clients sync.WaitGroup
	for _, name := range []string{"a", "a", "b"} {
		publishers.Go(func() {
			for edition := range 4 {
				if err := publishEdition(t, m, name, edition); err != nil {
					t.Error(err)
				}
			}
			if name == "b" && m.Unpublish(t.Context(), name) != nil {
				t.Error("b cannot be removed")
			}
		})
	}
	var done atomic.Bool
	for range 3 {
		clients.Go(func() {
			for !done.Load() {
				probeAll(t, m)
			}
		})
	}
	publishers.Wait()
	done.Store(true)
	clients.Wait()

	status, _ := m.Status(t.Context())
	if !status.Ready || len(status.Workers[0].Services) != 2 || status.Workers[0].Exchanges == 0 {
		t.Errorf("%+v", status)
	}
}

func publishEdition(t *testing.T, m *server.Machine, name string, edition int) error {
	records := []dataset.Record{{Value: fmt.Append(nil, edition)}}
	file, err := dataset.Encode(dataset.Header{Kind: dataset.Indexed}, dataset.Salt{}, records)
	if err != nil {
		return err
	}
	summary, err := dataset.Stat(bytes.NewReader(file), int64(len(file)))
	if err != nil {
		return err
	}
	p := httpwire.Publish{Name: name, Mode: httpwire.ModeFull, Commitment: summary.Commitment}
	return m.Publish(t.Context(), p, bytes.NewReader(file))
}

func probeAll(t *testing.T, m *server.Machine) {
	services, _ := m.Services(t.Context())
	for _, s := range services {
		var r transcript.Receipt
		if len(s.Statements) == 0 || r.Statement.UnmarshalBinary(s.Statements[0]) != nil {
			continue
		}
		probe := httpwire.Call{Service: s.Name, Statement: r.Statement.Digest(), Probe: true}
		reply, err := m.Call(t.Context(), "", probe)
		if code := wire.CodeOf(err); code == wire.Gone || code == wire.NotFound {
			continue
		}
		if err != nil || r.Evidence.UnmarshalBinary(reply.Evidence) != nil || r.CheckInclusion() != nil {
			t.Errorf("%s was not answered by the version asked for: %v", s.Name, err)
		}
	}
}
