//go:build linux

package e2e

import (
	"os/exec"
	"testing"

	"github.com/argos/argos/internal/test/testenv"
)

func TestAnotherModuleDoesItAllFromGo(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	source := testenv.Source(t, "internal/test/e2e/testdata/library/library_test.go")
	cmd := exec.Command("go", "test", "-trimpath", "-count=1", "-timeout=8m", ".")
	cmd.Dir = testenv.OutsideModule(t, map[string]string{"library_test.go": source})
	cmd.Env = append(cmd.Environ(), "GOWORK=off")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v:\n%s", err, out)
	}
}
