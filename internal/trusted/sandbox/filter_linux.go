package sandbox

import (
	"maps"
	"os"
	"runtime"
	"slices"

	seccomp "github.com/elastic/go-seccomp-bpf"
	"github.com/elastic/go-seccomp-bpf/arch"
	"golang.org/x/sys/unix"
)

// computing lists the calls that a Go program needs to compute and to use the
// descriptors that it was given. None of them names a file, an address or
// another process, and none passes descriptors.
var computing = []string{
	"read", "readv", "write", "writev", "close", "shutdown", "fstat",
	"mmap", "munmap", "mremap", "mprotect", "madvise", "mincore", "brk",
	"futex", "sched_yield", "sched_getaffinity", "getpid", "gettid", "arch_prctl", "set_tid_address",
	"rt_sigaction", "rt_sigprocmask", "rt_sigreturn", "sigaltstack", "restart_syscall",
	"epoll_create1", "epoll_ctl", "epoll_pwait", "eventfd2", "poll", "ppoll",
	"clock_gettime", "clock_nanosleep", "nanosleep", "gettimeofday",
	"getrandom", "exit", "exit_group",
}

// A filter is an allow-list of system calls. Every other call fails with EPERM.
// It does not kill, because Go's runtime tries openat, prctl and prlimit64 and
// carries on without them.
type filter struct {
	allowed []string
	except  []refusal // of calls that are allowed otherwise
}

// A refusal fails a call whose arguments meet all of the conditions.
type refusal struct {
	call string
	when seccomp.ArgumentConditions
}

func refuse(call string, when ...seccomp.Condition) refusal { return refusal{call, when} }

func isNot(argument uint32, value uint64) seccomp.Condition {
	return seccomp.Condition{Argument: argument, Operation: seccomp.NotEqual, Value: value}
}

// beyondFlags holds for an fcntl that does more than get or set flags. F_SETOWN sends signals.
var beyondFlags = seccomp.Condition{Argument: 1, Operation: seccomp.GreaterThan, Value: unix.F_SETFL}

var enclaveFilter = filter{allowed: computing, except: []refusal{refuse("fcntl", beyondFlags)}}

// install binds the calling thread to the filter. It may also start threads, and signal them.
//
// The filter has to let this process execute its program. That call carries a
// random ticket in its unused sixth argument, which the program never learns.
func (f filter) install(ticket uintptr) error {
	machine, err := arch.GetInfo("")
	if err != nil {
		return err
	}
	newProcess := seccomp.Condition{Argument: 0, Operation: seccomp.BitsNotSet, Value: unix.CLONE_THREAD}
	refusals := slices.Concat(f.except, []refusal{
		refuse("clone", newProcess),
		refuse("tgkill", isNot(0, uint64(os.Getpid()))),
		refuse("execveat", isNot(5, uint64(ticket))),
	})
	names := slices.DeleteFunc(slices.Clone(f.allowed), func(name string) bool {
		_, exists := machine.SyscallNames[name]
		return !exists
	})

	// Each refusal gets a filter of its own. After a condition that does not
	// hold, the library's code compares the argument, not the call's number,
	// with the rules that follow.
	for _, r := range refusals {
		if !slices.Contains(names, r.call) {
			names = append(names, r.call)
		}
		policy := policyOf(seccomp.ActionAllow, seccomp.SyscallGroup{
			Action:             seccomp.ActionErrno,
			NamesWithCondtions: []seccomp.NameWithConditions{{Name: r.call, Conditions: r.when}},
		})
		if err := seccomp.LoadFilter(seccomp.Filter{Policy: policy}); err != nil {
			return err
		}
	}
	return seccomp.LoadFilter(seccomp.Filter{Policy: allowOnly(names)})
}

// Forbid takes system calls from every thread of this process and from all that
// it starts, root or not, for good.
func Forbid(calls []string) error {
	machine, err := arch.GetInfo("")
	if err != nil {
		return err
	}
	// A list of refusals would leave the same calls open under their 32-bit numbers.
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(machine.SyscallNames)), func(name string) bool {
		return slices.Contains(calls, name)
	})

	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	return seccomp.LoadFilter(seccomp.Filter{
		NoNewPrivs: true,
		Flag:       seccomp.FilterFlagTSync | unix.SECCOMP_FILTER_FLAG_TSYNC_ESRCH, // or a failure would be silent
		Policy:     allowOnly(others),
	})
}

func allowOnly(calls []string) seccomp.Policy {
	return policyOf(seccomp.ActionErrno, seccomp.SyscallGroup{Action: seccomp.ActionAllow, Names: calls})
}

func policyOf(otherwise seccomp.Action, group seccomp.SyscallGroup) seccomp.Policy {
	return seccomp.Policy{DefaultAction: otherwise, Syscalls: []seccomp.SyscallGroup{group}}
}
