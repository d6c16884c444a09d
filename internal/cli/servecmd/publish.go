package servecmd

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/base/safetext"
	"github.com/argos/argos/internal/cli/cmdenv"
	"github.com/argos/argos/internal/data/publisher"
	"github.com/argos/argos/internal/web/upload"
)

func publishCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "publish NAME FILE",
		Short: "Have a running server switch to a new version of a dataset",
		Long: `Have a running server switch to a new version of a dataset, without a failed query.

If FILE was built with --previous and the server has that version, only the difference
is sent. A signature that "argos dataset sign" left beside FILE is sent with it.`,
		Example: "  argos dataset publish oui oui.argos --token-file admin.token --sign publisher.key",
		Args:    cobra.ExactArgs(2),
	}
	flags := cmdenv.AddServerFlags(cmd)
	keyFile := cmd.Flags().String("sign", "", "sign the new version with the publisher's key in this `file`")
	expires := cmd.Flags().String("expires", "48h", "`when` that signature expires: a duration such as 48h or 30d, or a date")
	full := cmd.Flags().Bool("full", false, "send the whole file even if a delta would do; a PSI server then draws a new OPRF key")
	shards := cmd.Flags().Uint32("shards", 0, "have a fleet split the dataset into `N` shards (default: as FILE was built, or else as many as before)")
	watch := cmd.Flags().Bool("watch", false, "keep running, and publish again when FILE changes, the server loses it, or its signature is half spent")
	interval := cmd.Flags().Duration("interval", 2*time.Second, "how often --watch looks")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		job := &upload.Job{Name: args[0], Path: args[1], Expires: *expires, Full: *full, Shards: *shards, Progress: cmd.ErrOrStderr()}
		if job.Server, err = flags.Transport(); err != nil {
			return err
		}
		if *interval <= 0 {
			return errors.New("--interval must be above zero")
		}
		if *keyFile != "" {
			if job.Key, err = publisher.LoadKey(*keyFile); err != nil {
				return err
			}
		}
		if *watch {
			return job.Watch(cmd.Context(), *interval, func(done upload.Outcome, err error) {
				if err != nil && !errors.Is(err, context.Canceled) {
					cmd.PrintErrln("argos: will try again:", safetext.Line(err.Error()))
				} else if err == nil {
					cmd.PrintErrln(done)
				}
			})
		}
		done, err := job.Publish(cmd.Context())
		if err == nil {
			cmd.PrintErrln(done)
		}
		return err
	}
	return cmd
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
