package auditcmd

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/attest/batchlog"
	"github.com/argos/argos/internal/base/safetext"
	"github.com/argos/argos/internal/cli/cmdenv"
	"github.com/argos/argos/internal/data/publication"
	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/internal/web/transport"
)

func fetchCommand() *cobra.Command {
	var (
		output   string
		follow   bool
		interval time.Duration
	)
	cmd := &cobra.Command{
		Use:   "fetch -o FILE",
		Short: "Mirror a server's log of batches and its publishers' statements",
		Long: `Copy what is new in the server's batch log, and in its publishers' chains, to the end
of FILE. Nothing in FILE is ever replaced, and an interrupted fetch resumes.
Nothing is verified either: "argos audit report" does that.`,
		Args: cobra.NoArgs,
	}
	server := cmdenv.AddServerFlags(cmd)
	cmd.Flags().StringVarP(&output, "output", "o", "", "the mirror `file`")
	cmd.Flags().BoolVar(&follow, "follow", false, "keep copying until interrupted, through the server's outages")
	cmd.Flags().DurationVar(&interval, "interval", time.Second, "with --follow, the pause between requests")
	require(cmd, "output")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if output == "-" {
			return errors.New("a mirror is resumed and so must be a file, not standard output")
		}
		if interval <= 0 {
			return errors.New("--interval must be positive")
		}
		t, err := server.Transport()
		if err != nil {
			return err
		}
		mirror, err := batchlog.OpenMirror(output)
		if err != nil {
			return err
		}
		defer mirror.Close()

		f := &fetcher{cmd: cmd, server: t, mirror: mirror, seen: map[string]string{}}
		before := mirror.Len()
		if follow {
			err = f.follow(cmd.Context(), interval)
		} else {
			err = f.catchUp(cmd.Context())
		}
		if err == nil || mirror.Len() > before {
			cmd.PrintErrf("fetched %s and %s; %s holds %s\n", english.Plural(int(mirror.Len()-before), "batch", ""),
				english.Plural(f.notes, "signed statement", ""), safetext.Line(output), english.Plural(int(mirror.Len()), "batch", ""))
		}
		return err
	}
	return cmd
}

type fetcher struct {
	cmd    *cobra.Command
	server *transport.Client
	mirror *batchlog.Mirror
	seen   map[string]string // each dataset's newest note when its chain was last copied
	notes  int
	warned string
}

// warn does not repeat itself while a condition lasts.
func (f *fetcher) warn(text string) {
	if text != f.warned && text != "" {
		f.cmd.PrintErrln("warning:", safetext.Line(text))
	}
	f.warned = text
}

func (f *fetcher) follow(ctx context.Context, interval time.Duration) error {
	const longestPause = time.Minute
	for {
		pause := interval
		err := f.catchUp(ctx)
		refusal, refused := errors.AsType[*wire.Refusal](err)
		switch {
		case ctx.Err() != nil:
			return nil
		case refused && refusal.Code != wire.Unauthorized:
			f.warn(err.Error() + "; trying again")
			pause = max(pause, min(refusal.RetryAfter, longestPause))
		case err != nil:
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
	}
}

func (f *fetcher) catchUp(ctx context.Context) error {
	for more := true; more; {
		progress, err := f.mirror.Step(func(from uint64) ([]byte, error) { return f.server.Batches(ctx, from) })
		if errors.Is(err, batchlog.ErrPage) {
			return fmt.Errorf("%w: %w", transport.ErrMalformed, err)
		} else if err != nil {
			return err
		}
		if more = progress.More; progress.Break != "" || progress.Added > 0 {
			f.warn(string(progress.Break))
		}
	}
	services, err := f.server.Services(ctx)
	if err != nil {
		return err
	}
	for _, service := range services {
		if service.Publication == f.seen[service.Name] {
			continue
		}
		chain, err := f.server.Publications(ctx, service.Name)
		if err != nil {
			return err
		}
		// The note that clients are shown goes in too, in case the chain is another.
		added, err := f.mirror.AddNotes(append(publication.Split(chain), publication.Split([]byte(service.Publication))...))
		if err != nil {
			return err
		}
		f.notes += added
		f.seen[service.Name] = service.Publication
	}
	return nil
}
