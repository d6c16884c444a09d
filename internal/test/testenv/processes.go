package testenv

import (
	"slices"

	"github.com/prometheus/procfs"
)

// Processes returns `argos serve`, then its monitor, and then the enclaves.
func (s *Server) Processes() []procfs.Proc {
	s.t.Helper()
	all, err := procfs.AllProcs()
	s.must(err)
	self, err := procfs.NewProc(s.Pid())
	s.must(err)
	family := []procfs.Proc{self}
	for i := 0; i < len(family); i++ {
		for _, p := range all {
			if stat, err := p.Stat(); err == nil && stat.PPID == family[i].PID && stat.State != "Z" {
				family = append(family, p)
			}
		}
	}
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
