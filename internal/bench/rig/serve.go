package rig

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"net"
	"os"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/argos/argos/api"
	"github.com/argos/argos/internal/audit/enroll"
	"github.com/argos/argos/internal/serve/host"
	"github.com/argos/argos/internal/serve/server"
	"github.com/argos/argos/internal/web/config"
	"github.com/argos/argos/monitor"
	"github.com/argos/argos/tpm"
)

// ServeCommand is the first argument with which argos-bench calls [Serve].
const ServeCommand = "serve"

// Settings describe a server's process.
type Settings struct {
	Rig
	Workload
	State string
	// Joined runs the monitor inside this process, which `argos serve` never does:
	// it would put the HTTP side in the trusted base.
	Joined bool
}

// Serve is the process of a [Server]: the parts of `argos serve`, with no limits
// on a client. It prints its URL, and ends when standard input does.
func Serve(ctx context.Context, s Settings) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		stop()
	}()

	server.RelaxTimers()
	c := s.config()
	log := c.Logger(os.Stderr)
	metrics := prometheus.NewRegistry()
	listener, err := server.Listen(c, log)
	if err != nil {
		return err
	}
	defer listener.Close()

	options := server.Options{Log: log, Metrics: metrics}
	if s.Joined {
		var running sync.WaitGroup
		defer running.Wait()
		options.Adjust = func(h *host.Config) {
			workload := h.Services[len(h.Services)-1]
			paths := map[string]string{host.BuiltIn: s.Enclave, workload.Program: s.BenchEnclave}
			h.Connect = func() (io.ReadWriteCloser, error) { return s.joinMonitor(&running, paths) }
		}
	}
	machine, err := server.StartMachine(c, options)
	if err != nil {
		return err
	}
	defer machine.Close()
	fmt.Println(listener.URL())
	return listener.Serve(ctx, api.New(machine, c, log, metrics), machine.Drain)
}

func (s Settings) config() config.Config {
	c := config.Default()
	c.Listen = "127.0.0.1:0"
	c.TPM = s.TPM
	c.State = s.State
	c.Log.Level = slog.LevelError
	c.Enclaves = map[string]config.Enclave{s.Name(): {Program: s.BenchEnclave, Args: s.Args, Dataset: s.Dataset}}
	c.Limits.Rate = math.MaxInt32
	c.Limits.Burst = math.MaxInt32
	c.Limits.PSIItemsPerDay = math.MaxInt32
	c.Limits.RequestsPerClient = c.Limits.Requests
	c.Limits.Shutdown = 0
	return c
}

// joinMonitor runs the monitor behind an in-memory pipe, with this program in PCR 23.
func (r Rig) joinMonitor(running *sync.WaitGroup, programs map[string]string) (io.ReadWriteCloser, error) {
	self, err := enroll.Program{Path: r.Self}.Measure()
	if err != nil {
		return nil, err
	}
	device, err := tpm.Open(r.TPM)
	if err != nil {
		return nil, err
	}
	if err := device.MeasureSelf(self.Digest); err != nil {
		return nil, errors.Join(err, device.Close())
	}
	ours, theirs := net.Pipe()
	running.Go(func() {
		defer device.Close()
		defer theirs.Close()
		err := monitor.Serve(theirs, monitor.Config{TPM: device, Programs: programs})
		if err != nil && !errors.Is(err, io.ErrClosedPipe) {
			fmt.Fprintln(os.Stderr, "argos-bench: monitor:", err)
		}
	})
	return ours, nil
}
