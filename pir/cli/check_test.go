//go:build linux

package cli_test

import (
	"crypto/sha1"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/argos/argos/internal/test/testenv"
)

const johnSource = "/usr/share/john/password.lst"

// TestJohn checks John the Ripper's list as Debian ships it. Its comments are the lines that must miss.
func TestJohn(t *testing.T) {
	if testing.Short() {
		t.Skip("long: run without -short")
	}
	t.Parallel()
	text, err := os.ReadFile(johnSource)
	if err != nil {
		t.Fatalf("%v; install Debian's john-data", err)
	}
	var list []byte
	var want strings.Builder
	for line := range strings.Lines(string(text)) {
		if line != "\n" && !strings.HasPrefix(line, "#!comment") {
			list = fmt.Appendf(list, "%X:1\r\n", sha1.Sum([]byte(strings.TrimSuffix(line, "\n"))))
			want.WriteString(line)
		}
	}

	source := filepath.Join(t.TempDir(), "pwned.txt")
	if err := os.WriteFile(source, list, 0o600); err != nil {
		t.Fatal(err)
	}
	testenv.Run(t, nil, "dataset", "build", "pir", source, "--format", "hibp", "-o", source+".argos").Must(t)
	s := testenv.Start(t, testenv.Options{Datasets: map[string]string{"breached": source + ".argos"}})
	out := s.Argos("pir", "check", "breached", johnSource)
	out.Must(t)
	if found := strings.Count(out.Stdout, "\n"); out.Stdout != want.String() || found < 3500 {
		t.Errorf("found %d passwords of %d", found, strings.Count(want.String(), "\n"))
	}
}
