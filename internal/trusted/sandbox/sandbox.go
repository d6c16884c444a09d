// Package sandbox runs an enclave program so that it reaches only its socket.
//
// [Seal] freezes a program's bytes and hashes them. [Start] re-executes the
// calling program, whose [Init] confines the new process and only then executes
// the sealed bytes, so the enclave's first instruction already runs confined.
//
// A system-call filter alone keeps an enclave from files, sockets, devices and
// other processes. Namespaces with an empty root, and Landlock, say the same
// again in case the filter has a hole. A user ID of its own keeps other
// processes out of the enclave's memory. Layers that the system refuses are
// left out and named by [Lacks], unless [Config.Strict] is set.
//
// The appliance also filters the system calls of its other processes, with
// Service and Forbid.
//
// Only Linux can run enclaves. Elsewhere the package builds and returns errors.
package sandbox

import (
	"os"
)

// A Program is an executable in memory that nobody can change any more.
type Program struct {
	file   *os.File
	digest [32]byte
}

// Digest returns the SHA-256 of exactly the bytes that [Start] runs.
func (p *Program) Digest() [32]byte { return p.digest }

// Close releases the program's memory. Running processes are not affected.
func (p *Program) Close() error { return p.file.Close() }

// Config describes one run of a program. Its environment is always empty, and
// what it writes to standard error is copied to the caller's.
type Config struct {
	Args   []string // the arguments after the program's name
	Socket *os.File // becomes descriptor 3; the caller closes its own copy
	Memory uint64   // limit on private writable memory in bytes, or 0 for none
	Strict bool     // refuse to run unless every protection is in place
}

// A Process is a running enclave. It is killed when its parent dies.
type Process struct {
	process *os.Process
	done    chan struct{}
	err     error // set before done is closed
}

// Wait blocks until the process has ended and returns nil if its status was 0.
// It may be called any number of times, or never.
func (p *Process) Wait() error {
	<-p.done
	return p.err
}

// Kill ends the process, if it still runs, and does not wait for it.
func (p *Process) Kill() { _ = p.process.Kill() }

// Pid returns the process ID as the caller sees it.
func (p *Process) Pid() int { return p.process.Pid }
