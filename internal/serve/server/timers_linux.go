package server

import (
	"golang.org/x/sys/unix"
	"kernel.org/pub/linux/libs/security/libcap/psx"

	"github.com/argos/argos/internal/trusted/link"
)

// RelaxTimers gives every thread of the process [link.TimerSlack]. It is for a
// program that does nothing but serve. Package syscall cannot reach every thread
// of a program that uses cgo.
func RelaxTimers() {
	_, _, _ = psx.Syscall3(unix.SYS_PRCTL, unix.PR_SET_TIMERSLACK, uintptr(link.TimerSlack), 0)
}
