package serverflags

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/argos/argos/internal/web/config"
)

func load(t *testing.T, text string, args ...string) (config.Config, string, error) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "argos.yaml"), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags := Add(set)
	flags.AddMachineFlags(set)
	if err := set.Parse(append(args, "--config", filepath.Join(dir, "argos.yaml"))); err != nil {
		t.Fatal(err)
	}
	c, err := flags.Load()
	return c, dir, err
}

func TestFlagsOverEnvironmentOverFile(t *testing.T) {
	t.Setenv("ARGOS_LISTEN", "environment:1")
	t.Setenv("ARGOS_TPM", "environment")
	c, dir, err := load(t, `
listen: file:1
tpm: file
tpm-delay: 196ms
state: state
datasets: {a: a.argos, b: b.argos}
limits: {bytes: 1.5 GiB, dataset-bytes: 4096}
`, "--listen", "flag:1", "--dataset", "b=flag.argos")
	if err != nil {
		t.Fatal(err)
	}
	if c.Listen != "flag:1" || c.TPM != "environment" || c.TPMDelay != 196*time.Millisecond {
		t.Errorf("the wrong source won: %+v", c)
	}

	if c.State != filepath.Join(dir, "state") || c.Datasets["a"] != filepath.Join(dir, "a.argos") {
		t.Errorf("the file's paths do not start from its folder: %+v", c)
	}

	if c.Datasets["b"] != "flag.argos" {
		t.Errorf("a flag's path became %q", c.Datasets["b"])
	}

	if c.Limits.Bytes != 3<<29 || c.Limits.DatasetBytes != 4096 || c.Limits.Rate != config.Default().Limits.Rate {
		t.Errorf("the limits are %+v", c.Limits)
	}
}

func TestTheDefaultAddressIsLoopback(t *testing.T) {
	if c, _, err := load(t, "# nothing\n"); err != nil || c.Listen != "127.0.0.1:8080" {
		t.Errorf("%q, %v", c.Listen, err)
	}
}

func TestFleetMistakesNameTheirFlags(t *testing.T) {
	for _, c := range []struct {
		text   string
		cause  error
		advice string
	}{
		{"nats: {shard: 1}", config.ErrNoFleet, "give its URL with --nats"},
		{"nats: {url: u, cert: c.pem}", config.ErrNATSKeyPair, "both --nats-cert and --nats-key"},
		{"nats: {url: u, shard: 1048576}", config.ErrShardRange, "--shard must be from 0 to 1048575"},
	} {
		_, _, err := load(t, c.text)
		if !errors.Is(err, c.cause) || !strings.Contains(err.Error(), c.advice) {
			t.Errorf("%q gives %v, want %q", c.text, err, c.advice)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"limits:\n\trate: 1":       "line 2 is indented with a tab",
		"tpm:\u00a0a\nlisten: b":   "line 1 has a no-break space",
		"```yaml\ntpm: a\n```":     "Markdown fence",
		"limits: {burst: '5'}":     "without quotes",
		"lisen: x":                 "lisen",
		"version: 2":               "version 2",
		"tls: {cert: c.pem}":       "both",
		"limits: {rate: 0}":        "rate",
		"limits: {call: 30}":       "30",
		"limits: {bytes: '1,5GB'}": "not a size",
		"tokens: [{name: a}]":      "no hash",
		"enclaves: {a: {}}":        "no program",
		"tpm: a\n---\nlisten: b\n": "second YAML document",
		"datasets: {a: x, a: y}":   "already defined",
		strings.Repeat("#", 1<<21): "over the limit",
	} {
		if _, _, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q gives %v, want %q", text, err, want)
		}
	}
}
