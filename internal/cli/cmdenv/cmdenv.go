// Package cmdenv is what the commands share. A command that asks a question calls
// [AddQueryFlags] and then [QueryFlags.Query]. Others take less: [AddClientFlags],
// [AddServerFlags] or [AddPolicyFlag]. A flag wins over its environment variable,
// and that over what "argos connect" saved. [Status] gives every error its exit status.
package cmdenv

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/argos/argos/internal/web/transport"
	"github.com/argos/argos/verifier"
)

// ErrNoMatch ends a command with status 1 and no message: the answer is
// verified, and a key was absent or nothing matched.
var ErrNoMatch = errors.New("no match")

// Status returns the exit status for a command's error.
func Status(err error) int {
	switch {
	case err == nil:
		return 0
	case errors.Is(err, verifier.ErrFailed), errors.Is(err, transport.ErrMalformed):
		return 3
	case errors.Is(err, transport.ErrUnavailable):
		return 4
	case errors.Is(err, ErrNoMatch):
		return 1
	}
	return 2
}

// Home returns the folder of the client's state, which it does not create.
func Home() (string, error) {
	if home := os.Getenv("ARGOS_HOME"); home != "" {
		return home, nil
	}
	dir, err := os.UserConfigDir()
	if err != nil {
		return "", fmt.Errorf("%w; set ARGOS_HOME", err)
	}
	return filepath.Join(dir, "argos"), nil
}

// Open opens a user's file, or standard input for "-".
func Open(cmd *cobra.Command, path string) (io.ReadCloser, error) {
	if path == "-" {
		return io.NopCloser(cmd.InOrStdin()), nil
	}
	return os.Open(path)
}

// ReadFile reads a user's file, or standard input for "-", of at most limit bytes.
func ReadFile(cmd *cobra.Command, path string, limit int64) ([]byte, error) {
	f, err := Open(cmd, path)
	if err != nil {
		return nil, err
	}
	defer f.Close()

	data, err := io.ReadAll(io.LimitReader(f, limit+1))
	if err != nil {
		return nil, err
	}
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("%s is over the limit of %d bytes", path, limit)
	}
	return data, nil
}

// IsTerminal reports whether a person reads w as it is written.
func IsTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// ByColumn returns a row's cells under their columns' names, as JSON shows them.
func ByColumn(columns, row []string) map[string]string {
	cells := make(map[string]string, len(row))
	for i, cell := range row {
		cells[columns[i]] = cell
	}
	return cells
}

// PrintJSON writes v to standard output as indented JSON.
func PrintJSON[T any](cmd *cobra.Command, v T) error {
	out := json.NewEncoder(cmd.OutOrStdout())
	out.SetEscapeHTML(false)
	out.SetIndent("", "  ")
	return out.Encode(v)
}
