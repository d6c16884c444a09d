// Package programs finds the other programs of this installation: call [Find].
package programs

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// The programs that `argos serve` needs.
const (
	Monitor = "argos-monitor"
	Enclave = "argos-enclave"
)

// Find returns the path of the named program: beside this one, or else on PATH.
func Find(name string) (string, error) {
	if self, err := os.Executable(); err == nil {
		if path, err := exec.LookPath(filepath.Join(filepath.Dir(self), name)); err == nil {
			return path, nil
		}
	}
	path, err := exec.LookPath(name)
	if err != nil {
		return "", fmt.Errorf("%s is neither beside argos nor on PATH: "+
			"install all of a release's programs, or run `make build`", name)
	}
	return path, nil
}
