package policycmd

import (
	"errors"
	"fmt"
	"io"
	"os"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/audit/connect"
	"github.com/argos/argos/internal/base/safetext"
	"github.com/argos/argos/internal/cli/cmdenv"
	"github.com/argos/argos/internal/web/connection"
)

type connectFlags struct {
	remote  *cmdenv.ServerFlags
	auditor string
	json    bool
}

func connectCommand() *cobra.Command {
	var f connectFlags
	cmd := &cobra.Command{
		Use:   "connect URL --auditor KEY",
		Short: "Trust a server as far as an auditor does",
		Long: `Fetch the auditor's signed policy from a server, check it, and save both as the defaults
of later commands. Get the key from the auditor, never from the server. Queries take up
newer policies by themselves, and never an older one.`,
		Args: cobra.MaximumNArgs(1),
		RunE: f.run,
	}
	f.remote = cmdenv.AddServerFlags(cmd)
	cmd.Flags().StringVar(&f.auditor, "auditor", "",
		"the auditor's public `key`, or a file that holds it (default: the one saved)")
	cmd.Flags().BoolVar(&f.json, "json", false, "print the datasets as JSON")
	return cmd
}

func (f *connectFlags) run(cmd *cobra.Command, args []string) error {
	home, err := cmdenv.Home()
	if err != nil {
		return err
	}
	if len(args) == 1 {
		f.remote.Server = args[0]
	}
	c, err := f.remote.Resolve()
	if err != nil {
		return err
	}
	if c.Auditor, err = f.auditorKey(cmd, home); err != nil {
		return err
	}
	if c.TokenFile == "-" {
		c.TokenFile = "" // standard input cannot be saved for later commands
	}
	server, err := f.remote.Transport()
	if err != nil {
		return err
	}

	result, err := connect.Server(cmd.Context(), c, home, server)
	if err != nil {
		return err
	}

	notef(cmd, "Connected to %s under policy serial %d, which accepts level %s and above, and expires on %v.",
		c.Server, result.Policy.Serial, result.Policy.Level, result.Policy.Expires)
	if os.Getenv("ARGOS_POLICY") != "" {
		notef(cmd, "Note: ARGOS_POLICY is set, and takes precedence.")
	}
	if f.json {
		return cmdenv.PrintJSON(cmd, result.Datasets)
	}
	return printDatasets(cmd.OutOrStdout(), result.Datasets)
}

func (f *connectFlags) auditorKey(cmd *cobra.Command, home string) (string, error) {
	if f.auditor != "" {
		return publicKey(cmd, f.auditor)
	}
	saved, err := connection.Load(home)
	if err != nil {
		return "", errors.New("give --auditor KEY, the public key of the auditor whom you trust")
	}
	return saved.Auditor, nil
}

func printDatasets(w io.Writer, datasets []connect.Dataset) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, d := range datasets {
		fmt.Fprintf(table, "%s\t%s\t%s\n", safetext.Line(d.Name), safetext.Line(d.Application), safetext.Line(d.Status))
	}
	return table.Flush()
}
