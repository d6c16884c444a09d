//go:build !linux

package sandbox

import "errors"

var errNotLinux = errors.New("enclaves run only on Linux")

// Init does nothing on this system.
func Init() {}

// Seal fails on this system.
func Seal(string) (*Program, error) { return nil, errNotLinux }

// Start fails on this system.
func Start(*Program, Config) (*Process, error) { return nil, errNotLinux }

// Lacks reports that this system has no sandbox.
func Lacks() []string { return []string{"a sandbox (" + errNotLinux.Error() + ")"} }
