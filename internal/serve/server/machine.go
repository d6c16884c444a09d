// Package server puts a running server together: a machine with its TPM, monitor
// and state, and the HTTP listener in front of it.
package server

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/argos/argos/internal/attest/batchlog"
	"github.com/argos/argos/internal/base/programs"
	"github.com/argos/argos/internal/data/apps"
	"github.com/argos/argos/internal/serve/host"
	"github.com/argos/argos/internal/serve/softtpm"
	"github.com/argos/argos/internal/serve/store"
	"github.com/argos/argos/internal/trusted/link"
	"github.com/argos/argos/internal/trusted/sandbox"
	"github.com/argos/argos/internal/web/access"
	"github.com/argos/argos/internal/web/config"
)

// memoryLog is the size of the batch log of a server with no state folder.
const memoryLog = 32 << 20

// Options are what a machine needs besides its settings.
type Options struct {
	Log     *slog.Logger
	Metrics *prometheus.Registry
	// MonitorFD is the socket of a monitor that someone else started, or 0.
	MonitorFD int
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

func (m *Machine) onClose(undo func()) { m.cleanup = append(m.cleanup, undo) }

func (m *Machine) start(c config.Config, o Options) (err error) {
	h := host.Config{EventLog: c.EventLog, Services: specs(c), Limits: c.Limits, Log: o.Log, Metrics: o.Metrics}
	if err := m.openState(c, &h); err != nil {
		return err
	}
	if o.MonitorFD != 0 {
		h.Connect = inherited(o.MonitorFD)
	} else if h.Connect, err = m.ownMonitor(c, o.Log); err != nil {
		return err
	}
	if o.Adjust != nil {
		o.Adjust(&h)
	}
	if m.Host, err = host.Start(h); err != nil {
		return err
	}
	m.onClose(m.Host.Close)
	return nil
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
		all = append(all, host.Spec{Name: name, Program: customProgram(name), Args: e.Args, Dataset: e.Dataset})
	}
	return all
}

func customProgram(service string) string { return "custom:" + service }

func (m *Machine) openState(c config.Config, h *host.Config) (err error) {
	if h.StateDir = c.State; c.State == "" {
		if h.StateDir, err = os.MkdirTemp("", "argos-state-"); err != nil {
			return err
		}
		dir := h.StateDir
		m.onClose(func() { os.RemoveAll(dir) })
	}
	lock, err := store.Lock(h.StateDir)
	if err != nil {
		return err
	}
	m.onClose(func() { lock.Close() })

	if c.State == "" {
		if c.NATS.URL == "" {
			h.Log.Warn("with no --state, published datasets, the batch log and a simulator's identity end with this process")
		} else if c.TPM == softtpm.Simulator {
			h.Log.Warn("with no --state, a simulator's identity ends with this process")
		}
		h.Batches = batchlog.NewMemory(memoryLog)
	} else if h.Batches, err = batchlog.Open(filepath.Join(c.State, "batches.log")); err != nil {
		return err
	}
	batches, quota := h.Batches, access.NewQuota(h.StateDir, c.Limits.PSIItemsPerDay)
	m.onClose(func() { batches.Close(); quota.Close() })
	h.Charge = quota.Charge
	return nil
}

func inherited(fd int) func() (io.ReadWriteCloser, error) {
	used := false
	return func() (io.ReadWriteCloser, error) {
		if used {
			return nil, host.ErrNoRestart
		}
		used = true
		return link.Inherit(fd), nil
	}
}

func (m *Machine) ownMonitor(c config.Config, log *slog.Logger) (_ func() (io.ReadWriteCloser, error), err error) {
	monitor := &monitorCommand{tpm: c.TPM, args: []string{fmt.Sprint("--enclave-memory=", c.Limits.EnclaveMemory)}}
	if monitor.path, err = programs.Find(programs.Monitor); err != nil {
		return nil, err
	}
	enclave, err := programs.Find(programs.Enclave)
	if err != nil {
		return nil, err
	}
	monitor.args = append(monitor.args, "--program="+host.BuiltIn+"="+enclave)
	for name, e := range c.Enclaves {
		monitor.args = append(monitor.args, "--program="+customProgram(name)+"="+e.Program)
	}

	switch swtpm := strings.HasPrefix(c.TPM, "swtpm:"); {
	case c.TPM == softtpm.Simulator, swtpm && c.TPMDelay > 0:
		if monitor.software, err = softtpm.Start(c.TPM, c.State, c.TPMDelay); err != nil {
			return nil, err
		}
		m.onClose(func() { monitor.software.Close() })
	case c.TPMDelay > 0:
		return nil, errors.New("--tpm-delay slows only a software TPM")
	}
	for _, lack := range sandbox.Lacks() {
		log.Warn("enclaves run without a protection that this system lacks", "lacks", lack)
	}
	m.onClose(monitor.stop)
	return monitor.start, nil
}
