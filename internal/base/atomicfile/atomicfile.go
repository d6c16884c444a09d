// Package atomicfile replaces files, with [WriteFile] or [Write], so that a crash
// leaves the old content or the new, never a mixture. Unlike renameio, it also
// builds for Windows and wasm.
package atomicfile

import (
	"io"
	"os"
	"path/filepath"
	"runtime"
)

// TempPattern matches the names of files that a crash left unfinished.
const TempPattern = ".*.argos-tmp"

// WriteFile replaces path with data.
func WriteFile(path string, data []byte, perm os.FileMode) error {
	return Write(path, perm, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// Write replaces path with what write produces, and is durable on return. The
// writer is an [*os.File] that only the owner can read until it is complete. A
// symbolic link is followed, and a device or pipe is written directly.
func Write(path string, perm os.FileMode, write func(io.Writer) error) error {
	return replace(path, perm, createNamed, write)
}

// WriteLong is [Write] for work that may well be killed, in a folder that nothing
// clears. On Linux the file has no name until it is complete, so nothing is left.
// For other systems, see [RemoveAbandoned].
func WriteLong(path string, perm os.FileMode, write func(io.Writer) error) error {
	return replace(path, perm, createUnnamed, write)
}

func replace(path string, perm os.FileMode, create func(string) (*temp, error), write func(io.Writer) error) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return writeDirectly(path, write)
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}

	f, err := create(path)
	if err != nil {
		return err
	}
	defer f.discard()
	if err := write(f.File); err != nil {
		return err
	}
	if err := f.Chmod(perm); err != nil {
		return err
	}
	if err := f.Sync(); err != nil {
		return err
	}
	if err := f.link(); err != nil {
		return err
	}
	if err := f.Close(); err != nil {
		return err
	}

	// A crash before the rename leaves the old content, and a file that matches TempPattern.
	if err := os.Rename(f.path, path); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(path))
}

func writeDirectly(path string, write func(io.Writer) error) error {
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	return write(f)
}

// SyncDir makes the names in a folder durable. Windows has no such call.
func SyncDir(path string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}
