package loopback

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// A Process is one server of a fleet, which can be stopped and started again.
type Process struct {
	Name, Log string // Log is a path
	Command   []string
	Started   time.Time

	cmd     *exec.Cmd
	ended   chan struct{}
	failure error // why it could not start
	stopped bool
}

// Start runs the command, with none of the user's ARGOS variables.
func (p *Process) Start() error {
	log, err := os.OpenFile(p.Log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if p.failure = err; err != nil {
		return err
	}
	defer log.Close()
	cmd, ended := exec.Command(p.Command[0], p.Command[1:]...), make(chan struct{})
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "ARGOS_") })
	cmd.Stderr, p.Started = log, time.Now()
	if p.failure = cmd.Start(); p.failure != nil {
		return p.failure
	}
	go func() {
		_ = cmd.Wait() // Err reports it
		close(ended)
	}()
	p.cmd, p.ended, p.stopped = cmd, ended, false
	return nil
}

// Err says why the process is not running, unless it is or was stopped.
func (p *Process) Err() error {
	select {
	case <-p.ended:
		if !p.stopped {
			return fmt.Errorf("%s ended with %v: see %s", p.Name, p.cmd.ProcessState, p.Log)
		}
	default:
	}
	return p.failure
}

// OS returns the running process.
func (p *Process) OS() *os.Process { return p.cmd.Process }

// Kill ends the process as a crash would.
func (p *Process) Kill() { p.end(os.Kill) }

func (p *Process) end(signal os.Signal) {
	if p.stopped = true; p.cmd != nil {
		_ = p.cmd.Process.Signal(signal) // it may have ended already
		defer time.AfterFunc(5*time.Second, func() { _ = p.cmd.Process.Kill() }).Stop()
		<-p.ended
	}
}

// Stop asks processes to shut down, and kills those that take too long.
func Stop(processes ...*Process) {
	var all sync.WaitGroup
	for _, p := range processes {
		all.Go(func() { p.end(syscall.SIGTERM) })
	}
	all.Wait()
}
