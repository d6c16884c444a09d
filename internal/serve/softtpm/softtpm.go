// Package softtpm hosts a software TPM for the monitor. [Start] opens the embedded
// simulator or a running swtpm, either one slowed to a chip's pace if asked, and
// [Server.Conn] gives a socket to it. Whoever runs a software TPM holds its keys.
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

// ErrNoSimulator is what [Start] returns for the simulator in a build that lacks it.
var ErrNoSimulator = errors.New("this argos was built without cgo, and the TPM simulator needs CGO_ENABLED=1")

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
	tpm, err := open(spec, stateDir)
	if err != nil {
		return nil, err
	}
	return &Server{tpm: tpm, delay: delay, done: make(chan struct{})}, nil
}

func open(spec, stateDir string) (transport.TPMCloser, error) {
	if spec == Simulator {
		return startSimulator(stateDir)
	}
	path, ok := strings.CutPrefix(spec, "swtpm:")
	if !ok {
		return nil, fmt.Errorf("%q is not a software TPM: use simulator or swtpm:SOCKET", spec)
	}

	// Any answer shows that swtpm is there, even an error code.
	socket := tpmlink.Socket(path)
	_, err := tpmlink.New(socket).Banks()
	if err != nil && !errors.As(err, new(tpm2.TPMRC)) {
		return nil, fmt.Errorf("reaching swtpm: %w", err)
	}
	return socket, nil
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
		response, ok := s.run(command)
		if !ok {
			return
		}
		if _, err := conn.Write(response); err != nil {
			return
		}
	}
}

// run sends one command to the TPM. It reports false once the server is closed.
func (s *Server) run(command []byte) (response []byte, ok bool) {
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
		return failure(), true // the connection outlives a swtpm that is down for a while
	}
	if tpm2.TPMCC(tpmlink.Code(command)) == tpm2.TPMCCQuote {
		select {
		case <-time.After(s.delay - time.Since(start)):
		case <-s.done:
		}
	}
	return response, true
}

// failure returns the response of a TPM that has failed, which is a header alone.
func failure() []byte {
	const headerSize = 10
	response := binary.BigEndian.AppendUint16(nil, uint16(tpm2.TPMSTNoSessions))
	response = binary.BigEndian.AppendUint32(response, headerSize)
	return binary.BigEndian.AppendUint32(response, uint32(tpm2.TPMRCFailure))
}
