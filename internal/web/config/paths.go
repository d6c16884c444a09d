package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// shellOnly matches a path that starts with another user's home folder, or with a variable.
var shellOnly = regexp.MustCompile(`^(~[^/]+/|\$[A-Za-z{])`)

// ResolvePath returns the file that a setting names. A path that starts with ~ is in
// the home folder, and any other relative path starts from dir.
func ResolvePath(dir, path string) (string, error) {
	if path == "" || filepath.IsAbs(path) {
		return path, nil
	}
	literal := filepath.Join(dir, path)
	switch {
	case path == "~" || strings.HasPrefix(path, "~/"):
		return inHome(path, literal)
	case shellOnly.MatchString(path) && !exists(literal):
		return "", fmt.Errorf("only a shell expands the start of %q: write the whole path, or start it with ~/", path)
	case dir == "":
		return path, nil
	case strings.IndexAny(literal, "~$") == 0:
		return "./" + literal, nil // so that resolving it again changes nothing
	}
	return literal, nil
}

func inHome(path, literal string) (string, error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	resolved := filepath.Join(home, path[1:])

	// A server that passed over its state in a folder named ~ would start with no tokens, open to all.
	if exists(literal) && !exists(resolved) {
		return "", fmt.Errorf("%s means %s, which does not exist, but a folder named ~ has it: "+
			"move it there, or write ./%s", path, resolved, path)
	}
	return resolved, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// ResolvePaths applies [ResolvePath] to every path in the settings.
func (c *Config) ResolvePaths(dir string) error {
	var failures []error
	resolve := func(dir, path string) string {
		resolved, err := ResolvePath(dir, path)
		failures = append(failures, err)
		return resolved
	}

	paths := []*string{
		&c.TLS.Cert, &c.TLS.Key, &c.State, &c.EventLog, &c.SignedPolicy,
		&c.NATS.Credentials, &c.NATS.CA, &c.NATS.Cert, &c.NATS.Key,
	}
	for _, path := range paths {
		*path = resolve(dir, *path)
	}
	for name, file := range c.Datasets {
		c.Datasets[name] = resolve(dir, file)
	}
	for name, e := range c.Enclaves {
		c.Enclaves[name] = Enclave{Program: resolve(dir, e.Program), Args: e.Args, Dataset: resolve(dir, e.Dataset)}
	}

	// A TPM's relative path starts from the working folder.
	if socket, ok := strings.CutPrefix(c.TPM, "swtpm:"); ok {
		c.TPM = "swtpm:" + resolve("", socket)
	} else {
		c.TPM = resolve("", c.TPM)
	}
	return errors.Join(failures...)
}
