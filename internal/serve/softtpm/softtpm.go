// Package softtpm hosts a software TPM for the monitor: the embedded simulator
// or a running swtpm, either one slowed to a chip's pace if asked. Whoever runs
// a software TPM holds its keys.
package softtpm

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/google/go-tpm/tpm2"
	"github.com/google/go-tpm/tpm2/transport"

	"github.com/argos/argos/internal/trusted/link"
	"github.com/argos/argos/internal/trusted/tpmlink"
)

// Simulator is the spec of the embedded simulator.
const Simulator = "simulator"

// A Server passes commands from its connections to one software TPM.
type Server struct {
	delay time.Duration
	done  chan struct{}
	stop  sync.Once

	mu  sync.Mutex // held for each command
	tpm transport.TPMCloser
}

// Start opens "simulator" or swtpm:SOCKET. The simulator keeps its identity in
// stateDir, or has a new one if that is empty; a process can run one at a
// time. Every quote takes at least delay.
func Start(spec, stateDir string, delay time.Duration) (*Server, error) {
	s := &Server{delay: delay, done: make(chan struct{})}
	var err error
	if path, ok := strings.CutPrefix(spec, "swtpm:"); ok {
		s.tpm = tpmlink.Socket(path)
		if _, err = tpmlink.New(s.tpm).Banks(); err != nil && !errors.As(err, new(tpm2.TPMRC)) {
			return nil, fmt.Errorf("reaching swtpm: %w", err)
		}
		return s, nil
	}
	if spec != Simulator {
		return nil, fmt.Errorf("%q is not a software TPM: use simulator or swtpm:SOCKET", spec)
	}
	if s.tpm, err = startSimulator(stateDir); err != nil {
		return nil, err
	}
	return s, nil
}

// Conn returns a new stream socket to the TPM, for tpm.Open's fd:N. It is
// served until the caller and its children have closed it.
func (s *Server) Conn() (*os.File, error) {
	ours, theirs, err := link.Pair()
	if err != nil {
		return nil, err
	}
	go s.serve(ours)
	return theirs, nil
}

// Serve answers a listener's connections as swtpm would, until it is closed.
func (s *Server) Serve(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go s.serve(conn)
	}
}

// Close stops the TPM. Open connections end at their next command.
func (s *Server) Close() (err error) {
	s.stop.Do(func() {
		close(s.done)
		if _, shared := s.tpm.(tpmlink.Socket); !shared { // a stalled swtpm must not hold up the exit
			s.mu.Lock()
			defer s.mu.Unlock()
		}
		err = s.tpm.Close()
	})
	return err
}

func (s *Server) serve(conn io.ReadWriteCloser) {
	defer conn.Close()
	for {
		command, err := tpmlink.ReadFrame(conn)
		if err != nil {
			return
		}
		response, open := s.run(command)
		if !open {
			return
		}
		if _, err := conn.Write(response); err != nil {
			return
		}
	}
}

func (s *Server) run(command []byte) (response []byte, open bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	select {
	case <-s.done:
		return nil, false
	default:
	}
	start := time.Now()
	response, err := s.tpm.Send(command)
	if err != nil {
		// The connection outlives a swtpm that is down for a while.
		header := binary.BigEndian.AppendUint16(nil, uint16(tpm2.TPMSTNoSessions))
		return binary.BigEndian.AppendUint32(append(header, 0, 0, 0, 10), uint32(tpm2.TPMRCFailure)), true
	}
	if tpm2.TPMCC(tpmlink.Code(command)) == tpm2.TPMCCQuote {
		select {
		case <-time.After(s.delay - time.Since(start)):
		case <-s.done:
		}
	}
	return response, true
}
