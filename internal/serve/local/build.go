package local

import (
	"fmt"
	"os/exec"
)

// Build compiles a main package of the module in the folder source, such as ./cmd/argos,
// as the Makefile does. env is added to the go command's environment.
func Build(source, pkg, output string, env ...string) error {
	cgo := "CGO_ENABLED=0" // an enclave sees no files, so it must be static
	if pkg == "./cmd/argos" {
		cgo = "CGO_ENABLED=1" // for the TPM simulator
	}
	cmd := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", output, pkg)
	cmd.Dir = source
	cmd.Env = append(append(cmd.Environ(), env...), cgo)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building %s: %w\n%s", pkg, err, out)
	}
	return nil
}
