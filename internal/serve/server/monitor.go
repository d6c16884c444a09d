package server

import (
	"io"
	"os"
	"os/exec"
	"time"

	"github.com/argos/argos/internal/serve/softtpm"
	"github.com/argos/argos/internal/trusted/link"
)

// A monitorCommand runs one monitor process at a time.
type monitorCommand struct {
	path     string
	args     []string
	tpm      string
	software *softtpm.Server // stands in for tpm, if set

	process *os.Process
	ended   chan struct{}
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
	spec, files := m.tpm, []*os.File{socket}
	if m.software != nil {
		conn, err := m.software.Conn()
		if err != nil {
			return err
		}
		defer conn.Close()
		spec, files = "fd:4", append(files, conn)
	}
	cmd := exec.Command(m.path, append([]string{"--tpm=" + spec}, m.args...)...)
	cmd.ExtraFiles, cmd.Stderr, cmd.SysProcAttr = files, os.Stderr, ownGroup()
	if err := cmd.Start(); err != nil {
		return err
	}
	ended := make(chan struct{})
	go func() {
		_ = cmd.Wait() // the monitor explains itself on standard error
		close(ended)
	}()
	m.process, m.ended = cmd.Process, ended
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
