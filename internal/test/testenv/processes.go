package testenv

import (
	"slices"

	"github.com/prometheus/procfs"

	"github.com/argos/argos/internal/serve/local"
)

// Processes returns `argos serve`, then its monitor, and then the enclaves.
func (s *Server) Processes() []procfs.Proc {
	s.t.Helper()
	family, err := local.Family(s.Pid())
	s.must(err)
	return family
}

// Monitor returns the monitor's process ID.
func (s *Server) Monitor() int { return s.Processes()[1].PID }

// Enclave returns the process ID of the oldest enclave with the given argument.
func (s *Server) Enclave(application string) int {
	s.t.Helper()
	for _, p := range s.Processes()[2:] {
		if args, _ := p.CmdLine(); slices.Contains(args, application) {
			return p.PID
		}
	}
	s.t.Fatalf("no %s enclave is running", application)
	return 0
}
