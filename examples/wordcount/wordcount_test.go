//go:build linux

package wordcount

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/argos/argos/internal/test/testenv"
)

func TestTheExampleWorksAsItsReadmeSays(t *testing.T) {
	if testing.Short() {
		t.Skip("long: run without -short")
	}
	dir := t.TempDir()
	for _, name := range []string{"argos.yaml", "poem.txt"} {
		data, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	enclave := filepath.Join(dir, "wordcount-enclave")
	if err := os.Symlink(testenv.Program(t, "./examples/wordcount/enclave"), enclave); err != nil {
		t.Fatal(err)
	}
	s := testenv.Start(t, testenv.Options{Args: []string{"--config", filepath.Join(dir, "argos.yaml")}})
	client := func(args ...string) string {
		out, _ := exec.Command(testenv.Program(t, "./examples/wordcount/client"), args...).CombinedOutput()
		return strings.TrimSpace(string(out))
	}
	count := func(want string) {
		t.Helper()
		if got := client("count", s.URL, s.PolicyPath, "rose"); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}

	s.Argos("policy", "pin", "poem", client("commit", "poem.txt")).Must(t)
	count("wrong enclave program")
	s.Argos("policy", "program", "wordcount", enclave).Must(t)
	count("\n3")
	s.Argos("policy", "pin", "poem", client("commit", "argos.yaml")).Must(t)
	count("wrong dataset")
}
