package sandbox

import (
	"os"
	"slices"

	seccomp "github.com/elastic/go-seccomp-bpf"
	"github.com/elastic/go-seccomp-bpf/arch"
	"golang.org/x/sys/unix"
)

// allowed lists the calls that a Go program needs to compute and to use the
// descriptors that it was given. None of them names a file, an address or
// another process, and none passes descriptors.
var allowed = []string{
	"read", "readv", "write", "writev", "close", "shutdown", "fstat",
	"mmap", "munmap", "mremap", "mprotect", "madvise", "mincore", "brk",
	"futex", "sched_yield", "sched_getaffinity", "getpid", "gettid", "arch_prctl", "set_tid_address",
	"rt_sigaction", "rt_sigprocmask", "rt_sigreturn", "sigaltstack", "restart_syscall",
	"epoll_create1", "epoll_ctl", "epoll_pwait", "eventfd2", "poll", "ppoll",
	"clock_gettime", "clock_nanosleep", "nanosleep", "gettimeofday",
	"getrandom", "exit", "exit_group",
}

// filterCalls makes every other call fail with EPERM. It does not kill, because
// Go's runtime tries openat, prctl and prlimit64 and carries on without them.
//
// The filter has to let this process execute the enclave. That call carries a
// random ticket in its unused sixth argument, which the enclave never learns.
func filterCalls(ticket uintptr) error {
	machine, err := arch.GetInfo("")
	if err != nil {
		return err
	}
	refusals := map[string]seccomp.Condition{
		"clone":    {Argument: 0, Operation: seccomp.BitsNotSet, Value: unix.CLONE_THREAD}, // a new process
		"tgkill":   {Argument: 0, Operation: seccomp.NotEqual, Value: uint64(os.Getpid())},
		"fcntl":    {Argument: 1, Operation: seccomp.GreaterThan, Value: unix.F_SETFL}, // F_SETOWN sends signals
		"execveat": {Argument: 5, Operation: seccomp.NotEqual, Value: uint64(ticket)},
	}
	names := slices.DeleteFunc(slices.Clone(allowed), func(name string) bool {
		_, exists := machine.SyscallNames[name]
		return !exists
	})

	// Each condition gets a filter of its own. After a condition that does not
	// hold, the library's code compares the argument, not the call's number,
	// with the rules that follow.
	for name, condition := range refusals {
		names = append(names, name)
		rule := seccomp.NameWithConditions{Name: name, Conditions: seccomp.ArgumentConditions{condition}}
		err := load(seccomp.ActionAllow, seccomp.SyscallGroup{
			Action:             seccomp.ActionErrno,
			NamesWithCondtions: []seccomp.NameWithConditions{rule},
		})
		if err != nil {
			return err
		}
	}
	return load(seccomp.ActionErrno, seccomp.SyscallGroup{Action: seccomp.ActionAllow, Names: names})
}

func load(otherwise seccomp.Action, group seccomp.SyscallGroup) error {
	policy := seccomp.Policy{DefaultAction: otherwise, Syscalls: []seccomp.SyscallGroup{group}}
	return seccomp.LoadFilter(seccomp.Filter{Policy: policy})
}
