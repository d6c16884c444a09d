package cmdenv

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// Advise makes cmd and its subcommands follow an error with what to do about it.
// Libraries say what is wrong, in errors that a caller can test for, and know no
// flags. advice returns "" for an error that it does not know.
func Advise(cmd *cobra.Command, advice func(error) string) {
	for _, sub := range cmd.Commands() {
		Advise(sub, advice)
	}
	run := cmd.RunE
	if run == nil {
		return
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return WithAdvice(run(cmd, args), advice)
	}
}

// WithAdvice is [Advise] for one error, which may be nil.
func WithAdvice(err error, advice func(error) string) error {
	if err == nil {
		return nil
	}
	next := advice(err)
	switch {
	case next == "":
		return err
	case strings.Contains(err.Error(), "\n"): // it ends in a list, or points into a line
		return fmt.Errorf("%w\n%s", err, next)
	}
	return fmt.Errorf("%w; %s", err, next)
}
