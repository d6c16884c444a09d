package cmdenv

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// Advise makes cmd and its subcommands follow an error with what to do about it.
// Libraries say what is wrong, in errors that a caller can test for, and know no
// flags. advice returns "" for an error that it does not know.
func Advise(cmd *cobra.Command, advice func(error) string) {
	advise(cmd, func(_ *cobra.Command, err error) string { return advice(err) })
}

// AdviseOnOwnFlags is [Advise] for commands that differ in their flags. Each leaves
// out the clauses that name a flag which it lacks, unless they say how a dataset is built.
func AdviseOnOwnFlags(cmd *cobra.Command, advice func(error) string) {
	advise(cmd, func(cmd *cobra.Command, err error) string {
		clauses := slices.DeleteFunc(strings.Split(advice(err), "; "), func(clause string) bool {
			return namesForeignFlag(cmd, clause) && !strings.Contains(clause, "is built")
		})
		return strings.Join(clauses, "; ")
	})
}

var flagName = regexp.MustCompile(`(?:^| )--([a-z][a-z0-9-]*)`)

func namesForeignFlag(cmd *cobra.Command, text string) bool {
	return slices.ContainsFunc(flagName.FindAllStringSubmatch(text, -1), func(match []string) bool {
		return cmd.Flags().Lookup(match[1]) == nil
	})
}

func advise(cmd *cobra.Command, advice func(*cobra.Command, error) string) {
	for _, sub := range cmd.Commands() {
		advise(sub, advice)
	}
	run := cmd.RunE
	if run == nil {
		return
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return WithAdvice(run(cmd, args), func(err error) string { return advice(cmd, err) })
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
