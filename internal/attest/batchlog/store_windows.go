package batchlog

import (
	"math"
	"os"

	"golang.org/x/sys/windows"
)

// lock takes a byte far past the end, because Windows locks also keep readers out.
func lock(file *os.File) error {
	return windows.LockFileEx(windows.Handle(file.Fd()), windows.LOCKFILE_EXCLUSIVE_LOCK|windows.LOCKFILE_FAIL_IMMEDIATELY,
		0, 1, 0, &windows.Overlapped{OffsetHigh: math.MaxInt32})
}

// syncDirectory has no counterpart on Windows.
func syncDirectory(string) error { return nil }
