//go:build unix

package server

import "syscall"

// ownGroup keeps a terminal's Ctrl-C from the monitor, which must outlast the
// requests in flight. It exits when its socket closes.
func ownGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
