// Package fileguard keeps a command line from losing a user's file. The root calls
// [Apply], and from then on every command refuses, before it does any work,
//
//   - an output that would replace a key, a policy or one of the command's inputs;
//   - a flag that takes one input and was given two.
//
// A command need do nothing for that. A flag names a path if the placeholder in
// its help is one of [pathPlaceholders], and is an output if [outputFlags] has its name.
package fileguard

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Apply guards cmd and all its subcommands.
func Apply(cmd *cobra.Command) {
	for _, sub := range cmd.Commands() {
		Apply(sub)
	}
	run := cmd.RunE
	if run == nil {
		return
	}
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if takesOneInput(cmd, flag) {
			flag.Value = &singleInput{Value: flag.Value}
		}
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := checkRepeats(cmd); err != nil {
			return err
		}
		if err := checkOutputs(cmd, args); err != nil {
			return err
		}
		return run(cmd, args)
	}
}

// A singleInput remembers what a flag was given. pflag keeps only the last value.
type singleInput struct {
	pflag.Value
	given []string
}

func (s *singleInput) Set(value string) error {
	if !slices.Contains(s.given, value) {
		s.given = append(s.given, value)
	}
	return s.Value.Set(value)
}

// checkRepeats also gives each flag its own value back, whose type the command may rely on.
func checkRepeats(cmd *cobra.Command) (err error) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		input, ok := flag.Value.(*singleInput)
		if !ok {
			return
		}
		flag.Value = input.Value
		if len(input.given) > 1 {
			err = fmt.Errorf("--%s takes one value, and was given both %q and %q",
				flag.Name, input.given[0], input.given[1])
		}
	})
	return err
}

func checkOutputs(cmd *cobra.Command, args []string) error {
	outputs := outputsOf(cmd)
	if len(outputs) == 0 {
		return nil
	}
	inputs := inputsOf(cmd, args)
	for i, out := range outputs {
		existing, err := os.Stat(out.path)
		if err == nil && !existing.Mode().IsRegular() {
			continue // a device or a pipe holds nothing to lose
		}
		if err := out.checkDistinct(outputs[:i]); err != nil {
			return err
		}
		if err != nil {
			continue // there is nothing to replace, or writing will say what is wrong
		}
		if err := out.checkReplacing(existing, inputs); err != nil {
			return err
		}
	}
	return nil
}

func (o output) checkDistinct(others []output) error {
	for _, other := range others {
		if other.flag != o.flag && resolve(other.path) == resolve(o.path) {
			return fmt.Errorf("--%s and --%s would both write %s: choose another name for one",
				other.flag, o.flag, o.path)
		}
	}
	return nil
}

func (o output) checkReplacing(existing os.FileInfo, inputs []input) error {
	for _, in := range inputs {
		if !slices.Contains(o.updates, in.source) && in.holds(o.path, existing) {
			return o.refuse(in.describe())
		}
	}
	if found := kindOf(o.path); found != ordinary && !slices.Contains(o.replaces, found) {
		return o.refuse(string(found))
	}
	return nil
}

func (o output) refuse(what string) error {
	if o.continues != "" {
		what += ", and not " + o.continues
	}
	return fmt.Errorf("--%s would overwrite %s, which is %s: choose another name", o.flag, o.path, what)
}

// resolve gives a file's one absolute name, even if the file is yet to be made.
func resolve(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	dir, name := filepath.Split(path)
	if absolute, err := filepath.Abs(dir); err == nil {
		dir = absolute
	}
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	return filepath.Join(dir, name)
}
