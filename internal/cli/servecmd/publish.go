package servecmd

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/base/safetext"
	"github.com/argos/argos/internal/cli/cmdenv"
	"github.com/argos/argos/internal/cli/inputflags"
	"github.com/argos/argos/internal/data/publisher"
	"github.com/argos/argos/internal/web/upload"
)

type publishFlags struct {
	server   *cmdenv.ServerFlags
	keyFile  string
	expires  string
	full     bool
	shards   uint32
	watch    bool
	interval time.Duration
}

func publishCommand() *cobra.Command {
	var f publishFlags
	cmd := &cobra.Command{
		Use:   "publish NAME FILE",
		Short: "Have a running server switch to a new version of a dataset",
		Long: `Have a running server switch to a new version of a dataset, without a failed query.

If FILE was built with --previous and the server has that version, only the difference
is sent. A signature that "argos dataset sign" left beside FILE is sent with it.`,
		Example: "  argos dataset publish oui oui.argos --token-file admin.token --sign publisher.key",
		Args:    cobra.ExactArgs(2),
		RunE:    f.run,
	}
	f.server = cmdenv.AddServerFlags(cmd)
	set := cmd.Flags()
	set.StringVar(&f.keyFile, "sign", "", "sign the new version with the publisher's key in this `file`")
	set.StringVar(&f.expires, "expires", "48h",
		"`when` that signature expires: a duration such as 48h or 30d, or a date")
	set.BoolVar(&f.full, "full", false,
		"send the whole file even if a delta would do; a PSI server then draws a new OPRF key")
	set.Uint32Var(&f.shards, "shards", 0,
		"have a fleet split the dataset into `N` shards (default: as FILE was built, or else as many as before)")
	set.BoolVar(&f.watch, "watch", false,
		"keep running, and publish again when FILE changes, the server loses it, or its signature is half spent")
	set.DurationVar(&f.interval, "interval", 2*time.Second, "how often --watch looks")
	return cmd
}

func (f *publishFlags) run(cmd *cobra.Command, args []string) error {
	server, err := f.server.Transport()
	if err != nil {
		return err
	}
	if f.interval <= 0 {
		return errors.New("--interval must be above zero")
	}
	job := &upload.Job{
		Server:   server,
		Name:     args[0],
		Path:     args[1],
		Expires:  f.expires,
		Full:     f.full,
		Shards:   f.shards,
		Progress: cmd.ErrOrStderr(),
	}
	if f.keyFile != "" {
		job.Key, err = publisher.LoadKey(f.keyFile)
		if err != nil {
			return err
		}
	}

	if f.watch {
		return job.Watch(cmd.Context(), f.interval, func(done upload.Outcome, err error) {
			printAttempt(cmd, done, err)
		})
	}
	done, err := job.Publish(cmd.Context())
	if err != nil {
		return err
	}
	cmd.PrintErrln(done)
	return nil
}

func printAttempt(cmd *cobra.Command, done upload.Outcome, err error) {
	switch {
	case err == nil:
		cmd.PrintErrln(done)
	case !errors.Is(err, context.Canceled):
		err = cmdenv.WithAdvice(err, inputflags.Advice)
		cmd.PrintErrln("argos: will try again:", safetext.Line(err.Error()))
	}
}

func removeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "remove NAME",
		Short: "Have a running server stop serving a published dataset, and delete its copy",
		Args:  cobra.ExactArgs(1),
	}
	flags := cmdenv.AddServerFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		server, err := flags.Transport()
		if err != nil {
			return err
		}
		return server.Unpublish(cmd.Context(), args[0])
	}
	return cmd
}
