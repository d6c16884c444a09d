// Package testenv runs the real programs for tests: it builds them, starts
// servers on loopback, and enrols them.
package testenv

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/lockedfile"

	"github.com/argos/argos/internal/serve/local"
)

var root = sync.OnceValues(func() (string, error) {
	mod, err := exec.Command("go", "env", "GOMOD").Output()
	return filepath.Dir(strings.TrimSpace(string(mod))), err
})

// Root returns the module's folder.
func Root(t testing.TB) string {
	t.Helper()
	dir, err := root()
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

// Shared returns the path of a file of public test data, which is kept beside
// the checkout in ../shared/data. It skips the test if that folder is absent.
func Shared(t testing.TB, name string) string {
	t.Helper()
	dir, exists := sharedDir(t)
	if !exists {
		t.Skip("the public test data is not in ../shared/data")
	}
	return filepath.Join(dir, name)
}

func sharedDir(t testing.TB) (dir string, exists bool) {
	t.Helper()
	dir = filepath.Join(Root(t), "..", "shared", "data")
	_, err := os.Stat(dir)
	return dir, err == nil
}

// Long skips a test under -short, which `make quick` passes.
func Long(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("long: run without -short")
	}
}

var built sync.Map // of func() error, by package

// Program builds a main package such as ./cmd/argos-init into bin/, once, as the
// Makefile does, and returns its path. Only argos is built with cgo.
func Program(t testing.TB, pkg string) string {
	t.Helper()
	dir := Root(t)
	path := filepath.Join(dir, "bin", filepath.Base(pkg))
	if !strings.HasPrefix(pkg, "./cmd/") {
		path = filepath.Join(dir, ".tools", filepath.Base(pkg))
	}
	once, _ := built.LoadOrStore(pkg, sync.OnceValue(func() error { return build(dir, pkg, path) }))
	if err := once.(func() error)(); err != nil {
		t.Fatal(err)
	}
	return path
}

func build(dir, pkg, path string) error {
	if err := os.MkdirAll(filepath.Join(dir, ".tools"), 0o755); err != nil {
		return err
	}
	unlock, err := lockedfile.MutexAt(filepath.Join(dir, ".tools", "build.lock")).Lock()
	if err != nil {
		return err
	}
	defer unlock()
	return local.Build(dir, pkg, path)
}

// Bin returns the folder that holds argos, argos-monitor and argos-enclave.
func Bin(t testing.TB) string {
	t.Helper()
	Program(t, "./cmd/argos-monitor")
	Program(t, "./cmd/argos-enclave")
	return filepath.Dir(Program(t, "./cmd/argos"))
}

// An Outcome is how a command ended.
type Outcome struct {
	Status         int
	Stdout, Stderr string
}

// Run runs argos with the given variables, and none of the user's ARGOS ones.
func Run(t testing.TB, env []string, args ...string) Outcome {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := Command(t, env, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatal(err)
	}
	return Outcome{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// Must fails the test unless the command succeeded, and returns its trimmed output.
func (o Outcome) Must(t testing.TB) string {
	t.Helper()
	if o.Status != 0 {
		t.Fatalf("exit status %d: %s", o.Status, o.Stderr)
	}
	return strings.TrimSpace(o.Stdout)
}

// Command is [Run]'s command, not yet started.
func Command(t testing.TB, env []string, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command(filepath.Join(Bin(t), "argos"), args...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "TMPDIR=" + os.TempDir(), "ARGOS_HOME=" + t.TempDir()}
	cmd.Env = append(cmd.Env, env...)
	return cmd
}
