// Package local runs a server on loopback inside this process, with a real
// monitor and enclaves, and enrols it. The demo and the benchmarks use it.
package local

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/argos/argos/internal/audit/enroll"
	"github.com/argos/argos/internal/audit/policyedit"
	"github.com/argos/argos/internal/base/programs"
	"github.com/argos/argos/internal/serve/server"
	"github.com/argos/argos/internal/web/config"
	"github.com/argos/argos/internal/web/transport"
	"github.com/argos/argos/transcript"
	"github.com/argos/argos/verifier"
)

// A Server is ready, and enrolled in Policy at level development.
type Server struct {
	URL    string
	Policy *verifier.Policy

	stop  context.CancelFunc
	ended chan struct{}
	err   error
}

// Start serves c on a free port, and pins the given commitments. A custom
// enclave's application must have the enclave's name.
func Start(ctx context.Context, c config.Config, log *slog.Logger, pins map[string]transcript.Digest) (*Server, error) {
	c.Listen = "127.0.0.1:0"
	listener, err := server.Listen(c, log)
	if err != nil {
		return nil, err
	}
	s := &Server{URL: listener.URL(), ended: make(chan struct{})}
	ctx, s.stop = context.WithCancel(ctx)
	go func() {
		s.err = server.Run(ctx, listener, 0)
		s.stop()
		close(s.ended)
	}()
	if err := s.enrol(ctx, c, pins); err != nil {
		return nil, cmp.Or(s.Stop(), err)
	}
	return s, nil
}

// Stop shuts the server down.
func (s *Server) Stop() error {
	s.stop()
	<-s.ended
	return s.err
}

func (s *Server) enrol(ctx context.Context, c config.Config, pins map[string]transcript.Digest) error {
	t, err := transport.New(s.URL)
	if err != nil {
		return err
	}
	defer t.HTTP.CloseIdleConnections()
	for {
		status, err := t.Status(ctx)
		if err != nil {
			return err
		} else if status.Ready {
			break
		}
		time.Sleep(5 * time.Millisecond)
	}

	monitor, monitorErr := programs.Find(programs.Monitor)
	enclave, enclaveErr := programs.Find(programs.Enclave)
	if err := errors.Join(monitorErr, enclaveErr); err != nil {
		return err
	}
	var custom []enroll.Program
	for name, e := range c.Enclaves {
		custom = append(custom, enroll.Program{Application: name, Path: e.Program, Args: e.Args})
	}
	policy, err := enroll.Development(ctx, s.URL, monitor, enclave, custom...)
	for name, commitment := range pins {
		if err == nil {
			policy, err = policyedit.Pin(policy, name, commitment)
		}
	}
	if err == nil {
		s.Policy, err = verifier.ParsePolicy(policy)
	}
	return err
}
