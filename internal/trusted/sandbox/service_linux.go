package sandbox

import (
	"os"
	"runtime"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// A Service is a process of the appliance that nobody trusts, and that needs
// more than an enclave gets. Its filter keeps most of the kernel out of its reach.
type Service string

const (
	// HTTPSide may use files, TCP and UDP.
	HTTPSide Service = "http"
	// Network may open files, and use packet sockets and the routing part of netlink.
	Network Service = "network"
)

var (
	reading = []string{
		"openat", "newfstatat", "readlinkat", "getdents64", "lseek", "pread64", "getcwd",
		"getuid", "geteuid", "getgid", "getegid", "getgroups", "uname", "sysinfo", "prlimit64", "getrlimit", "pipe2",
	}
	storing = []string{
		"pwrite64", "ftruncate", "fsync", "fdatasync", "flock", "fchmod", "fchmodat", "statfs", "fstatfs",
		"mkdirat", "unlinkat", "renameat", "linkat", "utimensat",
	}
	messaging = []string{
		"bind", "getsockname", "getpeername", "getsockopt", "setsockopt", "sendto", "recvfrom", "sendmsg", "recvmsg",
	}
	connecting = []string{"listen", "accept4", "connect", "sendfile"}
)

// filter allows nothing to a service that it does not know.
func (s Service) filter() filter {
	const family, protocol = 0, 2 // arguments of socket
	fcntl := refuse("fcntl", beyondFlags, isNot(1, unix.F_DUPFD_CLOEXEC))
	switch s {
	case HTTPSide:
		return filter{
			allowed: slices.Concat(computing, reading, storing, messaging, connecting),
			except: []refusal{
				fcntl,
				refuse("socket", isNot(family, unix.AF_INET), isNot(family, unix.AF_INET6)),
				refuse("socket", isNot(protocol, 0), isNot(protocol, unix.IPPROTO_TCP)),
			},
		}
	case Network:
		// With ioctl or another part of netlink, its capabilities could rewrite a card's firmware.
		return filter{
			allowed: slices.Concat(computing, reading, messaging),
			except: []refusal{
				fcntl,
				refuse("socket", isNot(family, unix.AF_NETLINK), isNot(family, unix.AF_PACKET)),
				refuse("socket", isNot(protocol, unix.NETLINK_ROUTE)),
			},
		}
	}
	return filter{}
}

// Exec replaces this process with the program at args[0], which runs under the
// service's filter from its first instruction. It returns only if that fails.
func (s Service) Exec(args []string) error {
	argv, err := syscall.SlicePtrFromStrings(args)
	if err != nil {
		return err
	}
	program, err := os.Open(args[0])
	if err != nil {
		return err
	}
	defer program.Close()

	// The filter binds one thread. Executing the program ends all the others.
	runtime.LockOSThread()
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	ticket := newTicket()
	if err := s.filter().install(ticket); err != nil {
		return err
	}
	return execute(program.Fd(), argv, ticket)
}
