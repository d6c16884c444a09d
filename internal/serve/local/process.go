package local

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

// stopTimeout is how long [Stop] lets a process shut down. Exchanges that a test
// left open would hold it up for longer.
const stopTimeout = 2 * time.Second

// A Process is a server that can be stopped and started again.
type Process struct {
	Name    string
	Command []string
	// Dir is the working folder, or "" for this process's.
	Dir string
	// Log is the path of the file that standard error is added to.
	Log string
	// Started is the time of the latest start.
	Started time.Time

	cmd     *exec.Cmd
	ended   chan struct{}
	stopped bool
}

// Start runs the command, with none of the user's ARGOS variables.
func (p *Process) Start() error {
	log, err := os.OpenFile(p.Log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	cmd := exec.Command(p.Command[0], p.Command[1:]...)
	cmd.Dir = p.Dir
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "ARGOS_") })
	// Hiding the file gives the process a pipe, so a limit on its file sizes spares the log.
	cmd.Stderr = struct{ io.Writer }{log}
	p.Started = time.Now()
	if err := cmd.Start(); err != nil {
		log.Close()
		return err
	}

	ended := make(chan struct{})
	go func() {
		_ = cmd.Wait() // Err reports it
		log.Close()
		close(ended)
	}()
	p.cmd = cmd
	p.ended = ended
	p.stopped = false
	return nil
}

// Err says how the process ended, unless it is running or was told to end.
func (p *Process) Err() error {
	select {
	case <-p.ended:
		if !p.stopped {
			return fmt.Errorf("%s ended with %v: see %s", p.Name, p.cmd.ProcessState, p.Log)
		}
	default:
	}
	return nil
}

// OS returns the running process.
func (p *Process) OS() *os.Process { return p.cmd.Process }

// Signal sends a signal, waits for the process to end, and returns its exit status.
func (p *Process) Signal(signal os.Signal) int {
	p.stopped = true
	_ = p.cmd.Process.Signal(signal) // it may have ended already
	<-p.ended
	return p.cmd.ProcessState.ExitCode()
}

// Kill ends the process as a crash would.
func (p *Process) Kill() { p.Signal(os.Kill) }

// Stop asks processes to shut down, and kills those that take too long.
func Stop(processes ...*Process) {
	var all sync.WaitGroup
	for _, p := range processes {
		if p.cmd == nil {
			continue
		}
		all.Go(func() {
			process := p.OS()
			kill := time.AfterFunc(stopTimeout, func() { _ = process.Kill() })
			defer kill.Stop()
			p.Signal(syscall.SIGTERM)
		})
	}
	all.Wait()
}

// Family returns a process and its living descendants, parents first. For a server
// those are the HTTP side, the monitor and then the enclaves.
func Family(pid int) ([]procfs.Proc, error) {
	all, err := procfs.AllProcs()
	if err != nil {
		return nil, err
	}
	first, err := procfs.NewProc(pid)
	if err != nil {
		return nil, err
	}
	family := []procfs.Proc{first}
	for i := 0; i < len(family); i++ {
		for _, p := range all {
			stat, err := p.Stat()
			if err == nil && stat.PPID == family[i].PID && stat.State != "Z" {
				family = append(family, p)
			}
		}
	}
	return family, nil
}
