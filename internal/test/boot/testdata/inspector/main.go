// Inspector takes the places of the monitor, the network's process and the HTTP
// side in a test image, and reports what it finds in each. As the HTTP side it
// then ends.
package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

func main() {
	switch {
	case slices.Contains(os.Args, "--strict"):
		inspect("root")
		time.Sleep(time.Hour)
	case slices.Contains(os.Args, "keep-network"):
		inspect("network")
		time.Sleep(time.Hour)
	case slices.Contains(os.Args, "serve"):
		awaitFile("/tmp/root")
		awaitFile("/tmp/network")
		inspect("http")
	}
}

func awaitFile(path string) {
	for {
		if _, err := os.Stat(path); err == nil {
			return
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func inspect(role string) {
	report := func(format string, args ...any) { fmt.Fprintln(os.Stderr, role, fmt.Sprintf(format, args...)) }
	groups, _ := os.Getgroups()
	report("is user %d %d %v", os.Getuid(), os.Getgid(), groups)
	status, _ := os.ReadFile("/proc/self/status")
	for line := range strings.Lines(string(status)) {
		if strings.HasPrefix(line, "CapPrm") || strings.HasPrefix(line, "NoNewPrivs") {
			report("has %s", strings.Join(strings.Fields(line), " "))
		}
	}
	for _, path := range []string{
		"/dev/tpmrm0", "/dev/tpm0", "/dev/mem", "/dev/tty0", "/dev/ttyS0", "/dev/kmsg", "/proc/1/mem",
		"/sys/power/state", "/bin/argos-monitor", "/run/argos.yaml", "/etc/resolv.conf",
	} {
		if file, err := os.OpenFile(path, os.O_WRONLY, 0); err == nil {
			report("can write %s", path)
			file.Close()
		}
	}
	if _, err := os.ReadFile("/run/key.pem"); err == nil {
		report("can read the TLS key")
	}
	for _, name := range []string{"modules_disabled", "kexec_load_disabled", "sysrq"} {
		value, _ := os.ReadFile("/proc/sys/kernel/" + name)
		report("sees %s %s", name, strings.TrimSpace(string(value)))
	}
	for name, call := range calls {
		if _, _, errno := unix.Syscall(call[0], call[1], call[2], call[3]); errno != unix.EPERM {
			report("can call %s", name)
		}
	}
	if ioUringSetup32() != -int32(unix.EPERM) {
		report("can call io_uring_setup32")
	}
	_ = os.WriteFile("/tmp/"+role, nil, 0o644)
}

const bad = ^uintptr(0)

// calls are numbers and arguments that do no harm. A filter answers EPERM before the kernel looks at them.
var calls = map[string][4]uintptr{
	"io_uring_setup":  {unix.SYS_IO_URING_SETUP},
	"io_uring_enter":  {unix.SYS_IO_URING_ENTER, bad},
	"keyctl":          {unix.SYS_KEYCTL, bad},
	"add_key":         {unix.SYS_ADD_KEY},
	"userfaultfd":     {unix.SYS_USERFAULTFD, bad},
	"bpf":             {unix.SYS_BPF, bad},
	"perf_event_open": {unix.SYS_PERF_EVENT_OPEN, 0, bad},
	"ptrace":          {unix.SYS_PTRACE, unix.PTRACE_PEEKDATA, bad},
	"ioctl":           {unix.SYS_IOCTL, bad},
	"unshare":         {unix.SYS_UNSHARE},
	"execve":          {unix.SYS_EXECVE},
	"execveat":        {unix.SYS_EXECVEAT, bad},
	"fork":            {unix.SYS_CLONE, unix.CLONE_SIGHAND}, // invalid without CLONE_VM
	"F_SETOWN":        {unix.SYS_FCNTL, bad, unix.F_SETOWN},
	"tcp":             {unix.SYS_SOCKET, unix.AF_INET, unix.SOCK_STREAM},
	"udp6":            {unix.SYS_SOCKET, unix.AF_INET6, unix.SOCK_DGRAM},
	"mptcp":           {unix.SYS_SOCKET, unix.AF_INET, unix.SOCK_STREAM, unix.IPPROTO_MPTCP},
	"unix":            {unix.SYS_SOCKET, unix.AF_UNIX, unix.SOCK_STREAM},
	"packet":          {unix.SYS_SOCKET, unix.AF_PACKET, unix.SOCK_DGRAM},
	"route":           {unix.SYS_SOCKET, unix.AF_NETLINK, unix.SOCK_RAW, unix.NETLINK_ROUTE},
	"ethtool":         {unix.SYS_SOCKET, unix.AF_NETLINK, unix.SOCK_RAW, unix.NETLINK_GENERIC},
}

// ioUringSetup32 makes the call as a 32-bit program would.
func ioUringSetup32() int32
