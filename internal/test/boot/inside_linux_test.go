package boot

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

// testInside boots an image whose programs only report what they can reach. Root
// is the control: it shows that the kernel has what the others are kept from.
func (s *site) testInside(t *testing.T) {
	m := s.machine.clone(t)
	s.run(t, builderWith("guest/inspector", "guest/inspector")+" -o "+m.image())
	vm := m.boot(t, s.shell, freePort(), "")
	console := vm.await(t, rebooting)
	contains(t, console, "the HTTP side ended",
		"| http is user 1000 1000 []", "http has CapPrm: 0000000000000000", "http has NoNewPrivs: 1",
		"| network is user 1001 1001 []", "network has CapPrm: 0000000000003000", "network has NoNewPrivs: 1",
		"sees modules_disabled 1", "sees kexec_load_disabled 1", "sees sysrq 0", "http can read the TLS key")

	for report, want := range map[string]string{
		"http can call":     "tcp udp6",
		"http can write":    "",
		"network can call":  "packet route",
		"network can write": "/etc/resolv.conf",
		"network can read":  "",
		"root can call": "F_SETOWN ethtool execve execveat fork ioctl mptcp " +
			"packet ptrace route tcp udp6 unix unshare",
		"root can write": "/dev/kmsg /dev/tpm0 /dev/tpmrm0 /dev/tty0 /dev/ttyS0 " +
			"/etc/resolv.conf /run/argos.yaml",
	} {
		var found []string
		for _, match := range regexp.MustCompile(`(?m)^\| `+report+` (.*)`).FindAllStringSubmatch(console, -1) {
			found = append(found, match[1])
		}
		slices.Sort(found)
		if got := strings.Join(found, " "); got != want {
			t.Errorf("%s %q, want %q", report, got, want)
		}
	}
	eventually(t, "the reboot", func() bool { return !vm.running() })
}
