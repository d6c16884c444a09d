package policycmd

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/argos/argos/client"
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
		Use:   "connect {INVITATION | URL --auditor KEY}",
		Short: "Trust a server as far as an auditor does",
		Long: `Fetch the auditor's signed policy from a server, check it, and save both as the defaults
of later commands. Queries take up newer policies by themselves, and never an older one.

An invitation is a file with the server's address, the auditor's key, and a certificate and
a token if they are needed. Whoever gives you the key or the invitation chooses whom you
trust, so never take either from the server. With an invitation, --server gives another
address for the same server, and --auditor checks that it names the auditor whom you expect.`,
		Example: `  argos connect invitation.json
  argos connect https://argos.example --auditor auditor.pub`,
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
	invitation, files, err := f.destination(cmd, home, args)
	if err != nil {
		return err
	}
	result, err := connect.Server(cmd.Context(), home, invitation, *files)
	if err != nil {
		return err
	}

	notef(cmd, "Connected to %s under policy serial %d, which accepts level %s and above, and expires on %v.",
		invitation.Server, result.Policy.Serial, result.Policy.Level, result.Policy.Expires)
	if os.Getenv("ARGOS_POLICY") != "" {
		notef(cmd, "Note: ARGOS_POLICY is set, and takes precedence.")
	}
	if other := os.Getenv("ARGOS_SERVER"); other != "" && other != invitation.Server {
		notef(cmd, "Note: ARGOS_SERVER is set, and takes precedence.")
	}
	for _, variable := range []string{"ARGOS_TOKEN_FILE", "ARGOS_CA"} {
		if os.Getenv(variable) != "" && isInvitation(args) {
			notef(cmd, "Note: %s is set, and later commands will use it in place of the invitation's.", variable)
		}
	}
	if f.json {
		return cmdenv.PrintJSON(cmd, result.Datasets)
	}
	return printDatasets(cmd.OutOrStdout(), result.Datasets)
}

func isInvitation(args []string) bool { return len(args) == 1 && !strings.Contains(args[0], "://") }

// destination returns what to connect to, and the files that the flags name for it.
func (f *connectFlags) destination(
	cmd *cobra.Command, home string, args []string,
) (client.Invitation, *connection.Connection, error) {
	if isInvitation(args) {
		invitation, err := f.invited(cmd, args[0])
		return invitation, f.remote.Given(), err
	}
	if len(args) == 1 {
		f.remote.Server = args[0]
	}
	files, err := f.remote.Resolve()
	if err != nil {
		return client.Invitation{}, nil, err
	}
	invitation, err := f.remote.Read(files)
	if err != nil {
		return client.Invitation{}, nil, err
	}
	invitation.Auditor, err = f.auditorKey(cmd, home)
	return invitation, files, err
}

// invited returns an invitation as the flags amend it. Variables have no say, lest
// one that was set for another server be sent this one's token.
func (f *connectFlags) invited(cmd *cobra.Command, path string) (client.Invitation, error) {
	invitation, err := readInvitation(cmd, path)
	if err != nil {
		return client.Invitation{}, err
	}
	if err := f.checkAuditor(cmd, invitation); err != nil {
		return client.Invitation{}, err
	}
	given, err := f.remote.Read(f.remote.Given())
	if err != nil {
		return client.Invitation{}, err
	}
	invitation.Server = cmp.Or(given.Server, invitation.Server)
	invitation.Certificate = cmp.Or(given.Certificate, invitation.Certificate)
	invitation.Token = cmp.Or(given.Token, invitation.Token)
	return invitation, nil
}

func readInvitation(cmd *cobra.Command, path string) (client.Invitation, error) {
	file, err := cmdenv.Open(cmd, path)
	if errors.Is(err, fs.ErrNotExist) {
		return client.Invitation{}, fmt.Errorf(
			"there is no file %q, and it is not a server URL: write one like https://argos.example", path)
	}
	if err != nil {
		return client.Invitation{}, err
	}
	defer file.Close()

	invitation, err := client.ReadInvitation(file)
	if err != nil {
		return client.Invitation{}, fmt.Errorf("%s: %w", path, err)
	}
	return invitation, nil
}

func (f *connectFlags) checkAuditor(cmd *cobra.Command, invitation client.Invitation) error {
	if f.auditor == "" {
		return nil
	}
	expected, err := cmdenv.PublicKey(cmd, f.auditor)
	if err != nil {
		return err
	}
	if invitation.Auditor != expected {
		return fmt.Errorf("the invitation names the auditor %s, and --auditor names %s", invitation.Auditor, expected)
	}
	return nil
}

func (f *connectFlags) auditorKey(cmd *cobra.Command, home string) (string, error) {
	if f.auditor != "" {
		return cmdenv.PublicKey(cmd, f.auditor)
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
