package main

import (
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/argos/argos/internal/trusted/link"
)

// relaxTimers gives every thread [link.TimerSlack], which enclaves inherit. A
// failure costs only speed.
func relaxTimers() {
	_, _, _ = syscall.AllThreadsSyscall(unix.SYS_PRCTL, unix.PR_SET_TIMERSLACK, uintptr(link.TimerSlack), 0)
}
