// Package atomicfile replaces files so that a crash leaves the old content or
// the new, never a mixture. Unlike renameio, it also builds for Windows and wasm.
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
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		f, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		defer f.Close()
		return write(f)
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	f, err := os.CreateTemp(filepath.Dir(path), TempPattern)
	if err != nil {
		return &os.PathError{Op: "write", Path: path, Err: err.(*os.PathError).Err} //nolint:errorlint // CreateTemp returns it unwrapped
	}
	defer os.Remove(f.Name())
	defer f.Close()
	if err := write(f); err != nil {
		return err
	}
	for _, step := range []func() error{func() error { return f.Chmod(perm) }, f.Sync, f.Close} {
		if err := step(); err != nil {
			return err
		}
	}
	if err := os.Rename(f.Name(), path); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(path))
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
