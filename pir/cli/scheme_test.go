//go:build linux

package cli_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/argos/argos/internal/test/testenv"
)

func TestLargeDataIsToldOfScan(t *testing.T) {
	t.Parallel()
	source := filepath.Join(t.TempDir(), "records.bin")
	if err := os.WriteFile(source, bytes.Repeat([]byte{7}, 8<<20), 0o600); err != nil {
		t.Fatal(err)
	}
	commitments := map[string]string{}
	for flag, want := range map[string]string{
		"--shards=1":    "note: --scheme scan would be faster",
		"--scheme=fold": "Scheme: fold. A lookup will move about 18 kB, after 666 kB of keys from each client.\n",
		"--scheme=scan": "Scheme: scan. A lookup will move about 73 kB.\n",
		"--scheme=auto": "Scheme: scan, picked for the size and shape of the data. A lookup will move about 73 kB.\n",
	} {
		out := testenv.Run(t, nil, "dataset", "build", "pir", source, "--record-size=128", flag, "-o", source+".argos")
		out.Must(t)
		if !strings.Contains(out.Stderr, want) || strings.Count(out.Stderr, "A lookup") != 1 {
			t.Errorf("%s: %s", flag, out.Stderr)
		}
		commitments[flag] = out.Stdout
	}
	if commitments["--shards=1"] != commitments["--scheme=fold"] ||
		commitments["--scheme=auto"] != commitments["--scheme=scan"] {
		t.Errorf("the commitments are %q", commitments)
	}
}
