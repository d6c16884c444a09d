// Package server has the two halves of a running server. [StartMachine] returns a
// host with its TPM, monitor and state folder. [Listen] opens the HTTP port, and
// [Listener.Serve] answers on it. Packages standalone and fleet join them.
package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/argos/argos/internal/attest/batchlog"
	"github.com/argos/argos/internal/data/apps"
	"github.com/argos/argos/internal/serve/host"
	"github.com/argos/argos/internal/serve/softtpm"
	"github.com/argos/argos/internal/serve/store"
	"github.com/argos/argos/internal/trusted/appliance"
	"github.com/argos/argos/internal/web/access"
	"github.com/argos/argos/internal/web/config"
	"github.com/argos/argos/internal/web/httpwire"
)

// memoryLog is the size of the batch log of a server with no state folder.
const memoryLog = 32 << 20

// ErrDelayedChip means that the settings ask to slow down a TPM that is a device.
var ErrDelayedChip = errors.New("only a software TPM can be slowed")

// Options are what a machine needs besides its settings.
type Options struct {
	Log     *slog.Logger
	Metrics *prometheus.Registry
	// MonitorFD is the socket of a monitor that someone else started, or 0.
	MonitorFD int
	// Programs is the folder of the monitor and the enclave, or "" for this installation's.
	Programs string
	// Embedded means that the main function is not ours, so it cannot try the sandbox out.
	Embedded bool
	// Adjust may change the host's configuration before it starts.
	Adjust func(*host.Config)
}

// A Machine is a host with everything that it runs on.
type Machine struct {
	*host.Host
	cleanup []func()
}

// StartMachine returns once the monitor answers. Datasets go on loading.
func StartMachine(c config.Config, o Options) (*Machine, error) {
	m := new(Machine)
	if err := m.start(c, o); err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

// Close stops the machine's processes, and removes a temporary state folder.
func (m *Machine) Close() {
	for _, undo := range slices.Backward(m.cleanup) {
		undo()
	}
	m.cleanup = nil
}

// AwaitLoaded returns once every service is loaded or known to be damaged.
func (m *Machine) AwaitLoaded(ctx context.Context) error {
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	go func() { giveUp(m.Wait()) }()
	for {
		status, err := m.Status(ctx)
		if err != nil || status.Ready || status.Degraded {
			return err
		}
		if err := loadFailure(status.Workers[0]); err != nil {
			return err
		}
		select {
		case <-time.After(10 * time.Millisecond):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func loadFailure(status httpwire.WorkerStatus) error {
	if status.Problem != "" {
		return errors.New(status.Problem)
	}
	for _, service := range status.Services {
		if service.Problem != "" && !service.Damaged {
			return fmt.Errorf("loading %s: %s", service.Name, service.Problem)
		}
	}
	return nil
}

func (m *Machine) onClose(undo func()) { m.cleanup = append(m.cleanup, undo) }

func (m *Machine) start(c config.Config, o Options) error {
	h := host.Config{
		EventLog: c.EventLog,
		Services: specs(c),
		Limits:   c.Limits,
		Log:      o.Log,
		Metrics:  o.Metrics,
		Serving:  func(service, application string) { WarnIfOpen(c, o.Log, service, application) },
	}
	if c.State != "" {
		h.CheckSpace = func() error { return checkSpace(c.State) }
	}
	var err error
	h.StateDir, err = m.lockState(c.State)
	if err != nil {
		return err
	}
	h.Batches, err = openBatchLog(c, o.Log)
	if err != nil {
		return err
	}
	batches := h.Batches // Adjust may replace it
	m.onClose(func() { batches.Close() })

	quota := access.NewQuota(h.StateDir, c.Limits.Quotas())
	m.onClose(quota.Close)
	h.Charge = quota.Charge

	h.Connect, err = m.monitorConnector(c, o)
	if err != nil {
		return err
	}
	if o.Adjust != nil {
		o.Adjust(&h)
	}

	m.Host, err = host.Start(h)
	if err != nil {
		return err
	}
	m.onClose(m.Host.Close)
	return nil
}

// WarnIfOpen warns if the service is a private set, and the port that c describes asks for no token.
func WarnIfOpen(c config.Config, log *slog.Logger, service, application string) {
	tokens := access.Tokens{Fixed: c.Tokens, StateDir: c.State}
	public := slices.Contains(c.Visitors.Public, service)
	closed := c.Listen == "" || tokens.Ever(access.RoleClient) && !public
	if apps.Named(application).ItemBytes == 0 || closed {
		return
	}
	advice := "close the server with `argos token create`"
	if public {
		advice = "take it off the list of public datasets"
	}
	if c.Limits.PSIDatasetItemsPerDay == 0 {
		advice += ", or bound all clients together with the limit psi-dataset-items-per-day"
	}
	log.Warn("a private set is open to all: anyone may test a day's quota of items against it, from each address; "+
		advice, "dataset", service)
}

func specs(c config.Config) []host.Spec {
	var all []host.Spec
	for _, app := range apps.All {
		if app.Standalone {
			all = append(all, host.Spec{Name: app.Name, Program: host.BuiltIn, Args: []string{app.Name}})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Datasets)) {
		all = append(all, host.Spec{Name: name, Dataset: c.Datasets[name]})
	}
	for _, name := range slices.Sorted(maps.Keys(c.Enclaves)) {
		e := c.Enclaves[name]
		program := appliance.CustomProgram(name)
		all = append(all, host.Spec{Name: name, Program: program, Args: e.Args, Dataset: e.Dataset})
	}
	return all
}

// lockState locks the state folder, or a temporary one if dir is empty, and returns its path.
func (m *Machine) lockState(dir string) (string, error) {
	if dir == "" {
		temporary, err := os.MkdirTemp("", "argos-state-")
		if err != nil {
			return "", err
		}
		m.onClose(func() { os.RemoveAll(temporary) })
		dir = temporary
	}

	lock, err := store.Lock(dir)
	if err != nil {
		return "", err
	}
	m.onClose(func() { lock.Close() })
	return dir, nil
}

// openBatchLog opens the log in the state folder. With no such folder it warns of
// what will be lost, and keeps the log in memory.
func openBatchLog(c config.Config, log *slog.Logger) (batchlog.Log, error) {
	switch {
	case c.State != "":
		return batchlog.Open(filepath.Join(c.State, "batches.log"), batchlog.Options{
			RotateAt: int64(c.BatchLog.Size),
			Keep:     c.BatchLog.Keep,
			Warn:     func(text string) { log.Warn(text) },
		})
	case c.NATS.URL == "":
		log.Warn("with no --state, published datasets, the batch log and a simulator's identity end with this process")
	case c.TPM == softtpm.Simulator:
		log.Warn("with no --state, a simulator's identity ends with this process")
	}
	return batchlog.NewMemory(memoryLog), nil
}
