package main

import (
	"errors"
	"fmt"
	"os"
)

// A kernelSwitch is a file under /proc/sys, with the value that it must take. A
// kernel may lack one only if the feature is closed or absent, as the last two
// fields tell.
type kernelSwitch struct {
	name, value string
	// calls are the only ways into the feature. Every process loses them, so the switch is a second lock.
	calls []string
	// sign is a file that every kernel with the feature has.
	sign string
}

var kernelSwitches = []kernelSwitch{
	{name: "kernel/modules_disabled", value: "1", calls: []string{"init_module", "finit_module", "delete_module"}},
	{name: "kernel/kexec_load_disabled", value: "1", calls: []string{"kexec_load", "kexec_file_load"}},
	{name: "kernel/unprivileged_bpf_disabled", value: "1", calls: []string{"bpf"}},
	{name: "kernel/perf_event_paranoid", value: "3", calls: []string{"perf_event_open"}},
	{
		name:  "kernel/io_uring_disabled", // from Linux 6.6
		value: "2",
		calls: []string{"io_uring_setup", "io_uring_enter", "io_uring_register"},
	},
	// The other way in, /dev/userfaultfd, is root's alone, and the switch does not bind root.
	{name: "vm/unprivileged_userfaultfd", value: "0", calls: []string{"userfaultfd"}},
	{name: "kernel/sysrq", value: "0", sign: "proc/sysrq-trigger"},
	{name: "kernel/dmesg_restrict", value: "1"},
	{name: "kernel/kptr_restrict", value: "2"},
	{name: "kernel/yama/ptrace_scope", value: "3"},
	{name: "user/max_user_namespaces", value: "0"},
	{name: "net/ipv4/ip_unprivileged_port_start", value: "0"}, // for port 443
}

// lockDown leaves no way to put other code into the kernel, and as little of
// the kernel as it can within reach of any process.
func (m machine) lockDown() error {
	calls := []string{"add_key", "request_key", "keyctl"} // the kernel's keyrings have no switch
	for _, s := range kernelSwitches {
		if err := m.harden(s); err != nil {
			return err
		}
		calls = append(calls, s.calls...)
	}
	if err := m.system.forbid(calls); err != nil {
		return fmt.Errorf("this kernel cannot filter system calls: %w", err)
	}
	return m.system.sealFiles()
}

func (m machine) harden(s kernelSwitch) error {
	err := m.setSwitch(s.name, s.value)
	if errors.Is(err, os.ErrNotExist) && m.canDoWithout(s) {
		return nil
	}
	return err
}

func (m machine) canDoWithout(s kernelSwitch) bool {
	if s.sign == "" {
		return len(s.calls) > 0
	}
	_, err := os.Stat(m.path(s.sign))
	return errors.Is(err, os.ErrNotExist)
}

func (m machine) setSwitch(name, value string) error {
	file, err := os.OpenFile(m.path("proc/sys/"+name), os.O_WRONLY, 0)
	if err != nil {
		return fmt.Errorf("this kernel lacks the switch %s: %w", name, err)
	}
	defer file.Close()
	if _, err := file.WriteString(value); err != nil {
		return fmt.Errorf("this kernel refuses the switch %s: %w", name, err)
	}
	return nil
}
