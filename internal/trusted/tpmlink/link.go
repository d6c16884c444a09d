// Package tpmlink carries commands to a TPM 2.0. [Open] returns a [Link], a go-tpm
// transport that smooths over what real ones do: stall, ask for a retry, page
// their lists and cap NV reads.
package tpmlink

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/google/go-tpm/tpm2"
	"github.com/google/go-tpm/tpm2/transport"
)

const (
	headerSize = 10 // tag, size, and command or response code
	maxFrame   = 8192
	// A chip may search for minutes for the primes of an RSA key.
	keyTimeout = 5 * time.Minute
)

// ErrStalled means that the TPM did not answer a command in time.
var ErrStalled = errors.New("the TPM does not answer")

// A Link is a transport whose commands have deadlines and are repeated while
// the TPM asks for that.
type Link struct {
	Timeout time.Duration // for every command but key creation
	raw     transport.TPMCloser
	// busy is held until the TPM answers, even after Send has given up, so
	// a late response is never taken for the next command's.
	busy chan struct{}
}

// Open reaches the TPM at a device path, swtpm:SOCKET, or fd:N, an inherited
// stream socket.
func Open(spec string) (*Link, error) {
	if path, ok := strings.CutPrefix(spec, "swtpm:"); ok {
		return New(Socket(path)), nil
	}
	if number, ok := strings.CutPrefix(spec, "fd:"); ok {
		return openDescriptor(spec, number)
	}
	device, err := openDevice(spec)
	if err != nil {
		return nil, err
	}
	return New(device), nil
}

func openDescriptor(spec, number string) (*Link, error) {
	fd, err := strconv.ParseUint(number, 10, 31)
	if err != nil {
		return nil, fmt.Errorf("%q names no file descriptor", spec)
	}
	file := os.NewFile(uintptr(fd), spec)
	defer file.Close() // the copy below is closed on exec, so no enclave inherits it
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	return New(stream{conn}), nil
}

// New wraps a raw transport.
func New(raw transport.TPMCloser) *Link {
	return &Link{Timeout: 10 * time.Second, raw: raw, busy: make(chan struct{}, 1)}
}

// Close releases the transport.
func (l *Link) Close() error { return l.raw.Close() }

// Send runs one command.
func (l *Link) Send(command []byte) ([]byte, error) {
	timeout := l.Timeout
	if tpm2.TPMCC(Code(command)) == tpm2.TPMCCCreatePrimary {
		timeout = keyTimeout
	}
	deadline := time.After(timeout)
	for pause := time.Millisecond; ; pause = min(2*pause, time.Second/4) {
		response, err := l.sendOnce(command, deadline)
		if err != nil {
			return nil, err
		}
		if !asksForRetry(response) {
			return response, nil
		}
		select {
		case <-time.After(pause):
		case <-deadline:
			return nil, fmt.Errorf("%w: it keeps asking for a retry", ErrStalled)
		}
	}
}

func asksForRetry(response []byte) bool {
	if len(response) == 0 { // go-tpm's device transport returns nothing once it tires of TPM_RC_RETRY
		return true
	}
	code := tpm2.TPMRC(Code(response))
	return code == tpm2.TPMRCRetry || code == tpm2.TPMRCYielded || code == tpm2.TPMRCTesting
}

func (l *Link) sendOnce(command []byte, deadline <-chan time.Time) ([]byte, error) {
	select {
	case l.busy <- struct{}{}:
	case <-deadline:
		return nil, ErrStalled
	}
	var response []byte
	done := make(chan error, 1)
	go func() {
		var err error
		response, err = l.raw.Send(command)
		<-l.busy
		done <- err
	}()
	select {
	case err := <-done:
		return response, err
	case <-deadline:
		return nil, ErrStalled
	}
}

// Code returns a frame's command or response code, or zero if it has none.
func Code(frame []byte) uint32 {
	if len(frame) < headerSize {
		return 0
	}
	return binary.BigEndian.Uint32(frame[6:])
}

// ReadFrame reads one command or response from a stream.
func ReadFrame(r io.Reader) ([]byte, error) {
	frame := make([]byte, headerSize)
	if _, err := io.ReadFull(r, frame); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(frame[2:])
	if size < headerSize || size > maxFrame {
		return nil, fmt.Errorf("a TPM message claims %d bytes", size)
	}
	frame = append(frame, make([]byte, size-headerSize)...)
	_, err := io.ReadFull(r, frame[headerSize:])
	return frame, err
}

type stream struct{ net.Conn }

func (s stream) Send(command []byte) ([]byte, error) {
	if _, err := s.Write(command); err != nil {
		return nil, err
	}
	return ReadFrame(s)
}

// A Socket is the path of swtpm's command socket. swtpm serves one connection
// at a time, so each command makes its own. That lets other tools share the
// TPM, and survives its restart.
type Socket string

// Send runs one command.
func (s Socket) Send(command []byte) ([]byte, error) {
	conn, err := net.Dial("unix", string(s))
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return stream{conn}.Send(command)
}

// Close does nothing.
func (Socket) Close() error { return nil }
