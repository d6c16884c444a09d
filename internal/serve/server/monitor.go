package server

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/argos/argos/internal/base/programs"
	"github.com/argos/argos/internal/serve/host"
	"github.com/argos/argos/internal/serve/softtpm"
	"github.com/argos/argos/internal/trusted/appliance"
	"github.com/argos/argos/internal/trusted/link"
	"github.com/argos/argos/internal/trusted/sandbox"
	"github.com/argos/argos/internal/web/config"
)

// A connector is a [host.Config.Connect].
type connector = func() (io.ReadWriteCloser, error)

// monitorConnector returns the way to an inherited monitor, or else to monitors of the machine's own.
func (m *Machine) monitorConnector(c config.Config, o Options) (connector, error) {
	if o.MonitorFD != 0 {
		return inherited(o.MonitorFD), nil
	}

	monitor, err := newMonitorCommand(c, o.Programs)
	if err != nil {
		return nil, err
	}
	slowedSwtpm := strings.HasPrefix(c.TPM, "swtpm:") && c.TPMDelay > 0
	switch {
	case c.TPM == softtpm.Simulator, slowedSwtpm:
		monitor.software, err = softtpm.Start(c.TPM, c.State, c.TPMDelay)
		if err != nil {
			return nil, err
		}
		m.onClose(func() { monitor.software.Close() })
	case c.TPMDelay > 0:
		return nil, ErrDelayedChip
	}

	if !o.Embedded {
		for _, lack := range sandbox.Lacks() {
			o.Log.Warn("enclaves run without a protection that this system lacks", "lacks", lack)
		}
	}
	m.onClose(monitor.stop)
	return monitor.start, nil
}

// inherited connects once, since only whoever started that monitor can start another.
func inherited(fd int) connector {
	used := false
	return func() (io.ReadWriteCloser, error) {
		if used {
			return nil, host.ErrNoRestart
		}
		used = true
		return link.Inherit(fd), nil
	}
}

// A monitorCommand runs one monitor process at a time.
type monitorCommand struct {
	path     string
	args     []string
	tpm      string
	software *softtpm.Server // stands in for tpm, if set

	process *os.Process
	ended   chan struct{}
}

func newMonitorCommand(c config.Config, dir string) (*monitorCommand, error) {
	path, err := findProgram(dir, programs.Monitor)
	if err != nil {
		return nil, err
	}
	enclave, err := findProgram(dir, programs.Enclave)
	if err != nil {
		return nil, err
	}

	args := []string{
		fmt.Sprint("--enclave-memory=", c.Limits.EnclaveMemory),
		"--program=" + host.BuiltIn + "=" + enclave,
	}
	for name, e := range c.Enclaves {
		args = append(args, "--program="+appliance.CustomProgram(name)+"="+e.Program)
	}
	return &monitorCommand{path: path, args: args, tpm: c.TPM}, nil
}

func findProgram(dir, name string) (string, error) {
	if dir == "" {
		return programs.Find(name)
	}
	path, err := filepath.Abs(filepath.Join(dir, name))
	if err != nil {
		return "", err
	}
	return exec.LookPath(path)
}

func (m *monitorCommand) start() (io.ReadWriteCloser, error) {
	m.stop()
	ours, theirs, err := link.Pair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	if err := m.run(theirs); err != nil {
		ours.Close()
		return nil, err
	}
	return ours, nil
}

func (m *monitorCommand) run(socket *os.File) error {
	spec := m.tpm
	files := []*os.File{socket} // the child's descriptors, from 3 on
	if m.software != nil {
		conn, err := m.software.Conn()
		if err != nil {
			return err
		}
		defer conn.Close()
		files = append(files, conn)
		spec = "fd:4"
	}

	cmd := exec.Command(m.path, append([]string{"--tpm=" + spec}, m.args...)...)
	cmd.ExtraFiles = files
	cmd.Stderr = os.Stderr
	cmd.SysProcAttr = ownGroup()
	if err := cmd.Start(); err != nil {
		return err
	}

	ended := make(chan struct{})
	go func() {
		_ = cmd.Wait() // the monitor explains itself on standard error
		close(ended)
	}()
	m.process = cmd.Process
	m.ended = ended
	return nil
}

// stop waits for a monitor whose socket has closed, and kills one that hangs.
func (m *monitorCommand) stop() {
	if m.process == nil {
		return
	}
	select {
	case <-m.ended:
	case <-time.After(3 * time.Second):
		_ = m.process.Kill()
		<-m.ended
	}
}
