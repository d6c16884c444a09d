// Package local brings servers up on this machine, for the demo, the benchmark,
// `make fleet` and tests. Each of them takes the same three steps: run a server,
// [Await] it, and enrol it in a development policy with [References.Enrol].
//
// [Start] takes all three for a server inside this process. A [Process] is one
// outside it, which can be killed and started again. Tests, ours and those of package
// argostest, [Build] the programs and launch a [Daemon].
package local

import (
	"context"
	"log/slog"

	"github.com/argos/argos/internal/base/programs"
	"github.com/argos/argos/internal/serve/server"
	"github.com/argos/argos/internal/serve/standalone"
	"github.com/argos/argos/internal/web/config"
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

// Start serves c on a free port of loopback, with a real monitor and enclaves,
// and pins the given commitments.
func Start(ctx context.Context, c config.Config, log *slog.Logger, pins map[string]transcript.Digest) (*Server, error) {
	c.Listen = "127.0.0.1:0"
	listener, err := server.Listen(c, log)
	if err != nil {
		return nil, err
	}
	s := &Server{URL: listener.URL(), ended: make(chan struct{})}
	ctx, s.stop = context.WithCancel(ctx)
	go func() {
		s.err = standalone.Run(ctx, listener, c, log, 0)
		s.stop()
		close(s.ended)
	}()

	if s.Policy, err = s.enrol(ctx, pins); err != nil {
		if cause := s.Stop(); cause != nil {
			return nil, cause
		}
		return nil, err
	}
	return s, nil
}

// Stop shuts the server down.
func (s *Server) Stop() error {
	s.stop()
	<-s.ended
	return s.err
}

func (s *Server) enrol(ctx context.Context, pins map[string]transcript.Digest) (*verifier.Policy, error) {
	if err := AwaitLoaded(ctx, s.URL); err != nil {
		return nil, err
	}
	monitor, err := programs.Find(programs.Monitor)
	if err != nil {
		return nil, err
	}
	enclave, err := programs.Find(programs.Enclave)
	if err != nil {
		return nil, err
	}
	text, err := References{Monitor: monitor, Enclave: enclave, Datasets: pins}.Enrol(ctx, s.URL)
	if err != nil {
		return nil, err
	}
	return verifier.ParsePolicy(text)
}
