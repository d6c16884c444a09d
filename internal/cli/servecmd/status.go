package servecmd

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/base/safetext"
	"github.com/argos/argos/internal/cli/cmdenv"
	"github.com/argos/argos/internal/web/httpwire"
	"github.com/argos/argos/internal/web/transport"
	"github.com/argos/argos/transcript"
)

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show what a server says of its machines and datasets",
		Long: "Show what a server says of its machines and datasets. None of it is attested.\n" +
			"The exit status is 4 if the server is not ready.",
		Args: cobra.NoArgs,
	}
	flags := cmdenv.AddServerFlags(cmd)
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		server, err := flags.Transport()
		if err != nil {
			return err
		}
		status, err := server.Status(cmd.Context())
		if err != nil {
			return err
		}
		if *asJSON {
			err = cmdenv.PrintJSON(cmd, status)
		} else {
			err = printStatus(cmd.OutOrStdout(), status)
		}
		if err != nil {
			return err
		}

		if !status.Ready {
			return fmt.Errorf("%w: it is not ready", transport.ErrUnavailable)
		}
		return nil
	}
	return cmd
}

func printStatus(out io.Writer, status httpwire.Status) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, worker := range status.Workers {
		printWorker(w, worker)
	}
	for _, problem := range status.Problems {
		fmt.Fprintf(w, "problem: %s\n", safetext.Line(problem))
	}
	return w.Flush()
}

func printWorker(w io.Writer, worker httpwire.WorkerStatus) {
	name := safetext.Line(worker.ID)
	if worker.Shard != nil {
		name += fmt.Sprintf(" (--shard %d)", *worker.Shard)
	}
	fmt.Fprintf(w, "worker %s, up since %s: %d exchanges in %d batches, %d open, %d calls waiting\n",
		name, worker.Started.Format(time.RFC3339), worker.Exchanges, worker.Batches, worker.Open, worker.Waiting)
	if worker.Problem != "" {
		fmt.Fprintf(w, "  problem: %s\n", safetext.Line(worker.Problem))
	}

	fmt.Fprintln(w, "  NAME\tAPPLICATION\tSHARD\tVERSION\tCOMMITMENT\tRESTARTS\tSTATE")
	for _, s := range worker.Services {
		printService(w, s)
	}
}

func printService(w io.Writer, s httpwire.ServiceStatus) {
	const none = "-"
	application := cmp.Or(s.Application, none)
	shard := none
	if s.Shards > 1 {
		shard = fmt.Sprintf("%d of %d", s.Shard, s.Shards)
	}
	commitment := none
	if s.Commitment != (transcript.Digest{}) {
		commitment = s.Commitment.String()
	}
	state := cmp.Or(s.Problem, "loading")
	if s.Ready {
		state = "ready"
	}
	version := none
	if s.Version > 0 {
		version = strconv.FormatUint(s.Version, 10)
		state += ", signed until " + s.Expires.Format(time.RFC3339)
	}

	fmt.Fprintf(w, "  %s\t%s\t%s\t%s\t%s\t%d\t%s\n",
		safetext.Line(s.Name), safetext.Line(application), shard, version, commitment, s.Restarts, safetext.Line(state))
}
