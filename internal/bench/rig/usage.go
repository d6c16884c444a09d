package rig

import (
	"errors"
	"os"
	"slices"
	"time"

	"github.com/prometheus/procfs"

	"github.com/argos/argos/internal/serve/local"
)

// findProcesses tells the workload's enclave from the server's other processes.
func (s *Server) findProcesses() error {
	family, err := local.Family(s.cmd.Process.Pid)
	if err != nil {
		return err
	}
	for _, p := range family {
		if args, _ := p.CmdLine(); len(args) > 0 && slices.Equal(args[1:], s.settings.Args) {
			s.enclave = p.PID
		} else {
			s.others = append(s.others, p.PID)
		}
	}
	if s.enclave == 0 {
		return errors.New("/proc does not show the enclave's process")
	}
	return nil
}

// PeakMemory returns the enclave's largest resident size so far, in bytes.
func (s *Server) PeakMemory() (uint64, error) { return totalPeak(s.enclave) }

// OthersPeakMemory returns the sum of the same for the server's other processes.
func (s *Server) OthersPeakMemory() (uint64, error) { return totalPeak(s.others...) }

func totalPeak(pids ...int) (total uint64, err error) {
	for _, pid := range pids {
		p, err := procfs.NewProc(pid)
		if err != nil {
			return 0, err
		}
		status, err := p.NewStatus()
		if err != nil {
			return 0, err
		}
		total += status.VmHWM
	}
	return total, nil
}

// Usage is processor time.
type Usage struct {
	IO         time.Duration // the HTTP side and the monitor
	Processing time.Duration // the enclave
	Clients    time.Duration // this process, and its parent, which hosts the simulator
}

// Usage returns the processor time used so far.
func (s *Server) Usage() (u Usage, err error) {
	if u.IO, err = totalTime(s.others...); err != nil {
		return Usage{}, err
	}
	if u.Processing, err = totalTime(s.enclave); err != nil {
		return Usage{}, err
	}
	if u.Clients, err = totalTime(os.Getpid(), os.Getppid()); err != nil {
		return Usage{}, err
	}
	return u, nil
}

// OwnTime returns the processor time that this process has used so far.
func OwnTime() (time.Duration, error) { return processorTime(os.Getpid()) }

func totalTime(pids ...int) (total time.Duration, err error) {
	for _, pid := range pids {
		used, err := processorTime(pid)
		if err != nil {
			return 0, err
		}
		total += used
	}
	return total, nil
}
