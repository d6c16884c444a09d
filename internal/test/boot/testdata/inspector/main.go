// Inspector takes the HTTP side's place in a test image, reports what it finds
// there, and ends.
package main

import (
	"fmt"
	"os"
	"strings"
)

func main() {
	if os.Args[1] != "serve" {
		return
	}
	groups, _ := os.Getgroups()
	fmt.Fprintln(os.Stderr, "user", os.Getuid(), os.Getgid(), groups)
	for _, path := range []string{
		"/dev/tpmrm0", "/dev/tpm0", "/dev/mem", "/proc/1/mem",
		"/sys/power/state", "/bin/argos-monitor", "/run/argos.yaml",
	} {
		_, err := os.OpenFile(path, os.O_RDWR, 0)
		fmt.Fprintln(os.Stderr, err)
	}
	for _, name := range []string{"modules_disabled", "kexec_load_disabled", "sysrq"} {
		value, _ := os.ReadFile("/proc/sys/kernel/" + name)
		fmt.Fprintln(os.Stderr, name, strings.TrimSpace(string(value)))
	}
}
