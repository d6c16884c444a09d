//go:build !unix

package server

import "syscall"

func ownGroup() *syscall.SysProcAttr { return nil }
