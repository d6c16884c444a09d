package argostest

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	"github.com/argos/argos/internal/base/filelock"
	"github.com/argos/argos/internal/base/programs"
	"github.com/argos/argos/internal/serve/local"
)

const module = "github.com/argos/argos"

// packageDir is the folder that "go test" starts a test in, which the test may leave.
var packageDir, _ = os.Getwd()

// buildPrograms returns the folder of argos, argos-monitor and argos-enclave.
var buildPrograms = sync.OnceValues(func() (string, error) {
	if runtime.GOOS != "linux" {
		return "", errors.New("an Argos server runs only on Linux")
	}
	source, err := findSource()
	if err != nil {
		return "", fmt.Errorf("finding the source of Argos: %w", err)
	}
	bin, err := cacheDir(source)
	if err != nil {
		return "", err
	}

	lock, err := filelock.WaitDir(bin) // other packages' tests build the same files
	if err != nil {
		return "", err
	}
	defer lock.Close()
	// The test's module lacks what only the programs need, and its flags, such as -race, are not for them.
	ownModule := []string{"GOWORK=off", "GOFLAGS=-mod=readonly"}
	for _, name := range []string{programs.Monitor, programs.Enclave, "argos"} {
		if err := local.Build(source, "./cmd/"+name, filepath.Join(bin, name), ownModule...); err != nil {
			return "", err
		}
	}
	return bin, nil
})

// findSource returns the folder of the version of Argos that the test's module uses.
func findSource() (string, error) {
	dir, err := listSource()
	if err != nil || dir != "" {
		return dir, err
	}
	// A vendor folder lacks the programs, and the module may never have been downloaded.
	if _, err := output(goCommand(packageDir, "mod", "download", module)); err != nil {
		return "", err
	}
	return listSource()
}

func listSource() (string, error) {
	return output(goCommand(packageDir, "list", "-mod=readonly", "-m", "-f", "{{.Dir}}", module))
}

// cacheDir makes a lasting folder for one source's programs, so that they are linked only when it changes.
func cacheDir(source string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "argostest", fmt.Sprintf("%.8x", sha256.Sum256([]byte(source))))
	return dir, os.MkdirAll(dir, 0o700)
}

func goCommand(dir string, args ...string) *exec.Cmd {
	cmd := exec.Command("go", args...)
	cmd.Dir = dir
	return cmd
}

// output runs a command, and returns what it printed, or an error with its complaint.
func output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%w\n%s", err, bytes.TrimSpace(stderr.Bytes()))
	}
	return strings.TrimSpace(string(stdout)), nil
}
