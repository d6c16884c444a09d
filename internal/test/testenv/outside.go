package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

const module = "github.com/argos/argos"

// Source returns a file of the checkout, by its path from the root.
func Source(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(Root(t), path))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// OutsideModule writes files, by name, to a user's module, and returns its folder. The module
// can import only Argos's public packages. It starts from the checkout's requirements, so
// that it builds without the network.
func OutsideModule(t testing.TB, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	write := func(name, text string) {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("go.mod", Source(t, "go.mod"))
	write("go.sum", Source(t, "go.sum"))
	for name, text := range files {
		write(name, text)
	}
	goIn(t, dir, "mod", "edit", "-module=example.com/outside",
		"-require="+module+"@v0.0.0", "-replace="+module+"="+Root(t))
	return dir
}

// OutsideProgram builds a main.go in a user's module, as a static program, and returns its path.
func OutsideProgram(t testing.TB, source string) string {
	t.Helper()
	dir := OutsideModule(t, map[string]string{"main.go": source})
	goIn(t, dir, "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", "program")
	return filepath.Join(dir, "program")
}

func goIn(t testing.TB, dir string, args ...string) {
	t.Helper()
	cmd := exec.Command("go", args...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("go %s: %v\n%s", args[0], err, out)
	}
}
