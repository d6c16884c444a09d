package fhe

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/argos/argos/internal/test/testenv"
)

var (
	// secretFunction matches the functions that touch the key, the noise or a plaintext's residues.
	secretFunction = regexp.MustCompile(`/scheme\.(\(\*Secret\)\.|\(\*Set\)\.(NewSecret|Reals|permute) |` +
		`\(\*Lane\)\.(Residues|interpolate) |total )|/job\.(field\.MulAdd|\(\*Job\)\.(residues|leaves))`)
	division = regexp.MustCompile(`\)\t[IUSF]?(DIV|REM|MOD)[A-Z]*\t`)
)

// A hardware division's time can depend on its operands.
func TestSecretsMeetNoDivision(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	for _, arch := range []string{"amd64", "arm64"} {
		build := exec.CommandContext(t.Context(), "go", "build", "-gcflags=-S", "./internal/scheme", "./internal/job")
		build.Env = append(os.Environ(), "GOARCH="+arch, "CGO_ENABLED=0")
		listing, err := build.CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %.1000s", err, listing)
		}

		var checked, elsewhere int
		var secret bool
		for line := range strings.Lines(string(listing)) {
			switch {
			case strings.Contains(line, " STEXT "):
				secret = secretFunction.MatchString(line)
				if secret {
					checked++
				}
			case division.MatchString(line) && secret:
				t.Errorf("on %s: %s", arch, line)
			case division.MatchString(line):
				elsewhere++
			}
		}
		if checked < 14 || elsewhere == 0 {
			t.Errorf("the listing for %s has %d such functions, and %d divisions in others", arch, checked, elsewhere)
		}
	}
}
