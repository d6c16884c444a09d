package sitecmd

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/argos/argos/internal/cli/datasetcmd"
	"github.com/argos/argos/internal/serve/site"
)

// applications are those whose datasets a site builds.
var applications = []string{"pir", "psi"}

// outputFlags of "dataset build" say nothing of how to read a file. A site chooses them itself.
var outputFlags = []string{"output", "previous", "json", "shards", "memory"}

// builders run "argos dataset build", so that a site reads a file exactly as that does.
type builders map[string]*datasetcmd.Builder

// command returns a new "dataset build APPLICATION", or nil.
func (b builders) command(application string) *cobra.Command {
	if !slices.Contains(applications, application) {
		return nil
	}
	cmd, _, _ := datasetcmd.Commands(b)[0].Find([]string{"build", application})
	return cmd
}

// addFlags gives cmd the flags that say how to read a file. Each reports its use as --NAME=VALUE.
func (b builders) addFlags(cmd *cobra.Command, used func(option string)) {
	for _, application := range applications {
		b.command(application).Flags().VisitAll(func(flag *pflag.Flag) {
			if slices.Contains(outputFlags, flag.Name) || cmd.Flags().Lookup(flag.Name) != nil {
				return
			}
			value := &forwarded{name: flag.Name, isSwitch: flag.NoOptDefVal != "", used: used}
			cmd.Flags().VarPF(value, flag.Name, "", flag.Usage).NoOptDefVal = flag.NoOptDefVal
		})
	}
	cmd.Flag("key").Usage = "the `column` to look rows up by, or that holds a set's items"
	cmd.Flag("scheme").Usage = "the `scheme` of lookups: fold, scan or auto (default: auto)"
}

// A forwarded flag is parsed only by the build that it is meant for.
type forwarded struct {
	name     string
	isSwitch bool
	used     func(option string)
}

func (f *forwarded) String() string { return "" }

func (f *forwarded) Type() string {
	if f.isSwitch {
		return "bool"
	}
	return "stringArray"
}

func (f *forwarded) Set(value string) error {
	f.used("--" + f.name + "=" + value)
	return nil
}

func flagOf(option string) string {
	name, _, _ := strings.Cut(option, "=")
	return strings.TrimPrefix(name, "--")
}

// check refuses options that a dataset's build would not take, or of which it would drop one.
func (b builders) check(d site.Dataset) error {
	build := b.command(d.Application)
	if build == nil {
		return fmt.Errorf("%s is a dataset of %q, which this release cannot build", d.Name, d.Application)
	}
	given := map[string]bool{}
	for _, option := range d.Options {
		name := flagOf(option)
		flag := build.Flags().Lookup(name)
		if flag == nil || slices.Contains(outputFlags, name) {
			return fmt.Errorf("--%s does not apply to the %s dataset %s", name, strings.ToUpper(d.Application), d.Name)
		}
		if _, repeats := flag.Value.(pflag.SliceValue); given[name] && !repeats {
			return fmt.Errorf("--%s is given twice for %s: put each after the dataset that it is for", name, d.Name)
		}
		given[name] = true
	}
	return nil
}

// builder returns a builder whose notes and progress go to cmd's standard error.
func (b builders) builder(cmd *cobra.Command) site.Builder {
	return func(ctx context.Context, d site.Dataset, output, previous string) error {
		args := []string{d.Application, "--output=" + output, "--previous=" + previous}
		if b.command(d.Application).Flags().Lookup("scheme") != nil {
			args = append(args, "--scheme=auto")
		}
		args = slices.Concat(args, d.Options, []string{"--", d.Source})
		return datasetcmd.RunBuild(ctx, b, cmd.ErrOrStderr(), args...)
	}
}

// sourcePath returns the path by which an update will find a file again.
func sourcePath(path string) (string, error) {
	if info, err := os.Stat(path); path == "-" || err == nil && !info.Mode().IsRegular() && !info.IsDir() {
		return "", fmt.Errorf("a site reads its sources again at each update, so save %s in a file", path)
	}
	return filepath.Abs(path)
}
