package sitecmd

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/serve/site"
)

// expiryNotice is how long before the policy's end an update begins to warn of it.
const expiryNotice = 14 * 24 * time.Hour

type updateFlags struct {
	builders   builders
	signing    *signingFlags
	options    []string
	allowEmpty bool
}

func updateCommand(b builders) *cobra.Command {
	f := &updateFlags{builders: b}
	cmd := &cobra.Command{
		Use:   "update SITE [NAME[=FILE]...]",
		Short: "Take a site's changed files live",
		Long: `Read a site's files again as "argos init" did, sign the new versions, and have the server
switch to them without a failed query. Clients follow by themselves. If the server is not
running, it serves them from its next start.

With no NAME, every dataset is updated, except one that was removed from the server. Another
FILE, or a flag that says how to read one dataset's file, is remembered for later updates.`,
		Example: "  argos update site\n  argos update site staff=staff-2027.csv",
		Args:    cobra.MinimumNArgs(1),
		RunE:    f.run,
	}
	f.signing = addSigningFlags(cmd, "90d, or with the policy if that is later")
	cmd.Flags().BoolVar(&f.allowEmpty, "allow-empty", false, "publish a file even if it has lost all its rows")
	b.addFlags(cmd, func(option string) { f.options = append(f.options, option) })
	return cmd
}

func (f *updateFlags) run(cmd *cobra.Command, args []string) error {
	expiry, err := f.signing.expiry()
	if err != nil {
		return err
	}
	s, err := f.signing.open(args[0])
	if err != nil {
		return err
	}
	defer s.Close()
	datasets, err := f.choose(s.Datasets(), args[1:])
	if err != nil {
		return err
	}

	change, err := s.Update(cmd.Context(), site.UpdateOptions{
		Datasets:   datasets,
		Restore:    len(args) > 1,
		AllowEmpty: f.allowEmpty,
		Build:      f.builders.builder(cmd),
		Expires:    expiry,
	})
	printPublished(cmd, change)
	if change.Policy != nil && change.Policy.Expires.Passed(time.Now().Add(expiryNotice)) {
		cmd.PrintErrf("warning: clients refuse every answer from %v on, until the policy is renewed\n",
			change.Policy.Expires)
	}
	return err
}

// choose returns the datasets that the arguments name, as the command line amends them.
func (f *updateFlags) choose(known []site.Dataset, args []string) ([]site.Dataset, error) {
	if len(known) == 0 {
		return nil, errors.New("the site has no datasets: add one with `argos init`")
	}
	var chosen []site.Dataset
	for _, arg := range args {
		d, err := find(known, arg)
		if err != nil {
			return nil, err
		}
		chosen = append(chosen, d)
	}
	if len(args) == 0 {
		chosen = known
	}

	if len(f.options) > 0 && len(chosen) > 1 {
		return nil, fmt.Errorf("--%s says how to read one file: name its dataset alone", flagOf(f.options[0]))
	}
	chosen[0].Options = override(chosen[0].Options, f.options)
	for _, d := range chosen {
		if err := f.builders.check(d); err != nil {
			return nil, err
		}
	}
	return chosen, nil
}

// find returns the dataset that NAME or NAME=FILE stands for.
func find(known []site.Dataset, arg string) (d site.Dataset, err error) {
	name, file, moved := strings.Cut(arg, "=")
	var names []string
	for _, other := range known {
		names = append(names, other.Name)
	}
	i := slices.Index(names, name)
	switch {
	case i < 0:
		return d, fmt.Errorf("the site has no dataset %q: give NAME or NAME=FILE for one of %s, "+
			"or add it with `argos init`", name, strings.Join(names, ", "))
	case moved && file == "":
		return d, fmt.Errorf("%s names no file", arg)
	}

	d = known[i]
	if moved {
		d.Source, err = sourcePath(file)
	}
	return d, err
}

// override returns the earlier options of the flags that are not given again, and then the given ones.
func override(earlier, given []string) []string {
	kept := slices.DeleteFunc(slices.Clone(earlier), func(old string) bool {
		return slices.ContainsFunc(given, func(option string) bool { return flagOf(option) == flagOf(old) })
	})
	return append(kept, given...)
}

func printPublished(cmd *cobra.Command, change site.Change) {
	for _, outcome := range change.Published {
		say(cmd, "%v", outcome)
	}
	for _, name := range change.Removed {
		say(cmd, "%s was removed from the server, and stays so until an update names it.", name)
	}
	if len(change.Published) > 0 && !change.Live {
		say(cmd, "The server is not running, and has this from its next start.")
	}
}

func renewCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "renew SITE",
		Short: "Sign a site's policy and datasets again, before they expire",
		Long: `Sign SITE/policy.yaml, with any edits, and the datasets that the site serves. The server
needs no restart, and clients follow by themselves. No dataset's content changes.

Once someone else is the auditor, this signs only the datasets.`,
		Example: "  argos renew site --expires 30d",
		Args:    cobra.ExactArgs(1),
	}
	flags := addSigningFlags(cmd, "90d")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		expiry, err := flags.expiry()
		if err != nil {
			return err
		}
		s, err := flags.open(args[0])
		if err != nil {
			return err
		}
		defer s.Close()

		change, err := s.Renew(cmd.Context(), cmp.Or(expiry, time.Now().Add(site.Lifetime)))
		printPolicy(cmd, change)
		printPublished(cmd, change)
		return err
	}
	return cmd
}

func printPolicy(cmd *cobra.Command, change site.Change) {
	switch policy := change.Policy; {
	case policy == nil:
	case change.HandedOver:
		say(cmd, "The policy is not renewed, and expires on %v: only its auditor, %s, can sign it again.",
			policy.Expires, policy.Auditor)
	default:
		say(cmd, "Signed serial %d of the policy, which expires on %v.", policy.Serial, policy.Expires)
	}
}
