// Package standalone is a server that is no part of a fleet: [Run] serves one machine
// on one port.
package standalone

import (
	"context"
	"errors"
	"log/slog"

	"github.com/argos/argos/api"
	"github.com/argos/argos/internal/serve/server"
	"github.com/argos/argos/internal/web/config"
)

// Run serves on l until ctx ends or the machine cannot go on.
func Run(ctx context.Context, l *server.Listener, c config.Config, log *slog.Logger, monitorFD int) error {
	defer l.Close()
	metrics := server.NewMetrics()
	m, err := server.StartMachine(c, server.Options{Log: log, Metrics: metrics, MonitorFD: monitorFD})
	if err != nil {
		return err
	}
	defer m.Close()

	serving, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func() { stop(m.Wait()) }()
	err = l.Serve(serving, api.New(m, c, log, metrics), m.Drain)
	if ctx.Err() == nil {
		return errors.Join(err, context.Cause(serving))
	}
	return err
}
