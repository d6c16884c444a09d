// Package auditcmd holds "argos audit": offline checks of TPM evidence, and the
// mirror and report of a server's batch log.
package auditcmd

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/cli/cmdenv"
	"github.com/argos/argos/verifier"
)

// maxSmallFile bounds keys, quotes, PCR lists and publishers' chains.
const maxSmallFile = 8 << 20

// Commands returns this package's top-level commands.
func Commands() []*cobra.Command {
	audit := &cobra.Command{Use: "audit", Short: "Check quotes, event logs, EK certificates and a server's batch log"}
	audit.AddCommand(quoteCommand(), logCommand(), ekCommand(), fetchCommand(), reportCommand())
	return []*cobra.Command{audit}
}

// failed gives an error the exit status of a failed check.
func failed(err error) error { return fmt.Errorf("%w: %w", verifier.ErrFailed, err) }

// load reads and parses a user's file, and names it in an error.
func load[T any](cmd *cobra.Command, path string, limit int64, parse func([]byte) (T, error)) (T, error) {
	var zero T
	data, err := cmdenv.ReadFile(cmd, path, limit)
	if err != nil {
		return zero, err
	}
	value, err := parse(data)
	if err != nil {
		return zero, fmt.Errorf("%s: %w", path, err)
	}
	return value, nil
}

func require(cmd *cobra.Command, flags ...string) {
	for _, name := range flags {
		cobra.CheckErr(cmd.MarkFlagRequired(name))
	}
}

// parseAt reads --at, which defaults to now.
func parseAt(text string) (time.Time, error) {
	if text == "" {
		return time.Now(), nil
	}
	date, err := policyfile.ParseDate(text)
	if err != nil {
		return time.Time{}, fmt.Errorf("--at: %w", err)
	}
	return date.Time(), nil
}
