package sitecmd

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/argos/argos/internal/serve/site"
)

// datasetFlags are --pir and --psi, each with the reading flags that follow it.
type datasetFlags struct {
	datasets []site.Dataset
	leading  []string // the options before the first dataset, which are that one's
}

// A namingFlag is a list of NAME=FILE that tells when it grows, since the order of flags matters.
type namingFlag struct {
	pflag.Value
	pflag.SliceValue
	named func(value string) error
}

func (f namingFlag) Set(value string) error {
	if err := f.named(value); err != nil {
		return err
	}
	return f.Value.Set(value)
}

func (f *datasetFlags) addFlag(cmd *cobra.Command, application, usage string) {
	cmd.Flags().StringArray(application, nil, usage)
	flag := cmd.Flag(application)
	flag.DefValue = ""
	flag.Value = namingFlag{
		Value:      flag.Value,
		SliceValue: flag.Value.(pflag.SliceValue),
		named:      func(value string) error { return f.addDataset(application, value) },
	}
}

func (f *datasetFlags) addDataset(application, value string) error {
	name, file, _ := strings.Cut(value, "=")
	if name == "" || file == "" {
		return errors.New("want NAME=FILE, as in staff=staff.csv")
	}
	source, err := sourcePath(file)
	if err != nil {
		return err
	}
	f.datasets = append(f.datasets,
		site.Dataset{Name: name, Application: application, Source: source, Options: f.leading})
	f.leading = nil
	return nil
}

func (f *datasetFlags) addOption(option string) {
	if len(f.datasets) == 0 {
		f.leading = append(f.leading, option)
		return
	}
	last := &f.datasets[len(f.datasets)-1]
	last.Options = append(last.Options, option)
}

// resolve returns each dataset with its options.
func (f *datasetFlags) resolve(b builders) ([]site.Dataset, error) {
	if len(f.leading) > 0 {
		return nil, fmt.Errorf("--%s says how to read a file: name one with --pir or --psi", flagOf(f.leading[0]))
	}
	shareKey(f.datasets)
	for _, d := range f.datasets {
		if err := b.check(d); err != nil {
			return nil, err
		}
	}
	return f.datasets, nil
}

// shareKey makes a sole --key that of every table, wherever it stands on the command line.
func shareKey(datasets []site.Dataset) {
	var keys []string
	var owner *site.Dataset
	for i, d := range datasets {
		for _, option := range d.Options {
			if isKey(option) {
				keys = append(keys, option)
				owner = &datasets[i]
			}
		}
	}
	if len(keys) != 1 {
		return
	}

	shared := false
	for i := range datasets {
		d := &datasets[i]
		if d != owner && (!namedAsList(d.Source) || d.Source == owner.Source) {
			d.Options = append(d.Options, keys[0])
			shared = shared || d.Source != owner.Source
		}
	}
	if shared && owner.Application == "psi" && namedAsList(owner.Source) {
		owner.Options = slices.DeleteFunc(owner.Options, isKey)
	}
}

func isKey(option string) bool { return flagOf(option) == "key" }

// namedAsList reports whether a file's name suggests that it has no columns.
func namedAsList(path string) bool {
	return slices.Contains([]string{"", ".txt", ".vcf", ".bin"}, strings.ToLower(filepath.Ext(path)))
}
