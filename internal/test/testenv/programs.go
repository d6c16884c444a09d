// Package testenv runs the real programs for tests: it builds them, starts
// servers on loopback, and enrols them.
package testenv

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/lockedfile"
	"github.com/rogpeppe/go-internal/testscript"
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
	dir := filepath.Join(Root(t), "..", "shared", "data")
	if _, err := os.Stat(dir); err != nil {
		t.Skip("the public test data is not in ../shared/data")
	}
	return filepath.Join(dir, name)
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
	cgo := "CGO_ENABLED=0"
	if pkg == "./cmd/argos" {
		cgo = "CGO_ENABLED=1"
	}
	cmd := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", path, pkg)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), cgo)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building %s: %w\n%s", pkg, err, out)
	}
	return nil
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
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "TMPDIR=" + os.TempDir(), "ARGOS_HOME=" + t.TempDir()}, env...)
	return cmd
}

// Scripts runs the testscript files in testdata, with argos on PATH, ARGOS_HOME
// set, and $SHARED as the folder of public data. It adds two commands:
//
//	serve [FLAG...]   starts and enrols a server, pins each --dataset, and sets
//	                  ARGOS_SERVER and ARGOS_POLICY
//	status N ARG...   runs argos and requires the exit status N
func Scripts(t *testing.T, p testscript.Params) {
	bin, setup := Bin(t), p.Setup
	if p.Dir == "" && p.Files == nil {
		p.Dir = "testdata"
	}
	p.Setup = func(env *testscript.Env) error {
		env.Setenv("PATH", bin+string(os.PathListSeparator)+env.Getenv("PATH"))
		env.Setenv("ARGOS_HOME", filepath.Join(env.WorkDir, "home"))
		env.Setenv("SHARED", filepath.Join(Root(t), "..", "shared", "data"))
		env.Values[testKey{}] = env.T()
		if setup != nil {
			return setup(env)
		}
		return nil
	}
	p.Condition = func(condition string) (bool, error) {
		if condition != "shared" {
			return false, fmt.Errorf("unknown condition %q", condition)
		}
		_, err := os.Stat(filepath.Join(Root(t), "..", "shared", "data"))
		return err == nil, nil
	}
	if p.Cmds == nil {
		p.Cmds = map[string]func(*testscript.TestScript, bool, []string){}
	}
	p.Cmds["serve"] = func(ts *testscript.TestScript, _ bool, args []string) {
		s := Start(ts.Value(testKey{}).(testing.TB), Options{Dir: ts.MkAbs("."), Args: args})
		ts.Defer(s.Stop)
		ts.Setenv("ARGOS_SERVER", s.URL)
		ts.Setenv("ARGOS_POLICY", s.PolicyPath)
	}
	p.Cmds["status"] = func(ts *testscript.TestScript, _ bool, args []string) {
		status := 0
		if exit, ok := errors.AsType[*exec.ExitError](ts.Exec("argos", args[1:]...)); ok {
			status = exit.ExitCode()
		}
		if fmt.Sprint(status) != args[0] {
			ts.Fatalf("exit status %d, want %s", status, args[0])
		}
	}
	testscript.Run(t, p)
}

type testKey struct{}
