//go:build linux

package e2e

import (
	"strings"
	"testing"

	"github.com/argos/argos/internal/test/testenv"
)

func TestDemo(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	out := testenv.Run(t, nil, "demo").Must(t)
	for _, want := range []string{
		"total = 1730",
		"Fe is iron, number 26; Xx is not there",
		"on the list: letmein, qwerty\n",
		"repays, with probability 0.",
		"verified at level development",
		"caught: verification failed",
	} {
		if !strings.Contains(out, want) {
			t.Errorf("no %q in:\n%s", want, out)
		}
	}
}

func TestUsageErrors(t *testing.T) {
	t.Parallel()
	input := column(t, 0, 1)
	for command, want := range map[string]string{
		"fhe walk":            "unknown command",
		"serve --colour":      "--help",
		"serve --dataset oui": "NAME=FILE",
		"serve --listen 127.0.0.1:0 --tpm /no/tpm": "/no/tpm",
		"fhe run --expr y=x --input " + input:      "argos connect",
		"status --server argos.example":            "not a server URL",
	} {
		fails(t, testenv.Run(t, nil, strings.Fields(command)...), 2, want)
	}
}
