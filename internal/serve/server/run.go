package server

import (
	"context"
	"errors"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/argos/argos/api"
)

// NewMetrics returns a registry with the process's own metrics.
func NewMetrics() *prometheus.Registry {
	r := prometheus.NewRegistry()
	r.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return r
}

// Run serves one machine on l until ctx ends or the machine cannot go on.
func Run(ctx context.Context, l *Listener, monitorFD int) error {
	defer l.Close()
	metrics := NewMetrics()
	m, err := StartMachine(l.config, Options{Log: l.log, Metrics: metrics, MonitorFD: monitorFD})
	if err != nil {
		return err
	}
	defer m.Close()

	serving, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func() { stop(m.Wait()) }()
	err = l.Serve(serving, api.New(m, l.config, l.log, metrics), m.Drain)
	if ctx.Err() == nil {
		return errors.Join(err, context.Cause(serving))
	}
	return err
}
