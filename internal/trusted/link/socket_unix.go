//go:build unix

package link

import (
	"os"
	"syscall"
)

// Pair returns two joined stream sockets: ours, and theirs to give to a child.
func Pair() (ours, theirs *os.File, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	for _, fd := range fds {
		syscall.CloseOnExec(fd)
		// A larger buffer saves wake-ups on big messages; the default works too.
		_ = syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_SNDBUF, 1<<20)
	}
	return Inherit(fds[0]), os.NewFile(uintptr(fds[1]), "link"), nil
}

// Inherit opens a socket that the parent process passed down. If fd is not
// open, the first read says so.
func Inherit(fd int) *os.File {
	syscall.CloseOnExec(fd)
	_ = syscall.SetNonblock(fd, true) // lets Close interrupt a read
	return os.NewFile(uintptr(fd), "link")
}
