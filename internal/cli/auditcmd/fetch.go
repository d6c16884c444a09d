package auditcmd

import (
	"errors"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/attest/batchlog"
	"github.com/argos/argos/internal/audit/mirror"
	"github.com/argos/argos/internal/base/safetext"
	"github.com/argos/argos/internal/cli/cmdenv"
)

type fetchFlags struct {
	server   *cmdenv.ServerFlags
	output   string
	follow   bool
	interval time.Duration
}

func fetchCommand() *cobra.Command {
	var f fetchFlags
	cmd := &cobra.Command{
		Use:   "fetch -o FILE",
		Short: "Mirror a server's log of batches and its publishers' statements",
		Long: `Copy what is new in the server's batch log, and in its publishers' chains, to the end
of FILE. Nothing in FILE is ever replaced, and an interrupted fetch resumes.
Nothing is verified either: "argos audit report" does that.`,
		Args: cobra.NoArgs,
		RunE: f.run,
	}
	f.server = cmdenv.AddServerFlags(cmd)
	cmd.Flags().StringVarP(&f.output, "output", "o", "", "the mirror `file`")
	cmd.Flags().BoolVar(&f.follow, "follow", false, "keep copying until interrupted, through the server's outages")
	cmd.Flags().DurationVar(&f.interval, "interval", time.Second, "with --follow, the pause between requests")
	require(cmd, "output")
	return cmd
}

func (f *fetchFlags) run(cmd *cobra.Command, _ []string) error {
	if f.output == "-" {
		return errors.New("a mirror is resumed and so must be a file, not standard output")
	}
	if f.interval <= 0 {
		return errors.New("--interval must be positive")
	}
	server, err := f.server.Transport()
	if err != nil {
		return err
	}
	file, err := batchlog.OpenMirror(f.output)
	if err != nil {
		return err
	}
	defer file.Close()

	fetcher := mirror.New(server, file, func(text string) { cmd.PrintErrln("warning:", safetext.Line(text)) })
	before := file.Len()
	if f.follow {
		err = fetcher.Follow(cmd.Context(), f.interval)
	} else {
		err = fetcher.CatchUp(cmd.Context())
	}

	if err == nil || file.Len() > before {
		cmd.PrintErrf("fetched %s and %s; %s holds %s\n",
			english.Plural(int(file.Len()-before), "batch", ""),
			english.Plural(fetcher.NotesAdded(), "signed statement", ""),
			safetext.Line(f.output),
			english.Plural(int(file.Len()), "batch", ""))
	}
	return err
}
