package serverflags

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/argos/argos/internal/web/config"
)

func TestAmbiguousNumbersInTheFileAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"limits:\n  psi-items-per-day: 20.000":       "line 2: psi-items-per-day: the point",
		"limits:\n  psi-items-per-day: 20,000":       "not a whole number",
		"limits:\n  psi-items-per-day: 1.000.000":    "thousands",
		"limits: {psi-items-per-day: 20,000}":        "without commas",
		`{"limits": {"psi-items-per-day": 20.000}}`:  "thousands",
		"limits: {psi-dataset-items-per-day: 1.500}": "thousands",
		"limits: {burst: 2.5}":                       "not a whole number",
		"limits: {burst: 1e19}":                      "not a whole number",
		"limits: {burst: 0100}":                      "octal",
		"limits: {rate: 10.000}":                     "thousands",
		"limits: {rate: 010}":                        "octal",
		"limits: {rate: &r 2.5, burst: *r}":          "burst",
		"limits: {<<: [{burst: 2.5}]}":               "burst",
		"limits: {bytes: 1.024MiB}":                  "thousands",
		"limits: {bytes: 65.536}":                    "thousands",
		"limits: {bytes: 1.5}":                       "not a size",
		"limits: {bytes: 0100}":                      "octal",
		"limits: {call: 1.500ms}":                    "thousands",
		"limits: {call: 1d}":                         "not a duration",
		"version: 1.9":                               "not a whole number",
		"nats: {url: u, shard: 010}":                 "octal",
		"batch-log: {keep: 1.000}":                   "thousands",
	} {
		if _, _, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}

func TestPlainNumbersAreRead(t *testing.T) {
	for _, count := range []string{"20000", "20_000", "2e4", "20000.0", "0x4e20"} {
		c, _, err := load(t, "limits: {psi-items-per-day: "+count+"}")
		if err != nil || c.Limits.PSIItemsPerDay != 20000 {
			t.Errorf("%s gives %d, %v", count, c.Limits.PSIItemsPerDay, err)
		}
	}

	c, _, err := load(t, "limits: {rate: 0.125, call: 1h05m, bytes: 1.5KiB}",
		"--tpm-delay", "1125ms", "--batch-log-size", "1234567")
	l := c.Limits
	if err != nil || l.Rate != 0.125 || l.Call != 65*time.Minute || l.Bytes != 1536 {
		t.Errorf("%+v, %v", l, err)
	}
	if c.TPMDelay != 1125*time.Millisecond || c.BatchLog.Size != 1234567 {
		t.Errorf("the flags gave %v and %d", c.TPMDelay, c.BatchLog.Size)
	}

	c, _, err = load(t, `{"limits": {"rate": 1.125, "call": "1.125s"}}`) // as an appliance's settings have them
	if err != nil || c.Limits.Rate != 1.125 || c.Limits.Call != 1125*time.Millisecond {
		t.Errorf("%+v, %v", c.Limits, err)
	}
}

func TestAZeroInFrontThatChangesNothingIsRead(t *testing.T) {
	c, _, err := load(t, "limits: {burst: 089, rate: 00.5, call: 01h30m, bytes: 010GiB}",
		"--nats", "u", "--shard", "07", "--tpm-delay", "010ms")
	l := c.Limits
	if err != nil || l.Burst != 89 || l.Rate != 0.5 || l.Call != 90*time.Minute || l.Bytes != 10<<30 {
		t.Errorf("%+v, %v", l, err)
	}
	if c.NATS.Shard != 7 || c.TPMDelay != 10*time.Millisecond {
		t.Errorf("the flags gave %d and %v", c.NATS.Shard, c.TPMDelay)
	}
}

func TestAmbiguousNumbersInFlagsAndVariablesAreRefused(t *testing.T) {
	for name, value := range map[string]string{
		"psi-quota": "020000", "psi-dataset-quota": "20.000", "rate": "10.000", "burst": "010", "shard": "010",
		"nats-replicas": "011", "tpm-delay": "1.000ms", "batch-log-size": "1.000MB", "batch-log-keep": "010",
	} {
		t.Run(name, func(t *testing.T) {
			want := config.CheckNumber(value).Error()
			set := pflag.NewFlagSet("", pflag.ContinueOnError)
			Add(set).AddMachineFlags(set)
			if err := set.Set(name, value); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("the flag gives %v", err)
			}
			t.Setenv(variable(name), value)
			if _, _, err := load(t, ""); err == nil || !strings.Contains(err.Error(), variable(name)+": "+want) {
				t.Errorf("the variable gives %v", err)
			}
		})
	}
}

func TestATildeIsTheHomeFolder(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("ARGOS_EVENT_LOG", "~/x")
	c, dir, err := load(t, `
state: ~/x
tpm: swtpm:~/x
tls: {cert: ~/x, key: ~/x}
nats: {url: u, credentials: ~/x, ca: ~/x, cert: ~/x, key: ~/x}
datasets: {a: ~/x, literal: ./~/x}
enclaves: {e: {program: ~/x, dataset: ~/x}}
`, "--signed-policy=~/x", "--dataset", "b=~/x")
	if err != nil {
		t.Fatal(err)
	}
	for i, path := range []string{
		c.State, strings.TrimPrefix(c.TPM, "swtpm:"), c.TLS.Cert, c.TLS.Key, c.EventLog, c.SignedPolicy,
		c.NATS.Credentials, c.NATS.CA, c.NATS.Cert, c.NATS.Key,
		c.Datasets["a"], c.Datasets["b"], c.Enclaves["e"].Program, c.Enclaves["e"].Dataset,
	} {
		if path != filepath.Join(home, "x") {
			t.Errorf("path %d is %q", i, path)
		}
	}
	if got := c.Datasets["literal"]; got != filepath.Join(dir, "~", "x") {
		t.Errorf("./~/x is %q", got)
	}
}

func TestDoubtfulPathsAreRefused(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Chdir(t.TempDir())
	if err := os.MkdirAll("~/old", 0o700); err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{
		"state: ~":        "write ~/",
		"state: ~ada/st":  "only a shell",
		"state: $HOME/st": "only a shell",
		"# only the flag": "a folder named ~ has it",
	} {
		if _, _, err := load(t, text, "--state=~/old"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}
