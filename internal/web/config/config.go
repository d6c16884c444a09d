// Package config is a server's settings. Start from [Default], lay a YAML file over
// it with [Config.Read], and call [Config.Check] after any other change. A field that
// the file misspells is an error, and is never ignored.
package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/argos/argos/internal/web/access"
	"github.com/argos/argos/internal/web/httpwire"
	"github.com/argos/argos/transcript"
)

const (
	formatVersion = 1
	maxFile       = 1 << 20
)

// Config is the whole file. The configuration reference describes each field.
type Config struct {
	Version int    `yaml:"version"`
	Listen  string `yaml:"listen"`
	TLS     struct {
		Cert string `yaml:"cert"`
		Key  string `yaml:"key"`
	} `yaml:"tls"`
	State        string             `yaml:"state"`
	TPM          string             `yaml:"tpm"`
	TPMDelay     time.Duration      `yaml:"tpm-delay"`
	EventLog     string             `yaml:"event-log"`
	SignedPolicy string             `yaml:"signed-policy"`
	Datasets     map[string]string  `yaml:"datasets"`
	Enclaves     map[string]Enclave `yaml:"enclaves"`
	Tokens       []access.Token     `yaml:"tokens"`
	Visitors     Visitors           `yaml:",inline"`
	NATS         NATS               `yaml:"nats"`
	Limits       Limits             `yaml:"limits"`
	BatchLog     BatchLog           `yaml:"batch-log"`
	Log          struct {
		Level  slog.Level `yaml:"level"`
		Format string     `yaml:"format"`
	} `yaml:"log"`
}

// BatchLog says how the log in the state folder is rotated.
type BatchLog struct {
	Size Size `yaml:"size"` // at which a new file is begun
	Keep int  `yaml:"keep"` // how many earlier files stay, or 0 for all
}

// An Enclave is a custom program, served under its key in [Config.Enclaves].
type Enclave struct {
	Program string   `yaml:"program"`
	Args    []string `yaml:"args"`
	Dataset string   `yaml:"dataset"`
}

// Default returns the settings of a server with no file.
func Default() Config {
	c := Config{
		Version:  formatVersion,
		Listen:   "127.0.0.1:8080",
		TPM:      "simulator",
		EventLog: "/sys/kernel/security/tpm0/binary_bios_measurements",
		NATS:     NATS{Shard: AnyShard},
		Limits:   defaultLimits,
		BatchLog: BatchLog{Size: 256 << 20},
	}
	c.Log.Format = "text"
	return c
}

// Read lays a file over c. Relative paths in it start from the file's folder.
func (c *Config) Read(path string) error {
	path, err := ResolvePath("", path)
	if err != nil {
		return err
	}
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()

	if err := c.decode(f); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if err := c.ResolvePaths(filepath.Dir(path)); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func (c *Config) decode(r io.Reader) error {
	data, err := io.ReadAll(io.LimitReader(r, maxFile+1))
	if err != nil {
		return err
	}
	if len(data) > maxFile {
		return fmt.Errorf("the file is over the limit of %d bytes", maxFile)
	}
	if err := checkSpelling(data); err != nil {
		return err
	}

	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	if err := decoder.Decode(c); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if hasAnotherDocument(decoder) {
		return errors.New("the file has a second YAML document, which would be ignored: remove the --- line")
	}
	return nil
}

// hasAnotherDocument does not count an empty one, which a last line of dashes makes.
func hasAnotherDocument(decoder *yaml.Decoder) bool {
	var extra yaml.Node
	err := decoder.Decode(&extra)
	if errors.Is(err, io.EOF) {
		return false
	}
	return err != nil || extra.Content[0].Tag != "!!null"
}

// Check reports the first setting that cannot work.
func (c *Config) Check() error {
	switch {
	case c.Version != formatVersion:
		return fmt.Errorf("the configuration has version %d, and this release reads version %d",
			c.Version, formatVersion)
	case (c.TLS.Cert == "") != (c.TLS.Key == ""):
		return errors.New("TLS needs both a certificate and a key")
	case c.Log.Format != "text" && c.Log.Format != "json":
		return fmt.Errorf("the log format is text or json, not %q", c.Log.Format)
	case c.BatchLog.Size <= 0:
		return errors.New("the batch log's size must be above zero")
	case c.BatchLog.Keep < 0:
		return errors.New("the number of batch log files to keep cannot be negative")
	}
	if err := c.checkServices(); err != nil {
		return err
	}
	if err := c.checkTokens(); err != nil {
		return err
	}
	if err := c.Visitors.check(); err != nil {
		return err
	}
	if err := c.NATS.check(); err != nil {
		return err
	}
	return c.Limits.check()
}

func (c *Config) checkServices() error {
	for _, name := range slices.Sorted(maps.Keys(c.Datasets)) {
		if c.Datasets[name] == "" {
			return fmt.Errorf("the dataset %q names no file", name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Enclaves)) {
		if c.Enclaves[name].Program == "" {
			return fmt.Errorf("the enclave %q names no program", name)
		}
	}
	return nil
}

func (c *Config) checkTokens() error {
	for _, t := range c.Tokens {
		if err := httpwire.CheckName(t.Name); err != nil {
			return fmt.Errorf("tokens: %w", err)
		}
		if t.Hash == (transcript.Digest{}) {
			return fmt.Errorf("the token %s has no hash", t.Name)
		}
		if t.Admin && t.Metrics {
			return fmt.Errorf("the token %s is for an admin or for metrics alone, not both", t.Name)
		}
	}
	return nil
}

// TokenEntry returns the lines that add a token to a configuration file.
func TokenEntry(t access.Token) string {
	if t.Metrics {
		return fmt.Sprintf("tokens:\n  - {name: %q, hash: %q, metrics: true}\n", t.Name, t.Hash)
	}
	return fmt.Sprintf("tokens:\n  - {name: %q, hash: %q, admin: %t}\n", t.Name, t.Hash, t.Admin)
}

// Logger returns the configured logger.
func (c *Config) Logger(w io.Writer) *slog.Logger {
	options := &slog.HandlerOptions{Level: c.Log.Level}
	if c.Log.Format == "json" {
		return slog.New(slog.NewJSONHandler(w, options))
	}
	return slog.New(slog.NewTextHandler(w, options))
}
