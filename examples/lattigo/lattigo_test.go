//go:build linux

package lattigo

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/argos/argos/internal/serve/fleet/loopback"
	"github.com/argos/argos/internal/test/testenv"
)

const (
	source = "examples/lattigo/verified/main.go"
	// scores are 0.5 + 0.197x − 0.004x³ at the rows' weighted sums: 1.5, 2.5, −3 and 0.
	scores = "row 0: 0.78\nrow 1: 0.93\nrow 2: 0.02\nrow 3: 0.50\n"
)

func TestVerificationAddsAtMostThirtyLines(t *testing.T) {
	t.Parallel()
	diff, _ := exec.Command("diff", "plain/main.go", "verified/main.go").Output() // its status is 1
	added, removed := strings.Count(string(diff), "\n>"), strings.Count(string(diff), "\n<")
	if added == 0 || added > 30 || removed > 1 {
		t.Errorf("%d lines are added and %d removed:\n%s", added, removed, diff)
	}
	t.Logf("%d lines are added", added)
}

func run(program string, args ...string) (stdout, stderr string) {
	var log strings.Builder
	cmd := exec.Command(program, args...)
	cmd.Stderr = &log
	out, _ := cmd.Output()
	return string(out), log.String()
}

func expectScores(t *testing.T, program, url, policy string) {
	t.Helper()
	if stdout, stderr := run(program, url, policy); stdout != scores || !strings.Contains(stderr, "verified") {
		t.Errorf("got:\n%s%s", stdout, stderr)
	}
}

func configFor(program string) string {
	return fmt.Sprintf("enclaves:\n  score: {program: %q}\n", program)
}

func TestTheExampleAsAUsersModule(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	if stdout, stderr := run(testenv.Program(t, "./examples/lattigo/plain")); stdout != scores {
		t.Fatalf("the plain program prints:\n%s%s", stdout, stderr)
	}
	program := testenv.OutsideProgram(t, testenv.Source(t, source))

	t.Run("on one server", func(t *testing.T) {
		s := testenv.Start(t, testenv.Options{Config: configFor(program)})
		s.Argos("policy", "program", "score", program).Must(t)
		expectScores(t, program, s.URL, s.PolicyPath)
	})

	t.Run("changed by the operator", func(t *testing.T) {
		changed := testenv.OutsideProgram(t, strings.Replace(testenv.Source(t, source), "0.197", "0.198", 1))
		s := testenv.Start(t, testenv.Options{Config: configFor(changed)})
		s.Argos("policy", "program", "score", program).Must(t)
		stdout, stderr := run(program, s.URL, s.PolicyPath)
		if stdout != "" || !strings.Contains(stderr, "verification failed: wrong enclave program") {
			t.Errorf("got:\n%s%s", stdout, stderr)
		}
	})

	t.Run("in a fleet", func(t *testing.T) {
		fleet := startFleet(t, configFor(program))
		testenv.Run(t, []string{"ARGOS_POLICY=" + fleet.Policy}, "policy", "program", "score", program).Must(t)
		// Each upload and each query goes to a worker at random.
		for range 4 {
			expectScores(t, program, fleet.URL, fleet.Policy)
		}
	})
}

func startFleet(t *testing.T, config string) *loopback.Fleet {
	t.Helper()
	dir := t.TempDir()
	path := filepath.Join(dir, "worker.yaml")
	if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	fleet, err := loopback.Start(t.Context(), loopback.Options{
		Bin:        testenv.Bin(t),
		Dir:        filepath.Join(dir, "fleet"),
		Gateways:   1,
		Workers:    2,
		WorkerArgs: []string{"--config", path},
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(fleet.Stop)
	return fleet
}
